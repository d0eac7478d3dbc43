#include "client/answers.h"

#include "client/handle.h"

#define SESSION_ENDED "the sidecar ended the session; it may be stopping"

/* The sidecar has said that it granted nothing, so there is nothing to release. */
static void refuse_acquire(sidelock *sl, struct call *call, struct outcome outcome)
{
    call->acquiring->session = 0;
    calls_end_wait(sl, call, outcome);
}

static bool hear_acquire(sidelock *sl, struct call *call, const struct frame *frame, nanos now)
{
    int32_t code = frame->response.code;
    if (code == RPC_CANCELLED || code == RPC_NOT_FOUND) {
        /* A cancel from here leaves no call behind, so the session is ending. */
        calls_wait_on(sl, call, SESSION_ENDED, now);
        return true;
    }
    if (code != RPC_OK) {
        refuse_acquire(sl, call, outcome_of_refusal(&frame->response));
        return true;
    }
    const Sidelock__V1__AcquireResponse *response =
        transport_unpack(&sl->link.arena, &sidelock__v1__acquire_response__descriptor, frame);
    if (!response || response->outcome_case == SIDELOCK__V1__ACQUIRE_RESPONSE__OUTCOME__NOT_SET) {
        return false;
    }
    if (response->outcome_case == SIDELOCK__V1__ACQUIRE_RESPONSE__OUTCOME_BUSY) {
        refuse_acquire(sl, call, outcome_of_busy(response->busy));
        return true;
    }
    const char *fault = lease_accept(sl, call->acquiring, response->lease, call->asked_at, now);
    if (fault) {
        calls_wait_on(sl, call, fault, now);
    } else {
        call->acquiring->given = !call->async;
        call->lease.token = response->lease->token;
        call_complete(sl, call, (struct outcome){0});
    }
    return true;
}

/* After any refusal but a loss, the lease keeps the time that it has. */
static bool hear_resume(sidelock *sl, struct call *call, const struct frame *frame, nanos now)
{
    struct lease *lease = call->acquiring;
    nanos asked_at = call->asked_at;
    call_discard(sl, call);
    if (frame->response.code == RPC_ABORTED) {
        nanos grace = lease->validity.ends_at - lease->validity.held_until;
        lease_lose(sl, lease, SIDELOCK_LOSS_GONE, frame->response.message, clock_after(now, grace),
                   now);
    }
    if (frame->response.code != RPC_OK) {
        return true;
    }
    const Sidelock__V1__AcquireResponse *response =
        transport_unpack(&sl->link.arena, &sidelock__v1__acquire_response__descriptor, frame);
    if (!response || response->outcome_case != SIDELOCK__V1__ACQUIRE_RESPONSE__OUTCOME_LEASE) {
        return false;
    }
    if (lease->state == LEASE_HELD && !lease_accept(sl, lease, response->lease, asked_at, now)) {
        calls_catch_up(sl, lease);
    }
    return true;
}

static bool hear_release(sidelock *sl, struct call *call, const struct frame *frame)
{
    if (frame->response.code != RPC_OK) {
        call_complete(sl, call, outcome_of_refusal(&frame->response));
        return true;
    }
    const Sidelock__V1__ReleaseResponse *response =
        transport_unpack(&sl->link.arena, &sidelock__v1__release_response__descriptor, frame);
    if (!response) {
        return false;
    }
    /* The Release caught up with the lease's resume, and Redis has yet to confirm it. */
    bool cancelled = response->result == SIDELOCK__V1__RELEASE_RESULT__RELEASE_RESULT_CANCELLED;
    if (!cancelled) {
        releases_confirm(sl, call);
    }
    bool valid =
        cancelled || response->result == SIDELOCK__V1__RELEASE_RESULT__RELEASE_RESULT_RELEASED;
    call_complete(sl, call,
                  valid ? (struct outcome){0}
                        : outcome_of(SIDELOCK_LOST, "the lease was lost just before its release"));
    return true;
}

static void hear_downgrade(sidelock *sl, struct call *call, const struct frame *frame, nanos now)
{
    struct outcome outcome = {0};
    if (frame->response.code != RPC_OK) {
        outcome = outcome_of_refusal(&frame->response);
    }
    struct lease *lease = leases_find(sl, call->lease.id);
    if (lease && outcome.result == SIDELOCK_INVALID) {
        lease->downgraded = false;
    } else if (lease && outcome.result == SIDELOCK_NOT_HELD) {
        /* Heartbeats must not extend a lease that the sidecar does not have. */
        lease_lose(sl, lease, SIDELOCK_LOSS_GONE, frame->response.message, now, now);
    }
    call_complete(sl, call, outcome);
}

static bool hear_answer(sidelock *sl, const struct frame *frame, nanos now)
{
    struct id_entry *entry = id_map_find(&sl->calls.by_stream, frame->stream);
    if (!entry) {
        return true;
    }
    struct call *call = CONTAINER_OF(entry, struct call, stream);
    bool is_about_lease = call->kind == CALL_RELEASE || call->kind == CALL_DOWNGRADE;
    if (is_about_lease && frame->response.code == RPC_NOT_FOUND) {
        calls_give_up(sl, call, SESSION_ENDED);
        return true;
    }
    switch (call->kind) {
    case CALL_ACQUIRE:
        return hear_acquire(sl, call, frame, now);
    case CALL_RESUME:
        return hear_resume(sl, call, frame, now);
    case CALL_RELEASE:
        return hear_release(sl, call, frame);
    case CALL_DOWNGRADE:
        hear_downgrade(sl, call, frame, now);
    }
    return true;
}

static bool hear_session(sidelock *sl, const struct frame *frame, nanos now)
{
    const Sidelock__V1__OpenSessionResponse *event =
        transport_unpack(&sl->link.arena, &sidelock__v1__open_session_response__descriptor, frame);
    if (!event) {
        return false;
    }
    switch (event->event_case) {
    case SIDELOCK__V1__OPEN_SESSION_RESPONSE__EVENT_OPENED:
        sl->leases.clock = (struct sidecar_clock){0};
        sidecar_clock_measure(&sl->leases.clock, sl->link.asked_at,
                              event->opened->asked_at_boottime_nanos);
        return link_begin_session(&sl->link, wire_to_text(event->opened->session_id));
    case SIDELOCK__V1__OPEN_SESSION_RESPONSE__EVENT_HEARTBEAT:
        heartbeats_add(
            &sl->leases.heartbeats,
            validity_from_wire(&sl->leases.clock, event->heartbeat->validity, VALIDITY_NONE, now));
        return true;
    case SIDELOCK__V1__OPEN_SESSION_RESPONSE__EVENT_LOST:
        leases_hear_loss(sl, event->lost, now);
        return true;
    default:
        return true;
    }
}

bool answers_hear(sidelock *sl, const struct frame *frame, nanos now)
{
    if (frame->kind == FRAME_RESPONSE) {
        return hear_answer(sl, frame, now);
    }
    if (frame->kind == FRAME_MESSAGE && frame->stream == SESSION_STREAM) {
        return hear_session(sl, frame, now);
    }
    return frame->kind != FRAME_MALFORMED;
}
