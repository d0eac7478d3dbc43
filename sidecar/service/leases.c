/* Acquire, Release and Downgrade. */
#include "sidecar/process/must.h"
#include "sidecar/service/handlers.h"
#include "sidecar/service/messages.h"
#include "sidecar/service/session.h"

/* How long before a call's deadline its answer is due, at most: the time to travel and be read. */
#define DEADLINE_MARGIN (100 * MILLISECOND)

struct pending;
typedef void reply_fn(const struct pending *pending, const struct core_answer *answer);

/* A call that the core has yet to answer. Its session lives at least as long. */
struct pending {
    struct core_call core;
    struct session *session;
    struct rpc_call *rpc; /* NULL once the client has gone */
    reply_fn *reply;
    uint64_t waiting_lease; /* of an Acquire, or 0 */
    nanos asked_at;
};

static void answered(struct core_call *call, const struct core_answer *answer)
{
    struct pending *pending = CONTAINER_OF(call, struct pending, core);
    if (pending->rpc && !pending->session->core) {
        rpc_finish(pending->rpc, RPC_NOT_FOUND, "the session has ended; open a new one");
    } else if (pending->rpc) {
        pending->reply(pending, answer);
    }
    session_note_holding(pending->session);
    session_call_answered(pending->session);
    free(pending);
}

static void caller_left(void *argument, enum rpc_end end)
{
    (void)end;
    struct pending *pending = argument;
    pending->rpc = NULL;
    if (pending->waiting_lease) {
        core_withdraw(pending->session->core, pending->waiting_lease, clock_now());
    }
}

static struct core_call *pending_new(struct session *session, struct rpc_call *rpc, reply_fn *reply,
                                     uint64_t waiting_lease)
{
    struct pending *pending = must_allocate(malloc(sizeof *pending));
    *pending = (struct pending){{answered}, session, rpc, reply, waiting_lease, clock_now()};
    session->calls++;
    rpc_call_on_end(rpc, caller_left, pending);
    return &pending->core;
}

static void reply_done(struct rpc_call *rpc, const struct core_answer *answer)
{
    struct arena arena;
    arena_init(&arena, SIZE_MAX);
    Sidelock__V1__AcquireResponse response = SIDELOCK__V1__ACQUIRE_RESPONSE__INIT;
    response.outcome_case = SIDELOCK__V1__ACQUIRE_RESPONSE__OUTCOME_DONE;
    response.done = message_done(&arena, answer);
    rpc_reply(rpc, &response.base);
    arena_reset(&arena);
}

static void reply_acquire(const struct pending *pending, const struct core_answer *answer)
{
    struct rpc_call *rpc = pending->rpc;
    Sidelock__V1__AcquireResponse response = SIDELOCK__V1__ACQUIRE_RESPONSE__INIT;
    struct lease_message lease;
    struct busy_message busy;
    if (answer->result == CORE_OK) {
        response.outcome_case = SIDELOCK__V1__ACQUIRE_RESPONSE__OUTCOME_LEASE;
        response.lease =
            message_lease(&lease, answer, pending->session->heartbeats, pending->asked_at);
    } else if (answer->result == CORE_BUSY) {
        response.outcome_case = SIDELOCK__V1__ACQUIRE_RESPONSE__OUTCOME_BUSY;
        response.busy = message_busy(&busy, answer);
    } else if (answer->result == CORE_DONE) {
        reply_done(rpc, answer);
        return;
    } else {
        rpc_finish(rpc, message_code(answer->result), answer->message);
        return;
    }
    rpc_reply(rpc, &response.base);
}

enum rpc_purpose purpose_of_acquire(const ProtobufCMessage *request)
{
    return ((const Sidelock__V1__AcquireRequest *)request)->resume ? RPC_RESUME : RPC_NEW_WORK;
}

void handle_acquire(void *context, struct rpc_call *call, const ProtobufCMessage *request)
{
    const Sidelock__V1__AcquireRequest *message = (const Sidelock__V1__AcquireRequest *)request;
    struct session *session = session_find(context, message->session_id, call);
    if (!session) {
        return;
    }
    struct text names[NAMES_PER_LEASE_MAX];
    struct core_request wanted;
    const char *fault = session->kind == &session_kind_plain
                            ? message_read_request(context, message, &wanted, names)
                            : "the session of a Hold call has one lease; use OpenSession for more";
    if (fault) {
        rpc_finish(call, RPC_INVALID_ARGUMENT, fault);
        return;
    }
    nanos now = clock_now();
    nanos deadline = rpc_call_deadline(call);
    if (deadline <= now) {
        /* Nobody would hear of a grant, and the session would keep it for good. */
        rpc_finish(call, RPC_DEADLINE_EXCEEDED, "the call's deadline had passed when it arrived");
        return;
    }
    if (deadline != NEVER) {
        wanted.answer_by = deadline - clock_min(DEADLINE_MARGIN, (deadline - now) / 4);
    }
    core_acquire(session->core, &wanted,
                 pending_new(session, call, reply_acquire, message->lease_id), now);
}

static void reply_release(const struct pending *pending, const struct core_answer *answer)
{
    struct rpc_call *rpc = pending->rpc;
    static const Sidelock__V1__ReleaseResult results[CORE_RESULTS] = {
        [CORE_OK] = SIDELOCK__V1__RELEASE_RESULT__RELEASE_RESULT_RELEASED,
        [CORE_LOST] = SIDELOCK__V1__RELEASE_RESULT__RELEASE_RESULT_LOST,
        [CORE_NOT_HELD] = SIDELOCK__V1__RELEASE_RESULT__RELEASE_RESULT_NOT_HELD,
        [CORE_CANCELLED] = SIDELOCK__V1__RELEASE_RESULT__RELEASE_RESULT_CANCELLED,
    };
    Sidelock__V1__ReleaseResponse response = SIDELOCK__V1__RELEASE_RESPONSE__INIT;
    response.result = results[answer->result];
    response.hold_count = answer->hold_count;
    if (response.result == SIDELOCK__V1__RELEASE_RESULT__RELEASE_RESULT_UNSPECIFIED) {
        rpc_finish(rpc, message_code(answer->result), answer->message);
    } else {
        rpc_reply(rpc, &response.base);
    }
}

void handle_release(void *context, struct rpc_call *call, const ProtobufCMessage *request)
{
    const Sidelock__V1__ReleaseRequest *message = (const Sidelock__V1__ReleaseRequest *)request;
    struct session *session = session_find(context, message->session_id, call);
    if (!session) {
        return;
    }
    /* A release is never refused, but one of an unknown lease leaves a note behind. */
    if (!service_has_memory(context, 0)) {
        core_spare_refusals(session->service->core);
    }
    if (message->never_received) {
        core_disown(session->core, message->lease_id);
    }
    nanos now = clock_now();
    if (message->succeeded) {
        core_note_success(session->core, message->lease_id, now);
    }
    struct core_successor successor = {0};
    if (message->successor) {
        successor = (struct core_successor){message->successor->lease_id, message->successor->token,
                                            wire_to_text(message->successor->owner)};
    }
    bool has_successor = message->successor && session->kind == &session_kind_plain;
    core_release_to(session->core, message->lease_id, has_successor ? &successor : NULL,
                    pending_new(session, call, reply_release, 0), now);
}

static void reply_downgrade(const struct pending *pending, const struct core_answer *answer)
{
    struct rpc_call *rpc = pending->rpc;
    Sidelock__V1__DowngradeResponse response = SIDELOCK__V1__DOWNGRADE_RESPONSE__INIT;
    if (answer->result == CORE_OK) {
        rpc_reply(rpc, &response.base);
    } else {
        rpc_finish(rpc, message_code(answer->result), answer->message);
    }
}

void handle_downgrade(void *context, struct rpc_call *call, const ProtobufCMessage *request)
{
    const Sidelock__V1__DowngradeRequest *message = (const Sidelock__V1__DowngradeRequest *)request;
    struct session *session = session_find(context, message->session_id, call);
    if (session) {
        core_downgrade(session->core, message->lease_id,
                       pending_new(session, call, reply_downgrade, 0), clock_now());
    }
}
