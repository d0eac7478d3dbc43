/* Following one name, across outages of Redis and of the sidecar. */
#include <poll.h>
#include <stdlib.h>

#include "client/driver.h"
#include "client/reports/channel.h"
#include "client/reports/report.h"
#include "client/thread.h"

#define RECONNECT_PAUSE (250 * MILLISECOND)

struct sidelock_watch {
    sidelock *handle;
    struct channel channel;
    nanos connect_at; /* while there is no connection */
    nanos answer_by;  /* NEVER once the connection has given an answer */
    bool outage_told; /* so that each failed attempt to reconnect is not news */
    char name[];
};

sidelock_result sidelock_watch_open(sidelock *handle, const char *name, sidelock_watch **watch)
{
    if (!watch) {
        return FAIL(SIDELOCK_INVALID, "the place for the watch is NULL");
    }
    *watch = NULL;
    if (driver_check(handle) != SIDELOCK_OK || channel_check_name(name) != SIDELOCK_OK) {
        return SIDELOCK_INVALID;
    }
    if (sidelock_internal_start(handle) < 0) {
        return SIDELOCK_UNAVAILABLE;
    }
    *watch = calloc(1, sizeof **watch + strlen(name) + 1);
    if (!*watch) {
        return FAIL(SIDELOCK_UNAVAILABLE, OUT_OF_MEMORY);
    }
    (*watch)->handle = handle;
    channel_init(&(*watch)->channel, &handle->path);
    memcpy((*watch)->name, name, strlen(name));
    return SIDELOCK_OK;
}

void sidelock_watch_close(sidelock_watch *watch)
{
    if (watch) {
        int cancellation = thread_suspend_cancellation();
        channel_close(&watch->channel);
        free(watch);
        thread_restore_cancellation(cancellation);
    }
}

static sidelock_result reconnect(sidelock_watch *watch, nanos deadline, int interrupt)
{
    nanos now = clock_now();
    if (now < watch->connect_at) {
        struct pollfd watched = {.fd = interrupt, .events = POLLIN};
        nanos until = clock_min(watch->connect_at, deadline);
        poll(&watched, 1, until > now ? (int)milliseconds_until(until, now) + 1 : 0);
        return SIDELOCK_OK;
    }
    watch->connect_at = now + RECONNECT_PAUSE;
    watch->answer_by = now + ANSWER_PATIENCE;
    Sidelock__V1__WatchRequest request = SIDELOCK__V1__WATCH_REQUEST__INIT;
    request.name = wire_from_text(text_of(watch->name));
    return channel_send(&watch->channel, "Watch", TTRPC_REMOTE_CLOSED, &request.base);
}

static sidelock_result hear(sidelock_watch *watch, const Sidelock__V1__WatchResponse *event,
                            sidelock_lock_report **lock)
{
    watch->answer_by = NEVER;
    watch->outage_told = false;
    if (event->event_case == SIDELOCK__V1__WATCH_RESPONSE__EVENT_UNAVAILABLE) {
        return FAIL(SIDELOCK_UNAVAILABLE, "%.*s", TEXT_ARGS(wire_to_text(event->unavailable)));
    }
    if (event->event_case != SIDELOCK__V1__WATCH_RESPONSE__EVENT_LOCK) {
        return SIDELOCK_OK;
    }
    struct report *report = report_new();
    if (report) {
        report_set_lock(report, event->lock);
    }
    sidelock_result result = SIDELOCK_OK;
    *lock = report_finish(report, &result);
    return result;
}

/* OK with no report means that there is nothing to tell yet. */
static sidelock_result step(sidelock_watch *watch, nanos deadline, sidelock_lock_report **lock)
{
    int interrupt = atomic_load(&watch->handle->driver.shutdown_signal);
    void *event = NULL;
    sidelock_result result =
        watch->channel.socket < 0
            ? reconnect(watch, deadline, interrupt)
            : channel_receive(&watch->channel, &sidelock__v1__watch_response__descriptor,
                              clock_min(deadline, watch->answer_by), interrupt, &event);
    if (event) {
        return hear(watch, event, lock);
    }
    if (result == SIDELOCK_OK && watch->channel.socket >= 0 && clock_now() >= watch->answer_by) {
        watch->answer_by = NEVER;
        result = FAIL(SIDELOCK_UNAVAILABLE, SIDECAR_SILENT);
    }
    if (result != SIDELOCK_UNAVAILABLE) {
        return result;
    }
    result = watch->outage_told ? SIDELOCK_OK : result;
    watch->outage_told = true;
    return result;
}

sidelock_result sidelock_watch_next(sidelock_watch *watch, int64_t wait_ms,
                                    sidelock_lock_report **report)
{
    if (report) {
        *report = NULL;
    }
    if (!watch || !report) {
        return FAIL(SIDELOCK_INVALID, "the watch, or the place for the report, is NULL");
    }
    if (driver_check_wait(wait_ms) != SIDELOCK_OK) {
        return SIDELOCK_INVALID;
    }
    nanos deadline = clock_after(clock_now(), from_milliseconds(wait_ms));
    sidelock_result result;
    int cancellation = thread_suspend_cancellation();
    do {
        result = atomic_load(&watch->handle->is_shut_down) ? FAIL(SIDELOCK_CANCELLED, SHUT_DOWN)
                                                           : step(watch, deadline, report);
    } while (result == SIDELOCK_OK && !*report && clock_now() < deadline);
    thread_restore_cancellation(cancellation);
    return result;
}
