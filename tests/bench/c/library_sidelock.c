/* Sidelock through its C library: a handle for each pod. */
#include <poll.h>
#include <sidelock.h>
#include <string.h>

#include "fatal.h"
#include "library.h"

enum {
    STANDING_IN_FLIGHT = 256
};

struct holder {
    sidelock *handle;
    sidelock_lock_options options;
    sidelock_lease lease;
    bool waits_for_unlock;
    enum {
        PAIRS,
        STATUS,
        LIST
    } work;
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
    struct holder *holder = caller->state = allocate(1, sizeof *holder);
    holder->handle = handle;
    holder->options = (sidelock_lock_options){.size = sizeof holder->options,
                                              .more_names = (const char *const *)caller->names + 1,
                                              .more_name_count = job->names - 1,
                                              .shared = strcmp(job->mode, "shared") == 0,
                                              .permits = job->permits};
    holder->waits_for_unlock = strcmp(job->style, "nowait") != 0;
    if (strcmp(job->work, "pairs") != 0) {
        holder->work = strcmp(job->work, "status") == 0 ? STATUS : LIST;
    }
}

static void close_holder(struct caller *caller)
{
    free(caller->state);
}

static void lock(struct caller *caller)
{
    struct holder *holder = caller->state;
    if (holder->work == STATUS) {
        sidelock_status_report *status;
        check(sidelock_status(holder->handle, &status));
        sidelock_free(status);
    } else if (holder->work == LIST) {
        sidelock_list_report *list;
        check(sidelock_list(holder->handle, NULL, &list));
        sidelock_free(list);
    } else {
        check(sidelock_lock(holder->handle, caller->names[0], SIDELOCK_FOREVER, &holder->options,
                            &holder->lease));
    }
}

static void unlock(struct caller *caller)
{
    struct holder *holder = caller->state;
    if (holder->work == PAIRS) {
        check(holder->waits_for_unlock
                  ? sidelock_unlock(holder->handle, &holder->lease)
                  : sidelock_unlock_async(holder->handle, &holder->lease, false, NULL));
    }
}

static void start_lock(struct caller *caller)
{
    struct holder *holder = caller->state;
    check(sidelock_lock_async(holder->handle, caller->names[0], SIDELOCK_FOREVER, &holder->options,
                              caller, NULL));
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
        if (event.type == SIDELOCK_EVENT_LOCK) {
            tally_granted(&caller->tally);
            check(sidelock_unlock_async(handle, &event.lease, true, caller));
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
