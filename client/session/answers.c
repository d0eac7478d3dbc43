/* What the sidecar's frames mean. Each function that returns a bool says whether its frame made
 * sense. */
#include <stdlib.h>

#include "client/session/lease.h"
#include "client/session/link.h"
#include "client/session/session.h"

#define SESSION_ENDED "the sidecar ended the session; it may be stopping"

static bool keep_receipt(struct lease *lease, ProtobufCBinaryData receipt)
{
    uint8_t *copy = realloc(lease->receipt.data, receipt.len + 1);
    if (copy) {
        memcpy(copy, wire_to_text(receipt).data, receipt.len);
        lease->receipt = (ProtobufCBinaryData){receipt.len, copy};
    }
    return copy != NULL;
}

/* Takes a grant, or the confirmation of a lease that is held. Returns NULL, or why it cannot. */
static const char *confirm(struct session *session, struct lease *lease,
                           const Sidelock__V1__Lease *grant, nanos now)
{
    struct sidecar_clock *clock = &session->clock;
    sidecar_clock_measure(clock, lease->asked_at, grant->asked_at_boottime_nanos);
    struct validity validity = validity_later(
        lease->validity, validity_from_wire(clock, grant->validity, VALIDITY_NONE, now));
    struct validity limit = validity_within(
        lease->limit, validity_from_wire(clock, grant->limit, VALIDITY_ENDLESS, now));
    if (lease->state == LEASE_WAITING && validity_within(validity, limit).held_until <= now) {
        return "the grant had run out when it arrived; this process may have been paused";
    }
    /* Without memory, a lease that is held can go on with the receipt that it has. */
    if (!keep_receipt(lease, grant->receipt) && lease->state == LEASE_WAITING) {
        return OUT_OF_MEMORY;
    }
    lease->hand_over_until =
        clock_after(now, clock_max(wire_to_duration(grant->hand_over_time, NEVER), 0));
    lease->validity = validity;
    lease->limit = limit;
    lease->standing = STANDING_CONFIRMED;
    lease->heartbeats_at_grant = session->heartbeats;
    return NULL;
}

/* The answer is of no use: the wait goes on after a rest, unless it is over. */
static void wait_on(struct session *session, struct lease *lease, const char *cause, nanos now)
{
    if (now >= lease->wait_ends_at) {
        lease_let_go(session, lease, outcome_of(SIDELOCK_UNAVAILABLE, "%s", cause));
        return;
    }
    request_queue(session, &lease->requests[REQUEST_RELEASE]);
    lease->successor = (struct successor){0};
    lease->ask_at = clock_min(now + REST, lease->wait_ends_at);
}

static void hear_of_wait(struct session *session, struct lease *lease, const struct frame *frame,
                         const Sidelock__V1__AcquireResponse *answer, nanos now)
{
    if (frame->response.code == RPC_NOT_FOUND) {
        wait_on(session, lease, SESSION_ENDED, now);
    } else if (answer && answer->outcome_case == SIDELOCK__V1__ACQUIRE_RESPONSE__OUTCOME_LEASE) {
        const char *fault = confirm(session, lease, answer->lease, now);
        if (fault) {
            wait_on(session, lease, fault, now);
        } else {
            lease_hold(session, lease, answer->lease->token);
        }
    } else {
        lease->standing = STANDING_UNKNOWN;
        lease_let_go(session, lease,
                     !answer ? outcome_of_refusal(&frame->response)
                     : answer->outcome_case == SIDELOCK__V1__ACQUIRE_RESPONSE__OUTCOME_BUSY
                         ? outcome_of_busy(answer->busy)
                         : outcome_of_done(answer->done));
    }
}

/* For a lease that was resumed, or that took over from another. */
static void hear_of_held(struct session *session, struct lease *lease, const struct frame *frame,
                         const Sidelock__V1__AcquireResponse *answer, nanos now)
{
    bool is_grant = answer && answer->outcome_case == SIDELOCK__V1__ACQUIRE_RESPONSE__OUTCOME_LEASE;
    if (is_grant && answer->lease->token == lease->token) {
        confirm(session, lease, answer->lease, now);
        if (lease->is_shared && !lease->terms->shared) {
            request_queue(session, &lease->requests[REQUEST_DOWNGRADE]);
        }
    } else if (is_grant || frame->response.code == RPC_ABORTED) {
        nanos grace = lease->validity.ends_at - lease->validity.held_until;
        lease_lose(session, lease, SIDELOCK_LOSS_GONE, frame->response.message,
                   clock_after(now, grace), now);
    } else {
        lease->ask_at = now + REST;
    }
}

static void hear_release(struct session *session, struct lease *lease, const struct frame *frame,
                         const Sidelock__V1__ReleaseResponse *answer)
{
    struct outcome outcome = {0};
    if (!answer) {
        outcome = outcome_of_refusal(&frame->response);
    } else if (answer->result != SIDELOCK__V1__RELEASE_RESULT__RELEASE_RESULT_CANCELLED) {
        /* CANCELLED means that it caught up with its resume, and Redis has yet to confirm it. */
        lease->may_repeat = false;
        if (answer->result != SIDELOCK__V1__RELEASE_RESULT__RELEASE_RESULT_RELEASED) {
            outcome = outcome_of(SIDELOCK_LOST, "the lease was lost just before its release");
        }
    }
    request_finish(session, &lease->requests[REQUEST_RELEASE], outcome);
}

static void hear_downgrade(struct session *session, struct lease *lease, const struct frame *frame,
                           nanos now)
{
    int32_t code = frame->response.code;
    request_finish(session, &lease->requests[REQUEST_DOWNGRADE],
                   code == RPC_OK ? (struct outcome){0} : outcome_of_refusal(&frame->response));
    if (code == RPC_INVALID_ARGUMENT) {
        lease->is_shared = lease->terms->shared;
    } else if (code == RPC_FAILED_PRECONDITION) {
        /* Heartbeats must not extend a lease that the sidecar does not have. */
        lease_lose(session, lease, SIDELOCK_LOSS_GONE, frame->response.message, now, now);
    }
}

static bool hear_answer(struct session *session, const struct frame *frame, nanos now)
{
    static const ProtobufCMessageDescriptor *const types[REQUEST_KINDS] = {
        &sidelock__v1__acquire_response__descriptor, &sidelock__v1__release_response__descriptor,
        &sidelock__v1__downgrade_response__descriptor};
    struct place *stream = index_find(&session->streams, frame->stream);
    if (!stream) {
        return true;
    }
    struct request *request = CONTAINER_OF(stream, struct request, stream);
    struct lease *lease = request_lease(request);
    const void *answer = NULL;
    if (frame->response.code == RPC_OK) {
        answer = frame_unpack(&session->arena, types[request->kind], frame);
        if (!answer || (request->kind == REQUEST_ACQUIRE &&
                        !((const Sidelock__V1__AcquireResponse *)answer)->outcome_case)) {
            return false;
        }
    }
    request_drop(session, request);
    if (request->kind != REQUEST_ACQUIRE && frame->response.code == RPC_NOT_FOUND) {
        request_give_up(session, request, SESSION_ENDED);
    } else if (request->kind == REQUEST_RELEASE) {
        hear_release(session, lease, frame, answer);
    } else if (request->kind == REQUEST_DOWNGRADE) {
        hear_downgrade(session, lease, frame, now);
    } else if (lease->state == LEASE_WAITING) {
        hear_of_wait(session, lease, frame, answer, now);
    } else if (lease->state == LEASE_HELD) {
        hear_of_held(session, lease, frame, answer, now);
    }
    lease_changed(session, lease);
    return true;
}

static bool hear_opening(struct session *session, const Sidelock__V1__Session *opened)
{
    struct text id = wire_to_text(opened->session_id);
    if (session->link != LINK_OPENING || id.size > sizeof session->id_bytes) {
        return false;
    }
    session->id = (ProtobufCBinaryData){id.size, memcpy(session->id_bytes, id.data, id.size)};
    session->api_level = opened->api_level;
    session->clock = (struct sidecar_clock){0};
    sidecar_clock_measure(&session->clock, session->opened_at, opened->asked_at_boottime_nanos);
    link_open(session);
    return true;
}

static void hear_heartbeat(struct session *session, struct validity validity)
{
    /* Only the latest is kept, so the leases take a better one before it goes. That is rare. */
    if (validity.held_until < session->heartbeat.held_until) {
        LIST_EACH (link, &session->leases[LEASE_HELD]) {
            lease_validity(session, lease_of(link));
        }
    }
    session->heartbeat = validity;
    session->heartbeats++;
}

static void hear_loss(struct session *session, const Sidelock__V1__Loss *loss, nanos now)
{
    /* The two enums have the same numbers. A reason from a later version is a loss all the same. */
    sidelock_loss reason = (sidelock_loss)loss->reason;
    if (reason < SIDELOCK_LOSS_UNCONFIRMED || reason > SIDELOCK_LOSS_REVOKED) {
        reason = SIDELOCK_LOSS_GONE;
    }
    nanos ends_at = sidecar_clock_read(&session->clock, loss->ends_at_boottime_nanos,
                                       wire_to_duration(loss->grace, NEVER), now);
    struct lease *lease = lease_by_wire_id(session, loss->lease_id);
    if (lease) {
        lease_lose(session, lease, reason, wire_to_text(loss->message), ends_at, now);
        lease_changed(session, lease);
    }
}

static void hear_offer(struct session *session, const Sidelock__V1__Successor *offer, nanos now)
{
    struct lease *lease = lease_by_wire_id(session, offer->after_lease_id);
    nanos until = sidecar_clock_read(&session->clock, offer->until_boottime_nanos, NEVER, now);
    if (lease && lease->state != LEASE_RELEASING) {
        lease->successor = (struct successor){offer->lease_id, offer->token, until};
    }
}

static bool hear_event(struct session *session, const struct frame *frame, nanos now)
{
    const Sidelock__V1__OpenSessionResponse *event =
        frame_unpack(&session->arena, &sidelock__v1__open_session_response__descriptor, frame);
    switch (event ? event->event_case : SIDELOCK__V1__OPEN_SESSION_RESPONSE__EVENT__NOT_SET) {
    case SIDELOCK__V1__OPEN_SESSION_RESPONSE__EVENT_OPENED:
        return hear_opening(session, event->opened);
    case SIDELOCK__V1__OPEN_SESSION_RESPONSE__EVENT_HEARTBEAT:
        hear_heartbeat(session, validity_from_wire(&session->clock, event->heartbeat->validity,
                                                   VALIDITY_NONE, now));
        break;
    case SIDELOCK__V1__OPEN_SESSION_RESPONSE__EVENT_LOST:
        hear_loss(session, event->lost, now);
        break;
    case SIDELOCK__V1__OPEN_SESSION_RESPONSE__EVENT_SUCCESSOR:
        hear_offer(session, event->successor, now);
        break;
    default:
        break;
    }
    return event != NULL;
}

void session_hear(struct session *session, nanos now)
{
    while (!link_is_down(session)) {
        struct frame frame = frame_peek(&session->in);
        bool is_event = frame.stream == SESSION_STREAM;
        if (frame.kind == FRAME_INCOMPLETE) {
            return;
        }
        if (frame.kind == FRAME_RESPONSE && is_event) {
            /* The sidecar has let go of the session, so hanging up frees nothing. */
            struct text cause = frame.response.message;
            link_end(session, cause.size > 0 ? cause : text_of(SIDECAR_GONE), now);
        } else if (frame.kind == FRAME_MALFORMED ||
                   (frame.kind == FRAME_RESPONSE && !hear_answer(session, &frame, now)) ||
                   (frame.kind == FRAME_MESSAGE && is_event && !hear_event(session, &frame, now))) {
            link_distrust(session, now);
        } else {
            buffer_consume(&session->in, frame.size);
        }
    }
    buffer_free(&session->in);
}
