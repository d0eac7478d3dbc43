/* The public calls on locks and leases. */
#include <stdlib.h>

#include "client/handle.h"
#include "client/thread.h"

#define NO_SUCH_LEASE                                                                              \
    "no such lease: it was never granted, is unlocked already, or belongs to another handle or "   \
    "process"

/* Ends the public call that made `call`, once that is complete. `lease` may be NULL. */
static sidelock_result await(sidelock *sl, struct call *call, sidelock_lease *lease)
{
    waiters_block(sl, &call->waiter);
    thread_restore_cancellation();
    sidelock_result result = outcome_publish(call->outcome);
    if (lease && result == SIDELOCK_OK) {
        *lease = call->lease;
    }
    free(call);
    return result;
}

static sidelock_result leave_with(sidelock *sl, sidelock_result result)
{
    handle_leave(sl);
    return result;
}

static sidelock_result check_event_room(const sidelock *sl)
{
    return sl->events.owed < EVENTS_OWED_MAX
               ? SIDELOCK_OK
               : FAIL(SIDELOCK_UNAVAILABLE,
                      "%d async calls are incomplete or unread; call sidelock_next_event",
                      EVENTS_OWED_MAX);
}

static void promise_event(sidelock *sl, struct call *call, void *context)
{
    call->async = true;
    call->context = context;
    sl->events.owed++;
}

/* An application that has the descriptor reads its own answers. */
static void leave_async(sidelock *sl)
{
    if (sl->events.epoll >= 0) {
        keeper_stand_by(sl);
    }
    handle_leave(sl);
}

/* The arguments of both lock calls. */
struct lock_request {
    const char *name;
    int64_t wait_ms;
    const sidelock_lock_options *options;
    bool async;
    void *context;
};

static sidelock_result admit(sidelock *sl, const struct lock_request *request)
{
    sidelock_result result = handle_start(sl);
    if (result == SIDELOCK_OK && atomic_load(&sl->shut_down)) {
        return FAIL(SIDELOCK_CANCELLED, SHUT_DOWN);
    }
    return result == SIDELOCK_OK && request->async ? check_event_room(sl) : result;
}

/* On OK the handle is entered, and `*call` is under way. */
static sidelock_result begin_lock(sidelock *sl, const struct lock_request *request,
                                  struct call **call)
{
    nanos now = clock_now();
    if (handle_check(sl) != SIDELOCK_OK || terms_check_wait(request->wait_ms) != SIDELOCK_OK) {
        return SIDELOCK_INVALID;
    }
    struct terms *terms = NULL;
    sidelock_result result =
        terms_new(request->name, request->options, request->async ? "" : thread_owner(), &terms);
    if (result != SIDELOCK_OK) {
        return result;
    }
    handle_enter(sl);
    result = admit(sl, request);
    if (result != SIDELOCK_OK) {
        free(terms);
        return leave_with(sl, result);
    }
    struct lease *lease = lease_new(sl, terms, request->context);
    *call = lease ? call_new(sl, CALL_ACQUIRE) : NULL;
    if (!*call) {
        if (lease) {
            lease_free(sl, lease);
        }
        return leave_with(sl, FAIL(SIDELOCK_UNAVAILABLE, OUT_OF_MEMORY));
    }
    if (request->async) {
        promise_event(sl, *call, request->context);
    }
    calls_acquire(sl, *call, lease, from_milliseconds(request->wait_ms), now);
    return SIDELOCK_OK;
}

sidelock_result sidelock_lock(sidelock *handle, const char *name, int64_t wait_ms,
                              const sidelock_lock_options *options, sidelock_lease *lease)
{
    if (!lease) {
        return FAIL(SIDELOCK_INVALID, "the place for the lease is NULL; it is needed to unlock");
    }
    *lease = (sidelock_lease){0};
    struct lock_request request = {name, wait_ms, options, false, NULL};
    struct call *call = NULL;
    sidelock_result result = begin_lock(handle, &request, &call);
    return result == SIDELOCK_OK ? await(handle, call, lease) : result;
}

sidelock_result sidelock_lock_async(sidelock *handle, const char *name, int64_t wait_ms,
                                    const sidelock_lock_options *options, void *context,
                                    uint64_t *request)
{
    struct lock_request arguments = {name, wait_ms, options, true, context};
    struct call *call = NULL;
    sidelock_result result = begin_lock(handle, &arguments, &call);
    if (request) {
        *request = result == SIDELOCK_OK ? call->lease.id : 0;
    }
    if (result == SIDELOCK_OK) {
        leave_async(handle);
    }
    return result;
}

bool sidelock_cancel(sidelock *handle, uint64_t request)
{
    if (!handle) {
        return false;
    }
    handle_enter(handle);
    struct lease *lease = leases_find(handle, request);
    bool waiting = lease && lease->state == LEASE_WAITING && lease->call->async;
    if (waiting) {
        calls_end_wait(handle, lease->call,
                       outcome_of(SIDELOCK_CANCELLED, "the request was cancelled"));
    }
    handle_leave(handle);
    return waiting;
}

/* On OK the handle is entered. */
static sidelock_result enter_lease(sidelock *sl, const sidelock_lease *value, struct lease **lease,
                                   nanos *now)
{
    if (handle_check(sl) != SIDELOCK_OK) {
        return SIDELOCK_INVALID;
    }
    handle_enter(sl);
    *now = clock_now();
    *lease = leases_look_up(sl, value, *now);
    return *lease ? SIDELOCK_OK : leave_with(sl, FAIL(SIDELOCK_NOT_HELD, NO_SUCH_LEASE));
}

/* OK or LOST. */
static sidelock_result standing(const struct lease *lease)
{
    return lease->state == LEASE_HELD ? SIDELOCK_OK : outcome_publish(lease_loss_outcome(lease));
}

/* Ends the lease and the public call, without waiting for the sidecar's answer. */
static sidelock_result unlock_quietly(sidelock *sl, struct lease *lease, sidelock_result result)
{
    releases_unlock(sl, lease, NULL, clock_now());
    keeper_stand_by(sl);
    return leave_with(sl, result);
}

sidelock_result sidelock_unlock(sidelock *handle, const sidelock_lease *lease)
{
    struct lease *found = NULL;
    nanos now = 0;
    sidelock_result result = enter_lease(handle, lease, &found, &now);
    if (result != SIDELOCK_OK) {
        return result;
    }
    struct call *call = call_new(handle, CALL_RELEASE);
    if (!call) {
        return unlock_quietly(handle, found, FAIL(SIDELOCK_UNAVAILABLE, OUT_OF_MEMORY));
    }
    waiters_note_unlock(handle, true);
    releases_unlock(handle, found, call, now);
    return await(handle, call, NULL);
}

sidelock_result sidelock_unlock_async(sidelock *handle, const sidelock_lease *lease,
                                      bool want_event, void *context)
{
    struct lease *found = NULL;
    nanos now = 0;
    sidelock_result result = enter_lease(handle, lease, &found, &now);
    if (result != SIDELOCK_OK) {
        return result;
    }
    waiters_note_unlock(handle, false);
    if (!want_event) {
        return unlock_quietly(handle, found, standing(found));
    }
    if (check_event_room(handle) != SIDELOCK_OK) {
        return unlock_quietly(handle, found, SIDELOCK_UNAVAILABLE);
    }
    struct call *call = call_new(handle, CALL_RELEASE);
    if (!call) {
        return unlock_quietly(handle, found, FAIL(SIDELOCK_UNAVAILABLE, OUT_OF_MEMORY));
    }
    promise_event(handle, call, context);
    releases_unlock(handle, found, call, now);
    leave_async(handle);
    return SIDELOCK_OK;
}

void sharing_give_back(sidelock *handle, const sidelock_lease *lease)
{
    struct lease *found = NULL;
    nanos now = 0;
    if (enter_lease(handle, lease, &found, &now) == SIDELOCK_OK) {
        found->given = false;
        unlock_quietly(handle, found, SIDELOCK_OK);
    }
}

/* The sidecar checks the same, but may be away, or not know all the leases yet after a restart. */
static sidelock_result check_downgrade(const sidelock *sl, const struct lease *lease)
{
    if (standing(lease) != SIDELOCK_OK) {
        return SIDELOCK_LOST;
    }
    if (lease->terms->permits > 0) {
        return FAIL(SIDELOCK_INVALID, "a permit cannot be downgraded; only an exclusive lease can");
    }
    return lease_has_exclusive_twin(sl, lease)
               ? FAIL(SIDELOCK_INVALID,
                      "the lock has been re-entered; unlock its other leases first")
               : SIDELOCK_OK;
}

sidelock_result sidelock_downgrade(sidelock *handle, const sidelock_lease *lease)
{
    struct lease *found = NULL;
    nanos now = 0;
    sidelock_result result = enter_lease(handle, lease, &found, &now);
    if (result != SIDELOCK_OK) {
        return result;
    }
    result = check_downgrade(handle, found);
    if (result != SIDELOCK_OK) {
        return leave_with(handle, result);
    }
    struct call *call = call_new(handle, CALL_DOWNGRADE);
    if (!call) {
        return leave_with(handle, FAIL(SIDELOCK_UNAVAILABLE, OUT_OF_MEMORY));
    }
    calls_downgrade(handle, call, found, now);
    return await(handle, call, NULL);
}

struct lease_view {
    sidelock_result result;
    sidelock_loss loss;
    struct validity validity;
    nanos now;
};

static struct lease_view view_lease(sidelock *sl, const sidelock_lease *value)
{
    struct lease_view view = {0};
    struct lease *lease = NULL;
    view.result = enter_lease(sl, value, &lease, &view.now);
    if (view.result == SIDELOCK_OK) {
        view.loss = lease->loss;
        view.validity = lease_validity(sl, lease);
        view.result = leave_with(sl, standing(lease));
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

sidelock_result sharing_lease_times(sidelock *handle, const sidelock_lease *lease,
                                    struct sharing_times *times)
{
    struct lease_view view = view_lease(handle, lease);
    *times = (struct sharing_times){view.validity.held_until, view.validity.ends_at};
    return view.result;
}
