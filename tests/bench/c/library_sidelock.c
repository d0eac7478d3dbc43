/* Sidelock through its C library: a handle for each pod. */
#include <poll.h>
#include <sidelock.h>
#include <stdio.h>
#include <string.h>

#include "fatal.h"
#include "library.h"

enum {
    STANDING_IN_FLIGHT = 256,
    NAME_ROOM = 128,
    NUMBER_ROOM = 12
};

struct holder {
    sidelock *handle;
    sidelock_lock_options options;
    bool waits_for_unlock, reports;
    char *value;
    char name[NAME_ROOM], owner[NUMBER_ROOM];
    long begun; /* lock calls so far */
    int held;
    sidelock_lease leases[]; /* as many as the job's depth */
};

static void check(sidelock_result result)
{
    if (result != SIDELOCK_OK) {
        fatal("Sidelock: %s: %s", sidelock_result_name(result), sidelock_last_error());
    }
}

static void *open_pod(const char *socket_path)
{
    sidelock *handle;
    check(sidelock_open(&handle, socket_path));
    check(sidelock_ping(handle, NULL));
    return handle;
}

static void close_pod(void *handle)
{
    sidelock_close(handle);
}

static void open_holder(struct caller *caller, void *handle)
{
    const struct job *job = caller->job;
    struct holder *holder = caller->state =
        allocate(1, sizeof *holder + job->depth * sizeof *holder->leases);
    holder->handle = handle;
    if (job->value_bytes) {
        holder->value = memset(allocate(job->value_bytes + 1, 1), 'v', job->value_bytes);
    }
    snprintf(holder->owner, sizeof holder->owner, "%d", caller->number);
    holder->options =
        (sidelock_lock_options){.size = sizeof holder->options,
                                .owner = job->inner ? holder->owner : NULL,
                                .more_names = (const char *const *)caller->names + 1,
                                .more_name_count = job->names - 1,
                                .shared = strcmp(job->mode, "shared") == 0,
                                .permits = job->permits + job->permits_step * caller->number,
                                .value = holder->value,
                                .once_ms = job->once_ms};
    holder->waits_for_unlock = strcmp(job->style, "nowait") != 0;
    holder->reports = strcmp(job->work, "pairs") != 0;
}

static void close_holder(struct caller *caller)
{
    free(((struct holder *)caller->state)->value);
    free(caller->state);
}

/* Sets the options of the caller's next lease, and returns its name. */
static const char *prepare_lease(struct caller *caller)
{
    const struct job *job = caller->job;
    struct holder *holder = caller->state;
    if (job->inner) {
        holder->options.shared = holder->held > 0 && strcmp(job->inner, "shared") == 0;
    } else if (job->once_ms || holder->held > 0) {
        snprintf(holder->name, sizeof holder->name, "%s/%ld", caller->names[0], holder->begun++);
        return holder->name;
    }
    return caller->names[0];
}

/* The caller's latest lease, ready to be unlocked. */
static const sidelock_lease *finish_lease(struct caller *caller)
{
    struct holder *holder = caller->state;
    const sidelock_lease *lease = &holder->leases[--holder->held];
    if (caller->job->once_ms) {
        check(sidelock_mark_done(holder->handle, lease));
    }
    return lease;
}

static void read_report(sidelock *handle, const char *work, const char *name)
{
    union {
        sidelock_status_report *status;
        sidelock_list_report *list;
        sidelock_top_report *top;
        sidelock_pods_report *pods;
        sidelock_lock_report *lock;
    } report;
    if (strcmp(work, "status") == 0) {
        check(sidelock_status(handle, &report.status));
    } else if (strcmp(work, "list") == 0) {
        check(sidelock_list(handle, NULL, &report.list));
    } else if (strcmp(work, "top") == 0) {
        check(sidelock_top(handle, 0, &report.top));
    } else if (strcmp(work, "pods") == 0) {
        check(sidelock_pods(handle, &report.pods));
    } else if (strcmp(work, "inspect") == 0) {
        check(sidelock_inspect(handle, name, &report.lock));
    } else if (strcmp(work, "watch") == 0) {
        sidelock_watch *watch;
        check(sidelock_watch_open(handle, name, &watch));
        check(sidelock_watch_next(watch, SIDELOCK_FOREVER, &report.lock));
        sidelock_watch_close(watch);
    } else {
        fatal("work=%s: see tests/bench/c/job.h", work);
    }
    sidelock_free(report.lock); /* All pointers to structs look alike. */
}

static void lock(struct caller *caller)
{
    struct holder *holder = caller->state;
    if (holder->reports) {
        read_report(holder->handle, caller->job->work, caller->names[0]);
        return;
    }
    for (; holder->held < caller->job->depth; holder->held++) {
        const char *name = prepare_lease(caller);
        check(sidelock_lock(holder->handle, name, SIDELOCK_FOREVER, &holder->options,
                            &holder->leases[holder->held]));
    }
}

static void unlock(struct caller *caller)
{
    struct holder *holder = caller->state;
    while (holder->held > 0) {
        const sidelock_lease *lease = finish_lease(caller);
        check(holder->waits_for_unlock ? sidelock_unlock(holder->handle, lease)
                                       : sidelock_unlock_async(holder->handle, lease, false, NULL));
    }
}

static void start_lock(struct caller *caller)
{
    struct holder *holder = caller->state;
    const char *name = prepare_lease(caller);
    check(sidelock_lock_async(holder->handle, name, SIDELOCK_FOREVER, &holder->options, caller,
                              NULL));
}

static sidelock_event await_event(sidelock *handle)
{
    sidelock_event event;
    while (!sidelock_next_event(handle, &event)) {
        poll(&(struct pollfd){.fd = sidelock_fd(handle), .events = POLLIN}, 1, -1);
    }
    check(event.result);
    return event;
}

static void lock_all(struct caller *callers, int count)
{
    for (int started = 0, held = 0; held < count; held++) {
        while (started < count && started - held < STANDING_IN_FLIGHT) {
            start_lock(&callers[started++]);
        }
        await_event(((struct holder *)callers->state)->handle);
    }
}

static void run_async(struct caller *callers, int count)
{
    sidelock *handle = ((struct holder *)callers->state)->handle;
    for (int i = 0; i < count; i++) {
        tally_ask(&callers[i].tally);
        start_lock(&callers[i]);
    }
    while (count > 0) {
        sidelock_event event = await_event(handle);
        struct caller *caller = event.context;
        struct holder *holder = caller->state;
        if (event.type == SIDELOCK_EVENT_LOCK) {
            holder->leases[holder->held++] = event.lease;
            if (holder->held < caller->job->depth) {
                start_lock(caller);
                continue;
            }
            tally_granted(&caller->tally);
        }
        if (holder->held > 0) {
            check(sidelock_unlock_async(handle, finish_lease(caller), true, caller));
            continue;
        }
        tally_released(&caller->tally);
        if (tally_ask(&caller->tally)) {
            start_lock(caller);
        } else {
            count--;
        }
    }
}

const struct library library_sidelock = {
    .open_pod = open_pod,
    .close_pod = close_pod,
    .open = open_holder,
    .close = close_holder,
    .lock = lock,
    .unlock = unlock,
    .lock_all = lock_all,
    .run_async = run_async,
};
