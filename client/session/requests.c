#include "client/session/requests.h"

#include "client/session/lease.h"

/* Beyond this, requests stay with their leases, where they cost no more memory. */
enum {
    OUTPUT_WINDOW = 64 * 1024
};

static bool write_message(struct session *session, struct request *request, const char *method,
                          const ProtobufCMessage *message)
{
    /* Stream ids wrap around, and a wait may outlast that. */
    do {
        session->last_stream += 2;
    } while (session->last_stream == SESSION_STREAM ||
             index_find(&session->streams, session->last_stream));
    if (!ttrpc_write_request(&session->out, session->last_stream, 0, WIRE_SERVICE, method,
                             message)) {
        return false;
    }
    list_remove(&request->due);
    index_set(&session->streams, &request->stream, session->last_stream);
    return true;
}

static Google__Protobuf__Duration *unless_zero(Google__Protobuf__Duration *field, nanos duration)
{
    return duration ? wire_from_duration(field, duration) : NULL;
}

static bool write_acquire(struct session *session, struct lease *lease, nanos now)
{
    struct terms *terms = lease->terms;
    Google__Protobuf__Duration durations[5];
    Sidelock__V1__Resume resume = SIDELOCK__V1__RESUME__INIT;
    Sidelock__V1__AcquireRequest message = SIDELOCK__V1__ACQUIRE_REQUEST__INIT;
    if (lease->state != LEASE_WAITING) {
        resume.token = lease->token;
        resume.receipt = lease->receipt;
        resume.held_until_boottime_nanos = lease->validity.as_sent;
        message.resume = &resume;
    } else if (lease->wait_ends_at != NEVER) {
        message.wait = wire_from_duration(&durations[0], lease->wait_ends_at - now);
    }
    /* The id of an earlier attempt has been released. */
    bool is_new_attempt = lease->state == LEASE_WAITING && lease->asked_at != 0;
    message.lease_id = lease->wire_id + (is_new_attempt ? WIRE_ID_STEP : 0);
    message.session_id = session->id;
    message.n_names = terms->name_count;
    message.names = terms->names;
    message.mode = lease->is_shared ? SIDELOCK__V1__MODE__MODE_SHARED : message.mode;
    message.permits = terms->permits;
    message.owner = terms->owner;
    message.value = terms->value;
    message.max_hold = unless_zero(&durations[1], terms->max_hold);
    message.min_hold = unless_zero(&durations[2], terms->min_hold);
    message.crash_delay = unless_zero(&durations[3], terms->crash_delay);
    message.once = unless_zero(&durations[4], terms->once);
    if (!write_message(session, &lease->requests[REQUEST_ACQUIRE], "Acquire", &message.base)) {
        return false;
    }
    lease->wire_id = message.lease_id;
    lease->standing = STANDING_ASKED;
    lease->asked_at = now;
    return true;
}

static bool is_at_work_unknown(const struct lease *lease)
{
    return (lease->state == LEASE_HELD || lease->state == LEASE_LOST) &&
           lease->standing == STANDING_UNKNOWN;
}

static bool write_release(struct session *session, struct lease *lease, nanos now)
{
    Sidelock__V1__Successor successor = SIDELOCK__V1__SUCCESSOR__INIT;
    Sidelock__V1__ReleaseRequest message = SIDELOCK__V1__RELEASE_REQUEST__INIT;
    message.session_id = session->id;
    message.lease_id = lease->wire_id;
    message.never_received = !lease->is_given;
    message.keep_closed = session->leaves_out && lease_has_twin(session, lease, is_at_work_unknown);
    message.succeeded = lease->is_done && lease->may_repeat;
    if (lease->state == LEASE_RELEASING && lease->successor.wire_id != 0) {
        const struct lease *next = lease_by_wire_id(session, lease->successor.wire_id);
        successor.lease_id = lease->successor.wire_id;
        successor.token = lease->successor.token;
        successor.owner = next ? next->terms->owner : successor.owner;
        message.successor = &successor;
    }
    if (!write_message(session, &lease->requests[REQUEST_RELEASE], "Release", &message.base)) {
        return false;
    }
    /* The sidecar may pass the very same grant on, and a repeat would free it under that client. */
    lease->may_repeat &= now > lease->hand_over_until;
    lease->standing = STANDING_UNKNOWN;
    return true;
}

static bool write_downgrade(struct session *session, struct lease *lease, nanos now)
{
    (void)now;
    Sidelock__V1__DowngradeRequest message = SIDELOCK__V1__DOWNGRADE_REQUEST__INIT;
    message.session_id = session->id;
    message.lease_id = lease->wire_id;
    return write_message(session, &lease->requests[REQUEST_DOWNGRADE], "Downgrade", &message.base);
}

static bool is_stopping_unknown(const struct lease *lease)
{
    return lease->state == LEASE_LOST && lease->standing == STANDING_UNKNOWN;
}

/* Returns whether the request must not be sent, and then it is no longer due. */
static bool hold_back(struct session *session, struct lease *lease, nanos now)
{
    if (lease->state == LEASE_WAITING) {
        bool needs_more = lease->terms->once != 0 || lease->terms->value.len > 0;
        if (!needs_more || session->api_level >= WIRE_API_LEVEL) {
            return false;
        }
        lease_let_go(session, lease,
                     outcome_of(SIDELOCK_INVALID, "this pod's sidecar is of version 0.1, which "
                                                  "knows neither value nor once; upgrade it"));
        return true;
    }
    /* A sidecar that did not know of the lost lease would let others in while it is stopping. */
    bool would_open = lease->state == LEASE_RELEASING || !lease_is_exclusive(lease);
    if (!would_open || session->counts[LEASE_LOST] == 0 ||
        !lease_has_twin(session, lease, is_stopping_unknown)) {
        return false;
    }
    request_drop(session, &lease->requests[REQUEST_ACQUIRE]);
    request_drop(session, &lease->requests[REQUEST_RELEASE]);
    lease->ask_at = now + REST;
    return true;
}

void requests_write(struct session *session, nanos now)
{
    static bool (*const writers[REQUEST_KINDS])(struct session *, struct lease *, nanos) = {
        write_acquire, write_release, write_downgrade};
    while (buffer_size(&session->out) < OUTPUT_WINDOW) {
        struct list *due = list_empty(&session->urgent) ? &session->waits : &session->urgent;
        if (list_empty(due)) {
            return;
        }
        struct request *request = CONTAINER_OF(due->next, struct request, due);
        struct lease *lease = request_lease(request);
        bool is_held_back = request->kind == REQUEST_ACQUIRE && hold_back(session, lease, now);
        if (!is_held_back && !writers[request->kind](session, lease, now)) {
            session->retry_at = now + REST;
            return;
        }
        lease_changed(session, lease);
    }
}
