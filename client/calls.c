#include <stdlib.h>

#include "client/handle.h"

/* Keeps a sidecar whose every answer is of no use from being asked in a tight loop. */
#define REST (50 * MILLISECOND)

void calls_init(struct calls *calls)
{
    *calls = (struct calls){0};
    list_init(&calls->queued);
    list_init(&calls->sent);
}

void calls_free(sidelock *sl)
{
    struct timers *timers = &sl->calls.timers;
    while (timers->count > 0) {
        call_discard(sl, CONTAINER_OF(timers->heap[timers->count - 1], struct call, timer));
    }
    timers_free(timers);
}

struct call *call_new(sidelock *sl, enum call_kind kind)
{
    struct call *call = malloc(sizeof *call);
    if (!call) {
        return NULL;
    }
    *call = (struct call){.kind = kind, .give_up_at = NEVER};
    if (!timers_add(&sl->calls.timers, &call->timer)) {
        free(call);
        return NULL;
    }
    list_init(&call->link);
    event_init(&call->event, kind == CALL_ACQUIRE ? SIDELOCK_EVENT_LOCK : SIDELOCK_EVENT_UNLOCK);
    call->unawaited = kind == CALL_RESUME;
    sl->calls.resuming += kind == CALL_RESUME;
    sl->calls.releasing += kind == CALL_RELEASE;
    return call;
}

static void set_state(sidelock *sl, struct call *call, enum call_state state, nanos due)
{
    struct calls *calls = &sl->calls;
    if (call->state == CALL_SENT) {
        id_map_remove(&calls->by_stream, &call->stream);
    }
    list_remove(&call->link);
    call->state = state;
    if (state != CALL_IDLE) {
        list_append(state == CALL_QUEUED ? &calls->queued : &calls->sent, &call->link);
    }
    timers_set(&calls->timers, &call->timer, due);
}

static void retire(sidelock *sl, struct call *call)
{
    set_state(sl, call, CALL_IDLE, call->timer.at);
    timers_remove(&sl->calls.timers, &call->timer);
    sl->calls.resuming -= call->kind == CALL_RESUME;
    sl->calls.releasing -= call->kind == CALL_RELEASE;
    if (call->acquiring) {
        call->acquiring->call = NULL;
        call->acquiring = NULL;
    }
}

void call_discard(sidelock *sl, struct call *call)
{
    retire(sl, call);
    outcome_free(&call->outcome);
    free(call);
}

void call_complete(sidelock *sl, struct call *call, struct outcome outcome)
{
    if (call->unawaited) {
        outcome_free(&outcome);
        call_discard(sl, call);
        return;
    }
    if (call->outcome.result == SIDELOCK_OK) {
        call->outcome = outcome;
    } else {
        outcome_free(&outcome);
    }
    retire(sl, call);
    if (call->async) {
        events_push(sl, &call->event);
    } else {
        waiters_complete(sl, &call->waiter);
    }
}

/* Stream ids wrap around, and a wait may outlast that. */
static uint32_t unused_stream(sidelock *sl)
{
    uint32_t stream;
    do {
        stream = link_next_stream(&sl->link);
    } while (id_map_find(&sl->calls.by_stream, stream));
    return stream;
}

bool calls_send(sidelock *sl, struct call *call, const char *method,
                const ProtobufCMessage *request)
{
    if (!call) {
        return link_write(sl, unused_stream(sl), method, request);
    }
    call->stream.id = unused_stream(sl);
    if (!id_map_add(&sl->calls.by_stream, &call->stream)) {
        return false;
    }
    if (!link_write(sl, (uint32_t)call->stream.id, method, request)) {
        id_map_remove(&sl->calls.by_stream, &call->stream);
        return false;
    }
    set_state(sl, call, CALL_SENT, call->give_up_at);
    return true;
}

/* A re-entry may have been granted before the sidecar heard of the downgrade. Readers must then
 * stay out. */
static bool may_admit_readers(const sidelock *sl, const struct lease *lease)
{
    return lease->downgraded && !lease_has_exclusive_twin(sl, lease);
}

/* For a lease that was granted, it is a resume. `call` may be NULL. */
static bool write_acquire(sidelock *sl, struct call *call, struct lease *lease, nanos wait)
{
    struct acquire_message message;
    terms_to_wire(lease->terms, wait, &message);
    message.request.session_id = sl->link.session_id;
    message.request.lease_id = lease->wire_id;
    if (lease->state != LEASE_WAITING) {
        sidelock__v1__resume__init(&message.resume);
        message.resume.token = lease->token;
        message.resume.receipt = lease->receipt;
        message.resume.held_until_boottime_nanos = lease->validity.as_sent;
        message.request.resume = &message.resume;
        if (may_admit_readers(sl, lease)) {
            message.request.mode = SIDELOCK__V1__MODE__MODE_SHARED;
        }
    }
    if (!calls_send(sl, call, "Acquire", &message.request.base)) {
        return false;
    }
    lease->session = sl->link.session;
    return true;
}

static bool send_acquire(sidelock *sl, struct call *call)
{
    call->asked_at = clock_now();
    nanos wait = call->wait_ends_at == NEVER ? NEVER : call->wait_ends_at - call->asked_at;
    size_t before = buffer_size(&sl->link.out);
    if (!write_acquire(sl, call, call->acquiring, wait)) {
        return false;
    }
    if (waiters_can_idle(sl, &call->waiter)) {
        sl->link.unhurried += buffer_size(&sl->link.out) - before;
    }
    return true;
}

bool calls_resume(sidelock *sl, struct lease *lease)
{
    struct call *call = call_new(sl, CALL_RESUME);
    if (!call) {
        return false;
    }
    call->acquiring = lease;
    call->wait_ends_at = NEVER;
    lease->call = call;
    if (!send_acquire(sl, call)) {
        call_discard(sl, call);
        return false;
    }
    list_remove(&lease->link);
    list_append(&sl->leases.held, &lease->link);
    return true;
}

bool calls_resume_quietly(sidelock *sl, struct lease *lease)
{
    return write_acquire(sl, NULL, lease, NEVER);
}

void calls_send_queued(sidelock *sl)
{
    struct list *to_resume = &sl->leases.to_resume;
    while (!list_empty(to_resume)) {
        if (!link_has_room(&sl->link) || sl->calls.resuming >= RESUMES_IN_FLIGHT_MAX) {
            return;
        }
        if (!calls_resume(sl, CONTAINER_OF(to_resume->next, struct lease, link))) {
            link_send_later(&sl->link);
            return;
        }
    }
    if (!releases_send_due(sl)) {
        return;
    }
    while (!list_empty(&sl->calls.queued) && link_has_room(&sl->link)) {
        struct call *call = CONTAINER_OF(sl->calls.queued.next, struct call, link);
        if (!send_acquire(sl, call)) {
            calls_end_wait(sl, call, outcome_of(SIDELOCK_UNAVAILABLE, OUT_OF_MEMORY));
        }
    }
}

/* With no sidecar there is no answer to allow time for, so the call ends with its wait. */
static void queue(sidelock *sl, struct call *call)
{
    set_state(sl, call, CALL_QUEUED,
              link_is_down(&sl->link) ? call->wait_ends_at : call->give_up_at);
}

void calls_acquire(sidelock *sl, struct call *call, struct lease *lease, nanos wait, nanos now)
{
    call->acquiring = lease;
    call->lease.id = lease->entry.id;
    call->wait_ends_at = clock_after(now, wait);
    call->give_up_at =
        clock_max(clock_after(call->wait_ends_at, ANSWER_SLACK), now + ANSWER_PATIENCE);
    call->waiter.terms = !call->async && wait > KEEPER_TICK ? lease->terms : NULL;
    lease->call = call;
    link_connect(sl, now);
    queue(sl, call);
    calls_send_queued(sl);
}

const char *calls_obstacle(const sidelock *sl)
{
    return link_is_down(&sl->link) ? sl->link.fault.message
                                   : "the lease was not yet resumed after the sidecar's restart";
}

static const char *effect_of_giving_up(const sidelock *sl, const struct call *call)
{
    if (call->kind != CALL_RELEASE) {
        return "the lease is shared, but other holders may not be admitted yet";
    }
    return leases_find(sl, call->lease.id)
               ? "the lease is over, but the lock stays closed until the sidecar is back, or for a "
                 "TTL"
               : "the lease is over, but the lock may stay closed for a TTL";
}

void calls_give_up(sidelock *sl, struct call *call, const char *cause)
{
    call_complete(sl, call,
                  outcome_of(SIDELOCK_UNAVAILABLE, "%s: %s", effect_of_giving_up(sl, call), cause));
}

static Sidelock__V1__DowngradeRequest downgrade_request(const sidelock *sl,
                                                        const struct lease *lease)
{
    Sidelock__V1__DowngradeRequest request = SIDELOCK__V1__DOWNGRADE_REQUEST__INIT;
    request.session_id = sl->link.session_id;
    request.lease_id = lease->wire_id;
    return request;
}

void calls_downgrade(sidelock *sl, struct call *call, struct lease *lease, nanos now)
{
    call->lease = (sidelock_lease){lease->entry.id, lease->token};
    call->give_up_at = now + ANSWER_PATIENCE;
    lease->downgraded = true;
    Sidelock__V1__DowngradeRequest request = downgrade_request(sl, lease);
    if (sl->link.state != LINK_OPEN || !lease->confirmed) {
        calls_give_up(sl, call, calls_obstacle(sl));
    } else if (!calls_send(sl, call, "Downgrade", &request.base)) {
        calls_give_up(sl, call, OUT_OF_MEMORY);
    }
}

/* Without memory the lease stays exclusive in Redis, which is safe. */
void calls_catch_up(sidelock *sl, struct lease *lease)
{
    if (may_admit_readers(sl, lease)) {
        Sidelock__V1__DowngradeRequest request = downgrade_request(sl, lease);
        calls_send(sl, NULL, "Downgrade", &request.base);
    }
}

void calls_end_wait(sidelock *sl, struct call *call, struct outcome outcome)
{
    struct lease *lease = call->acquiring;
    releases_send_once(sl, lease);
    call_complete(sl, call, outcome);
    lease_free(sl, lease);
}

void calls_end_waits(sidelock *sl, sidelock_result result, const char *message)
{
    struct list *lists[] = {&sl->calls.queued, &sl->calls.sent};
    for (size_t i = 0; i < sizeof lists / sizeof(struct list *); i++) {
        LIST_EACH (link, lists[i]) {
            struct call *call = CONTAINER_OF(link, struct call, link);
            if (call->kind == CALL_ACQUIRE) {
                calls_end_wait(sl, call, outcome_of(result, "%s", message));
            }
        }
    }
}

static void withdraw(sidelock *sl, struct call *call)
{
    releases_send_once(sl, call->acquiring);
    lease_renumber(call->acquiring);
}

void calls_wait_on(sidelock *sl, struct call *call, const char *cause, nanos now)
{
    if (now >= call->wait_ends_at) {
        calls_end_wait(sl, call, outcome_of(SIDELOCK_UNAVAILABLE, "%s", cause));
        return;
    }
    withdraw(sl, call);
    set_state(sl, call, CALL_RESTING, clock_min(now + REST, call->wait_ends_at));
}

void calls_recall(sidelock *sl)
{
    struct list calls;
    list_init(&calls);
    list_splice(&calls, &sl->calls.sent);
    list_splice(&calls, &sl->calls.queued);
    LIST_EACH (link, &calls) {
        struct call *call = CONTAINER_OF(link, struct call, link);
        if (call->kind != CALL_ACQUIRE) {
            calls_give_up(sl, call, sl->link.fault.message);
            continue;
        }
        if (call->state == CALL_SENT) {
            withdraw(sl, call);
        }
        queue(sl, call);
    }
}

bool calls_expire_one(sidelock *sl, nanos now)
{
    struct timer *timer = timers_due(&sl->calls.timers, now);
    if (!timer) {
        return false;
    }
    struct call *call = CONTAINER_OF(timer, struct call, timer);
    bool down = link_is_down(&sl->link);
    if (call->kind != CALL_ACQUIRE) {
        calls_give_up(sl, call, SIDECAR_SILENT);
    } else if (now >= (down ? call->wait_ends_at : call->give_up_at)) {
        const char *cause = down ? sl->link.fault.message : SIDECAR_SILENT;
        calls_end_wait(sl, call, outcome_of(SIDELOCK_UNAVAILABLE, "%s", cause));
    } else {
        queue(sl, call);
    }
    return true;
}
