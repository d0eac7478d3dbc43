#include "tests/integration/library/scenarios.h"

#include <dirent.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    THREADS_MAX = 80,
    POLL_MS = 5,
};

void check_failed(const char *condition, const char *file, int line)
{
    fprintf(stderr, "%s:%d: %s (last error: %s)\n", file, line, condition, sidelock_last_error());
    _exit(EXIT_FAILURE);
}

sidelock_lease take(sidelock *sl, const char *name)
{
    sidelock_lease lease;
    CHECK(sidelock_lock(sl, name, PATIENCE_MS, NULL, &lease) == SIDELOCK_OK);
    return lease;
}

void await_totals(sidelock *sl, uint32_t held, uint32_t waiting)
{
    for (int waited_ms = 0;; waited_ms += POLL_MS) {
        sidelock_status_report *status;
        CHECK(waited_ms < PATIENCE_MS && sidelock_ping(sl, &status) == SIDELOCK_OK);
        bool reached = status->held == held && status->waiting == waiting;
        sidelock_free(status);
        if (reached) {
            return;
        }
        poll(NULL, 0, POLL_MS);
    }
}

struct running {
    struct worker worker;
    void (*work)(const struct worker *);
    pthread_t thread;
};

static void *run(void *argument)
{
    struct running *running = argument;
    running->work(&running->worker);
    return NULL;
}

void run_threads(sidelock *sl, int count, void (*work)(const struct worker *), void *shared)
{
    struct running all[THREADS_MAX];
    for (int i = 0; i < count; i++) {
        all[i] = (struct running){.worker = {sl, i, shared}, .work = work};
        CHECK(pthread_create(&all[i].thread, NULL, run, &all[i]) == 0);
    }
    for (int i = 0; i < count; i++) {
        pthread_join(all[i].thread, NULL);
    }
}

struct guarded {
    atomic_int inside;
    _Atomic uint64_t token;
};

static void be_inside(struct guarded *guarded, sidelock_lease lease)
{
    CHECK(atomic_fetch_add(&guarded->inside, 1) == 0);
    CHECK(atomic_exchange(&guarded->token, lease.token) < lease.token);
    sched_yield();
    atomic_fetch_sub(&guarded->inside, 1);
}

/* Runs of blocking unlocks, and now and then one that does not block. */
static void contend(const struct worker *worker)
{
    for (int i = 0; i < 50; i++) {
        sidelock_lease lease = take(worker->sl, "hot");
        be_inside(worker->shared, lease);
        CHECK(sidelock_held(worker->sl, &lease));
        CHECK((i % 8 ? sidelock_unlock(worker->sl, &lease)
                     : sidelock_unlock_async(worker->sl, &lease, false, NULL)) == SIDELOCK_OK);
    }
}

static void threads_exclude_each_other(sidelock *sl)
{
    run_threads(sl, 16, contend, &(struct guarded){0});
}

static void use_own_name(const struct worker *worker)
{
    char name[32];
    snprintf(name, sizeof name, "own-%d", worker->index);
    for (int i = 0; i < 10 + worker->index % 20; i++) {
        sidelock_lease lease = take(worker->sl, name);
        CHECK(sidelock_unlock(worker->sl, &lease) == SIDELOCK_OK);
    }
}

static void threads_serve_each_other(sidelock *sl)
{
    run_threads(sl, THREADS_MAX, use_own_name, NULL);
}

static void take_and_end(const struct worker *worker)
{
    *(sidelock_lease *)worker->shared = take(worker->sl, "moved");
}

static void find_busy(const struct worker *worker)
{
    sidelock_lease lease;
    CHECK(*sidelock_last_error() == '\0');
    CHECK(sidelock_lock(worker->sl, "moved", 0, NULL, &lease) == SIDELOCK_BUSY);
}

/* The second thread is likely to get the first one's pthread_t. */
static void a_lease_outlives_its_thread(sidelock *sl)
{
    sidelock_lease lease = {0};
    CHECK(sidelock_unlock(sl, &lease) == SIDELOCK_NOT_HELD);
    run_threads(sl, 1, take_and_end, &lease);
    run_threads(sl, 1, find_busy, NULL);
    CHECK(strstr(sidelock_last_error(), "no such lease"));
    CHECK(sidelock_unlock(sl, &lease) == SIDELOCK_OK);
}

static void handles_are_strangers(sidelock *sl)
{
    sidelock *other;
    sidelock_lease refused;
    CHECK(sidelock_open(&other, NULL) == SIDELOCK_OK);
    sidelock_lease lease = take(sl, "first");
    take(other, "second");
    CHECK(sidelock_lock(other, "first", 0, NULL, &refused) == SIDELOCK_BUSY);
    CHECK(sidelock_unlock(other, &lease) == SIDELOCK_NOT_HELD);
    sidelock_close(other);
    await_totals(sl, 1, 0);
    CHECK(sidelock_unlock(sl, &lease) == SIDELOCK_OK);
}

static sidelock *signalled_handle;

static void shut_down(int signal)
{
    (void)signal;
    sidelock_shutdown(signalled_handle); // NOLINT(bugprone-signal-handler,cert-sig30-c)
}

static void watch_until_cancelled(sidelock *sl)
{
    sidelock_watch *watch;
    sidelock_lock_report *lock;
    sidelock_result result;
    CHECK(sidelock_watch_open(sl, "quiet", &watch) == SIDELOCK_OK);
    while ((result = sidelock_watch_next(watch, SIDELOCK_FOREVER, &lock)) == SIDELOCK_OK) {
        sidelock_free(lock);
    }
    CHECK(result == SIDELOCK_CANCELLED);
    sidelock_watch_close(watch);
}

static void wait_or_signal(const struct worker *worker)
{
    sidelock_lease lease;
    if (worker->index == 0) {
        watch_until_cancelled(worker->sl);
    } else if (worker->index == 1) {
        await_totals(worker->sl, 1, 5);
        raise(SIGUSR1);
    } else {
        CHECK(sidelock_lock(worker->sl, "held", SIDELOCK_FOREVER, NULL, &lease) ==
              SIDELOCK_CANCELLED);
    }
}

static void shutdown_ends_waits_and_keeps_leases(sidelock *sl)
{
    signalled_handle = sl;
    signal(SIGUSR1, shut_down);
    sidelock_lease lease = take(sl, "held");
    CHECK(sidelock_lock_async(sl, "held", SIDELOCK_FOREVER, NULL, NULL, NULL) == SIDELOCK_OK);
    run_threads(sl, 6, wait_or_signal, NULL);

    sidelock_event event;
    sidelock_lease refused;
    CHECK(sidelock_next_event(sl, &event) && event.result == SIDELOCK_CANCELLED);
    CHECK(sidelock_lock(sl, "free", 0, NULL, &refused) == SIDELOCK_CANCELLED);
    await_totals(sl, 1, 0);
    CHECK(sidelock_held(sl, &lease) && sidelock_unlock(sl, &lease) == SIDELOCK_OK);
}

/* A frame of its own: ASan misreports the variables of a frame that cancellation unwinds. */
__attribute__((noinline)) static void take_and_unlock(sidelock *sl)
{
    sidelock_lease lease = take(sl, "held");
    CHECK(sidelock_unlock(sl, &lease) == SIDELOCK_OK);
}

static void *wait_then_unlock(void *sl)
{
    take_and_unlock(sl);
    pthread_testcancel();
    return NULL;
}

static void wait_in_vain(const struct worker *worker)
{
    sidelock_lease lease;
    CHECK(sidelock_lock(worker->sl, "held", 50, NULL, &lease) == SIDELOCK_BUSY);
}

/* After a blocking unlock, threads behind this handle's own lease neither write nor read. */
static void an_idle_line_is_served(sidelock *sl)
{
    pthread_t thread;
    take_and_unlock(sl);
    sidelock_lease lease = take(sl, "held");
    run_threads(sl, 3, wait_in_vain, NULL);
    CHECK(pthread_create(&thread, NULL, wait_then_unlock, sl) == 0);
    await_totals(sl, 1, 1);
    CHECK(sidelock_unlock_async(sl, &lease, false, NULL) == SIDELOCK_OK);
    pthread_join(thread, NULL);
}

static void cancelling_a_thread_waits_for_its_call(sidelock *sl)
{
    pthread_t thread;
    void *ending;
    sidelock_lease lease = take(sl, "held");
    CHECK(pthread_create(&thread, NULL, wait_then_unlock, sl) == 0);
    await_totals(sl, 1, 1);
    pthread_cancel(thread);
    CHECK(sidelock_unlock(sl, &lease) == SIDELOCK_OK);
    CHECK(pthread_join(thread, &ending) == 0 && ending == PTHREAD_CANCELED);
}

/* The test kills the sidecar meanwhile, and closes standard input at the end. */
static void contend_through_restarts(const struct worker *worker)
{
    while (poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, 0) == 0) {
        char name[32];
        int number = worker->index % 4;
        snprintf(name, sizeof name, "hot-%d", number);
        sidelock_lease lease = take(worker->sl, name);
        be_inside((struct guarded *)worker->shared + number, lease);
        sidelock_result result = sidelock_unlock(worker->sl, &lease);
        CHECK(result == SIDELOCK_OK || result == SIDELOCK_UNAVAILABLE || result == SIDELOCK_LOST);
    }
}

static void threads_ride_out_restarts(sidelock *sl)
{
    struct guarded guarded[4] = {0};
    run_threads(sl, 12, contend_through_restarts, guarded);
}

static void await_child(pid_t child)
{
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static void a_child_has_a_session_of_its_own(sidelock *sl)
{
    pthread_t thread;
    sidelock_event event;
    uint64_t request;
    sidelock_lease parents = take(sl, "held");
    CHECK(sidelock_lock_async(sl, "held", SIDELOCK_FOREVER, NULL, NULL, &request) == SIDELOCK_OK);
    CHECK(sidelock_fd(sl) >= 0 && sidelock_cancel(sl, request));
    CHECK(pthread_create(&thread, NULL, wait_then_unlock, sl) == 0);
    await_totals(sl, 1, 1);

    pid_t child = fork();
    if (child == 0) {
        sidelock_lease refused;
        CHECK(!sidelock_held(sl, &parents) && !sidelock_next_event(sl, &event));
        CHECK(sidelock_unlock(sl, &parents) == SIDELOCK_NOT_HELD);
        CHECK(sidelock_lock(sl, "held", 0, NULL, &refused) == SIDELOCK_BUSY);
        take(sl, "child's");
        CHECK(sidelock_fd(sl) >= 0);
        sidelock_close(sl);
        _exit(EXIT_SUCCESS);
    }
    await_child(child);
    await_totals(sl, 1, 1);
    CHECK(sidelock_next_event(sl, &event) && event.request == request);
    CHECK(sidelock_unlock(sl, &parents) == SIDELOCK_OK);
    pthread_join(thread, NULL);
}

static void a_child_keeps_no_lease_alive(sidelock *sl)
{
    sidelock *parents;
    int lifeline[2];
    CHECK(pipe(lifeline) == 0 && sidelock_open(&parents, NULL) == SIDELOCK_OK);
    take(parents, "held");
    pid_t child = fork();
    if (child == 0) {
        close(lifeline[1]);
        _exit((int)read(lifeline[0], &(char){0}, 1));
    }
    sidelock_close(parents);
    await_totals(sl, 0, 0);
    close(lifeline[0]);
    close(lifeline[1]);
    await_child(child);
}

static int count_descriptors(void)
{
    int count = 0;
    DIR *folder = opendir("/proc/self/fd");
    CHECK(folder);
    while (readdir(folder)) {
        count++;
    }
    closedir(folder);
    return count;
}

#define SCENARIO(name)                                                                             \
    {                                                                                              \
#name, name                                                                                \
    }

static const struct {
    const char *name;
    void (*run)(sidelock *sl);
} scenarios[] = {
    SCENARIO(threads_exclude_each_other),
    SCENARIO(threads_serve_each_other),
    SCENARIO(threads_ride_out_restarts),
    SCENARIO(a_lease_outlives_its_thread),
    SCENARIO(handles_are_strangers),
    SCENARIO(shutdown_ends_waits_and_keeps_leases),
    SCENARIO(an_idle_line_is_served),
    SCENARIO(cancelling_a_thread_waits_for_its_call),
    SCENARIO(a_child_has_a_session_of_its_own),
    SCENARIO(a_child_keeps_no_lease_alive),
    SCENARIO(async_calls_complete_once),
    SCENARIO(async_and_blocking_calls_mix),
    SCENARIO(a_request_is_sent_when_the_loop_stops_draining),
    SCENARIO(releases_complete_after_a_close),
    SCENARIO(many_leases),
};

int main(int argc, char **argv)
{
    for (size_t i = 0; argc == 2 && i < sizeof scenarios / sizeof *scenarios; i++) {
        if (strcmp(argv[1], scenarios[i].name) == 0) {
            int descriptors = count_descriptors();
            sidelock *sl;
            CHECK(sidelock_open(&sl, NULL) == SIDELOCK_OK);
            scenarios[i].run(sl);
            await_totals(sl, 0, 0);
            sidelock_close(sl);
            CHECK(count_descriptors() == descriptors);
            return EXIT_SUCCESS;
        }
    }
    fputs("usage: library_scenarios NAME\n", stderr);
    return EXIT_FAILURE;
}
