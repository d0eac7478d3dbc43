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

static struct core_call *pending_new(struct session *session, struct rpc_call *rpc,
                                     reply_fn *replier, uint64_t waiting_lease)
{
    struct pending *pending = must_allocate(malloc(sizeof *pending));
    *pending = (struct pending){{answered}, session, rpc, replier, waiting_lease, clock_now()};
    session->calls++;
    rpc_call_on_end(rpc, caller_left, pending);
    return &pending->core;
}

/* With a NULL response, the call fails as the answer says. */
static void reply(const struct pending *pending, const ProtobufCMessage *response,
                  const struct core_answer *answer)
{
    if (response) {
        rpc_reply(pending->rpc, response);
    } else {
        rpc_finish(pending->rpc, message_code(answer->result), answer->message);
    }
}

static void reply_acquire(const struct pending *pending, const struct core_answer *answer)
{
    struct arena arena;
    arena_init(&arena, SIZE_MAX);
    reply(pending,
          message_acquired(&arena, answer, pending->session->heartbeats, pending->asked_at),
          answer);
    arena_reset(&arena);
}

enum rpc_purpose purpose_of_acquire(const ProtobufCMessage *request)
{
    const Sidelock__V1__AcquireRequest *message = (const Sidelock__V1__AcquireRequest *)request;
    if (!message->resume) {
        return RPC_NEW_WORK;
    }
    return message->owner.len > 0 ? RPC_RESUME_OF_OWNER : RPC_RESUME;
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
    const char *fault =
        session->kind == &session_kind_plain
            ? message_read_request(session->service->config, message, &wanted, names)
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
    Sidelock__V1__ReleaseResponse room;
    reply(pending, message_released(&room, answer), answer);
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
    if (message->keep_closed) {
        core_keep_closed(session->core, message->lease_id);
    }
    nanos now = clock_now();
    if (message->succeeded) {
        core_note_success(session->core, message->lease_id, now);
    }
    bool has_successor = message->successor && session->kind == &session_kind_plain;
    struct core_successor successor =
        has_successor ? message_read_successor(message->successor) : (struct core_successor){0};
    core_release_to(session->core, message->lease_id, has_successor ? &successor : NULL,
                    pending_new(session, call, reply_release, 0), now);
}

static void reply_downgrade(const struct pending *pending, const struct core_answer *answer)
{
    Sidelock__V1__DowngradeResponse response = SIDELOCK__V1__DOWNGRADE_RESPONSE__INIT;
    reply(pending, answer->result == CORE_OK ? &response.base : NULL, answer);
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
