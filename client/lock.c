/* The public calls on locks, leases and events. */
#include <stdio.h>
#include <stdlib.h>

#include "client/driver.h"

#undef sidelock_lock
#undef sidelock_lock_async

enum {
    EVENTS_OWED_MAX = 262144
};

/* One public call, from its entry into the handle. */
struct visit {
    sidelock *sl;
    int entry;
    nanos now;
    struct lease *lease;
};

static sidelock_result leave(const struct visit *visit, sidelock_result result)
{
    driver_leave(visit->sl, visit->entry);
    return result;
}

static sidelock_result await(const struct visit *visit, struct waiter *waiter)
{
    driver_await(visit->sl, waiter, visit->entry);
    return sidelock_internal_publish(waiter->call.outcome);
}

/* NULL with sidelock_last_error set. */
static struct call *new_async_call(sidelock *sl, void *context)
{
    if (sl->events_owed == EVENTS_OWED_MAX) {
        (void)FAIL(SIDELOCK_UNAVAILABLE,
                   "%d async calls are incomplete or unread; call sidelock_next_event",
                   EVENTS_OWED_MAX);
        return NULL;
    }
    struct call *call = malloc(sizeof *call);
    if (!call) {
        (void)FAIL(SIDELOCK_UNAVAILABLE, OUT_OF_MEMORY);
        return NULL;
    }
    *call = (struct call){.async = true, .context = context};
    return call;
}

/* An application that has the descriptor reads its own answers. */
static sidelock_result leave_owing_event(const struct visit *visit)
{
    visit->sl->events_owed++;
    if (visit->sl->driver.loop >= 0) {
        driver_expect_call(visit->sl, visit->now);
    }
    return leave(visit, SIDELOCK_OK);
}

/* --- Locking --- */

/* On OK the handle is entered, and the caller has `*terms`. */
static sidelock_result enter_to_lock(struct visit *visit, const char *name, int64_t wait_ms,
                                     const sidelock_lock_options *options, const char *owner,
                                     struct terms **terms)
{
    visit->now = clock_now();
    if (driver_check(visit->sl) != SIDELOCK_OK || driver_check_wait(wait_ms) != SIDELOCK_OK) {
        return SIDELOCK_INVALID;
    }
    sidelock_result result = sidelock_internal_publish(terms_new(name, options, owner, terms));
    if (result != SIDELOCK_OK) {
        return result;
    }
    visit->entry = driver_enter(visit->sl);
    result = driver_start(visit->sl);
    if (result == SIDELOCK_OK && visit->sl->is_shut_down) {
        result = FAIL(SIDELOCK_CANCELLED, SHUT_DOWN);
    }
    if (result != SIDELOCK_OK) {
        free(*terms);
        leave(visit, result);
    }
    return result;
}

/* Returns the lease's id, or 0 with sidelock_last_error set. It takes over `terms`. */
static uint64_t ask(const struct visit *visit, struct terms *terms, int64_t wait_ms,
                    struct call *call)
{
    /* One count for the process, so that no handle takes another's lease for its own. */
    static _Atomic uint64_t last_id;
    uint64_t id = ++last_id;
    if (call && session_lock(&visit->sl->session, id, terms, from_milliseconds(wait_ms), call,
                             visit->now)) {
        return id;
    }
    if (call) {
        (void)FAIL(SIDELOCK_UNAVAILABLE, OUT_OF_MEMORY);
    }
    free(terms);
    return 0;
}

sidelock_result sidelock_lock(sidelock *handle, const char *name, int64_t wait_ms,
                              const sidelock_lock_options *options, sidelock_lease *lease)
{
    if (!lease) {
        return FAIL(SIDELOCK_INVALID, "the place for the lease is NULL; it is needed to unlock");
    }
    *lease = (sidelock_lease){0};
    struct visit visit = {.sl = handle};
    struct terms *terms = NULL;
    struct waiter waiter = {0};
    sidelock_result result = enter_to_lock(&visit, name, wait_ms, options, thread_owner(), &terms);
    if (result == SIDELOCK_OK) {
        result = ask(&visit, terms, wait_ms, &waiter.call) ? await(&visit, &waiter)
                                                           : leave(&visit, SIDELOCK_UNAVAILABLE);
    }
    *lease = result == SIDELOCK_OK ? waiter.call.lease : *lease;
    return result;
}

sidelock_result sidelock_lock_async(sidelock *handle, const char *name, int64_t wait_ms,
                                    const sidelock_lock_options *options, void *context,
                                    uint64_t *request)
{
    uint64_t unwanted;
    request = request ? request : &unwanted;
    *request = 0;
    struct visit visit = {.sl = handle};
    struct terms *terms = NULL;
    sidelock_result result = enter_to_lock(&visit, name, wait_ms, options, "", &terms);
    if (result != SIDELOCK_OK) {
        return result;
    }
    struct call *call = new_async_call(handle, context);
    *request = ask(&visit, terms, wait_ms, call);
    if (*request == 0) {
        free(call);
        return leave(&visit, SIDELOCK_UNAVAILABLE);
    }
    return leave_owing_event(&visit);
}

bool sidelock_cancel(sidelock *handle, uint64_t request)
{
    if (!handle) {
        return false;
    }
    int entry = driver_enter(handle);
    bool was_waiting = session_cancel(&handle->session, request);
    driver_leave(handle, entry);
    return was_waiting;
}

/* --- Leases --- */

/* On OK the handle is entered. */
static sidelock_result enter_lease(struct visit *visit, sidelock *sl, const sidelock_lease *value)
{
    if (driver_check(sl) != SIDELOCK_OK) {
        return SIDELOCK_INVALID;
    }
    *visit = (struct visit){.sl = sl, .entry = driver_enter(sl)};
    visit->now = clock_now();
    /* A process that was paused finds its heartbeats, or its loss, waiting in the socket. */
    driver_catch_up(sl, visit->now);
    visit->lease = value ? session_look_up(&sl->session, *value, visit->now) : NULL;
    return visit->lease ? SIDELOCK_OK
                        : leave(visit, FAIL(SIDELOCK_NOT_HELD,
                                            "no such lease: it was never granted, is unlocked "
                                            "already, or belongs to another handle or process"));
}

sidelock_result sidelock_unlock(sidelock *handle, const sidelock_lease *lease)
{
    struct visit visit;
    struct waiter waiter = {0};
    sidelock_result result = enter_lease(&visit, handle, lease);
    if (result != SIDELOCK_OK) {
        return result;
    }
    session_unlock(&handle->session, visit.lease, &waiter.call, visit.now);
    return await(&visit, &waiter);
}

sidelock_result sidelock_unlock_async(sidelock *handle, const sidelock_lease *lease,
                                      bool want_event, void *context)
{
    struct visit visit;
    sidelock_result result = enter_lease(&visit, handle, lease);
    if (result != SIDELOCK_OK) {
        return result;
    }
    struct call *call = want_event ? new_async_call(handle, context) : NULL;
    result =
        want_event ? SIDELOCK_UNAVAILABLE : sidelock_internal_publish(session_check(visit.lease));
    session_unlock(&handle->session, visit.lease, call, visit.now);
    if (call) {
        return leave_owing_event(&visit);
    }
    driver_expect_call(handle, visit.now);
    return leave(&visit, result);
}

sidelock_result sidelock_downgrade(sidelock *handle, const sidelock_lease *lease)
{
    struct visit visit;
    struct waiter waiter = {0};
    sidelock_result result = enter_lease(&visit, handle, lease);
    if (result != SIDELOCK_OK) {
        return result;
    }
    session_downgrade(&handle->session, visit.lease, &waiter.call, visit.now);
    return await(&visit, &waiter);
}

sidelock_result sidelock_mark_done(sidelock *handle, const sidelock_lease *lease)
{
    struct visit visit;
    sidelock_result result = enter_lease(&visit, handle, lease);
    return result == SIDELOCK_OK
               ? leave(&visit, sidelock_internal_publish(session_mark_done(visit.lease)))
               : result;
}

struct lease_view {
    sidelock_result result;
    sidelock_loss loss;
    struct validity validity;
    nanos now;
};

static struct lease_view view_lease(sidelock *sl, const sidelock_lease *value)
{
    struct visit visit;
    struct lease_view view = {.result = enter_lease(&visit, sl, value)};
    if (view.result == SIDELOCK_OK) {
        view = (struct lease_view){sidelock_internal_publish(session_check(visit.lease)),
                                   visit.lease->loss, session_validity(&sl->session, visit.lease),
                                   visit.now};
        leave(&visit, view.result);
    }
    return view;
}

bool sidelock_held(sidelock *handle, const sidelock_lease *lease)
{
    return view_lease(handle, lease).result == SIDELOCK_OK;
}

int64_t sidelock_valid_for(sidelock *handle, const sidelock_lease *lease)
{
    struct lease_view view = view_lease(handle, lease);
    return view.result == SIDELOCK_OK ? milliseconds_until(view.validity.held_until, view.now) : 0;
}

sidelock_loss sidelock_lost(sidelock *handle, const sidelock_lease *lease, int64_t *stop_within_ms)
{
    struct lease_view view = view_lease(handle, lease);
    if (stop_within_ms) {
        *stop_within_ms = milliseconds_until(view.validity.ends_at, view.now);
    }
    return view.loss;
}

bool sidelock_next_event(sidelock *handle, sidelock_event *event)
{
    if (!handle || !event) {
        return false;
    }
    *event = (sidelock_event){0};
    struct outcome outcome = {0};
    int entry = driver_enter(handle);
    nanos now = clock_now();
    driver_gather_events(handle, now);
    bool has_event = session_next_event(&handle->session, event, &outcome, now);
    handle->events_owed -= has_event && event->type != SIDELOCK_EVENT_LOSS;
    driver_leave(handle, entry);
    sidelock_internal_publish(outcome);
    return has_event;
}

const char *sidelock_version(void)
{
    return SIDELOCK_VERSION;
}

/* --- sharing.h --- */

void sharing_set_hook(sidelock *handle, sharing_hook *hook, void *context)
{
    handle->hook = hook;
    handle->hook_context = context;
}

void sharing_set_label(sidelock *handle, const char *label)
{
    (void)snprintf(handle->label, sizeof handle->label, "%s", label);
}

void sharing_give_back(sidelock *handle, const sidelock_lease *lease)
{
    struct visit visit;
    if (enter_lease(&visit, handle, lease) == SIDELOCK_OK) {
        session_give_back(&handle->session, visit.lease, visit.now);
        leave(&visit, SIDELOCK_OK);
    }
}

sidelock_result sharing_lease_times(sidelock *handle, const sidelock_lease *lease,
                                    struct sharing_times *times)
{
    struct lease_view view = view_lease(handle, lease);
    *times = (struct sharing_times){view.validity.held_until, view.validity.ends_at};
    return view.result;
}
