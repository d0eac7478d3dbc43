#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/integration/library/scenarios.h"

enum {
    JOBS = 600,
    NAMES = 7,
    MANY = 5000, /* more than are resumed at once, and more than a socket holds */
};

static sidelock_event await_event(sidelock *sl)
{
    sidelock_event event;
    do {
        CHECK(poll(&(struct pollfd){.fd = sidelock_fd(sl), .events = POLLIN}, 1, PATIENCE_MS) == 1);
    } while (!sidelock_next_event(sl, &event));
    return event;
}

struct job {
    uint64_t request;
    int name;
    bool cancelled, answered, unlocked;
};

/* True when that was the job's last event. */
static bool advance(sidelock *sl, const sidelock_event *event)
{
    struct job *job = event->context;
    if (event->type == SIDELOCK_EVENT_UNLOCK) {
        CHECK(event->result == SIDELOCK_OK && job->answered && !job->unlocked);
        return job->unlocked = true;
    }
    CHECK(event->type == SIDELOCK_EVENT_LOCK && event->request == job->request && !job->answered);
    CHECK(job->cancelled == (event->result == SIDELOCK_CANCELLED));
    job->answered = true;
    if (event->result != SIDELOCK_OK) {
        CHECK((job->cancelled || event->result == SIDELOCK_BUSY) && event->lease.id == 0);
        return true;
    }
    CHECK(sidelock_unlock_async(sl, &event->lease, true, job) == SIDELOCK_OK);
    return false;
}

/* Waits, tries and cancels, at random. */
void async_calls_complete_once(sidelock *sl)
{
    static struct job jobs[JOBS];
    unsigned random = 1;
    uint64_t tokens[NAMES] = {0};
    for (int started = 0, ended = 0; ended < JOBS;) {
        if (started < JOBS && (started == ended || rand_r(&random) % 5 < 2)) {
            struct job *job = &jobs[started++];
            job->name = rand_r(&random) % NAMES;
            int64_t wait_ms = rand_r(&random) % 4 ? SIDELOCK_FOREVER : 0;
            CHECK(sidelock_lock_async(sl, (char[]){(char)('a' + job->name), '\0'}, wait_ms, NULL,
                                      job, &job->request) == SIDELOCK_OK);
            struct job *victim = job - rand_r(&random) % (started < 10 ? started : 10);
            victim->cancelled |= rand_r(&random) % 2 && sidelock_cancel(sl, victim->request);
            continue;
        }
        sidelock_event event = await_event(sl);
        if (event.type == SIDELOCK_EVENT_LOCK && event.result == SIDELOCK_OK) {
            uint64_t *token = &tokens[((struct job *)event.context)->name];
            CHECK(event.lease.token > *token);
            *token = event.lease.token;
        }
        ended += advance(sl, &event);
    }
    await_totals(sl, 0, 0);
    CHECK(!sidelock_next_event(sl, &(sidelock_event){0}));
}

static void loop_or_block(const struct worker *worker)
{
    if (worker->index == 0) {
        async_calls_complete_once(worker->sl);
        return;
    }
    for (int i = 0; i < 50; i++) {
        sidelock_lease lease = take(worker->sl, "blocking");
        CHECK(sidelock_unlock(worker->sl, &lease) == SIDELOCK_OK);
    }
}

void async_and_blocking_calls_mix(sidelock *sl)
{
    run_threads(sl, 5, loop_or_block, NULL);
}

/* From the unlock on, only a handle's own thread can send anything on its connection. */
void a_request_is_sent_when_the_loop_stops_draining(sidelock *sl)
{
    sidelock_lease lease = take(sl, "held");
    for (int i = 0; i < 2; i++) {
        uint64_t request;
        CHECK(sidelock_lock_async(sl, "held", SIDELOCK_FOREVER, NULL, NULL, &request) == 0);
        CHECK(sidelock_cancel(sl, request));
    }
    await_event(sl);
    CHECK(sidelock_unlock_async(sl, &lease, false, NULL) == SIDELOCK_OK);
    await_totals(sl, 0, 0);
}

/* A release that the sidecar missed would count as a crash, and keep the lock closed. */
void releases_complete_after_a_close(sidelock *sl)
{
    sidelock *leaving;
    sidelock_lease leases[NAMES];
    const sidelock_lock_options options = {.crash_delay_ms = 60000};
    CHECK(sidelock_open(&leaving, NULL) == SIDELOCK_OK);
    for (int i = 0; i < NAMES; i++) {
        const char name[] = {(char)('a' + i), '\0'};
        CHECK(sidelock_lock(leaving, name, PATIENCE_MS, &options, &leases[i]) == SIDELOCK_OK);
    }
    for (int i = 0; i < NAMES; i++) {
        CHECK(sidelock_unlock_async(leaving, &leases[i], false, NULL) == SIDELOCK_OK);
    }
    sidelock_close(leaving);
    for (int i = 0; i < NAMES; i++) {
        sidelock_lease lease = take(sl, (char[]){(char)('a' + i), '\0'});
        CHECK(sidelock_unlock(sl, &lease) == SIDELOCK_OK);
    }
}

/* Holds them until its standard input ends, and expects them all to be still held then. */
void many_leases(sidelock *sl)
{
    static sidelock_lease leases[MANY];
    for (int i = 0; i < MANY; i++) {
        char name[160];
        snprintf(name, sizeof name, "many-%0100d", i);
        CHECK(sidelock_lock_async(sl, name, PATIENCE_MS, NULL, &leases[i], NULL) == SIDELOCK_OK);
    }
    for (int i = 0; i < MANY; i++) {
        sidelock_event event = await_event(sl);
        CHECK(event.result == SIDELOCK_OK);
        *(sidelock_lease *)event.context = event.lease;
    }
    puts("holding");
    fflush(stdout);
    CHECK(read(STDIN_FILENO, &(char){0}, 1) == 0);
    for (int i = 0; i < MANY; i++) {
        CHECK(sidelock_unlock_async(sl, &leases[i], false, NULL) == SIDELOCK_OK);
    }
}
