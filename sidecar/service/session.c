#include "sidecar/service/session.h"

#include "sidecar/process/later.h"
#include "sidecar/process/must.h"
#include "sidecar/service/deadlocks.h"
#include "sidecar/service/handlers.h"
#include "sidecar/service/messages.h"

static void close_session(struct session *session, bool hung_up)
{
    struct service *service = session->service;
    struct core_session *core = session->core;
    session->core = NULL;
    core_session_close(core, hung_up, clock_now());
    if (session->kind->closed) {
        session->kind->closed(session);
    }
    later_cancel(service->loop, &session->closer);
    MUST(service->sessions);
    HASH_DELETE(hh, service->sessions, session);
    free(session);
}

void session_close_all(struct service *service)
{
    struct session *session;
    struct session *next;
    HASH_ITER (hh, service->sessions, session, next) {
        close_session(session, false);
    }
}

static void stream_ended(void *argument, enum rpc_end end)
{
    struct session *session = argument;
    session->stream = NULL;
    close_session(session, end == RPC_END_HUNG_UP);
}

static void close_retired(struct ev_loop *loop, ev_idle *closer, int events)
{
    (void)loop;
    (void)events;
    close_session(closer->data, false);
}

void session_retire(struct session *session)
{
    session->retired = true;
    if (session->calls == 0) {
        later_schedule(session->service->loop, &session->closer);
    }
}

void session_call_answered(struct session *session)
{
    session->calls--;
    if (session->retired) {
        session_retire(session);
    }
}

static void make_id(char id[SESSION_ID_SIZE])
{
    unsigned char bytes[SESSION_ID_SIZE];
    arc4random_buf(bytes, sizeof bytes);
    for (size_t i = 0; i < SESSION_ID_SIZE; i++) {
        id[i] = "0123456789abcdef"[bytes[i] & 15];
    }
}

struct session *session_open(struct service *service, const struct session_kind *kind,
                             struct rpc_call *stream, ProtobufCBinaryData client)
{
    if (rpc_call_deadline(stream) != NEVER) {
        rpc_finish(stream, RPC_INVALID_ARGUMENT,
                   "this call has a deadline, which would free its locks in mid-work; remove it, "
                   "and bound the wait with `wait` or the work with `max_hold`");
        return NULL;
    }
    if (client.len > LABEL_SIZE_MAX || text_valid_utf8(wire_to_text(client)) < client.len) {
        rpc_finish(stream, RPC_INVALID_ARGUMENT,
                   "the client label is too long or not text; give up to 256 bytes of UTF-8");
        return NULL;
    }
    struct session *session = must_allocate(calloc(1, kind->size));
    session->core = core_session_open(service->core, wire_to_text(client), session);
    if (!session->core) {
        free(session);
        rpc_finish(stream, RPC_RESOURCE_EXHAUSTED,
                   "the sidecar has reached its limit of 131072 sessions; take many locks in one "
                   "session");
        return NULL;
    }
    session->kind = kind;
    session->service = service;
    session->stream = stream;
    later_init(&session->closer, close_retired, session);
    make_id(session->id);
    HASH_ADD(hh, service->sessions, id, SESSION_ID_SIZE, session);
    rpc_call_on_end(stream, stream_ended, session);
    return session;
}

struct session *session_find(struct service *service, ProtobufCBinaryData id, struct rpc_call *call)
{
    struct session *session = NULL;
    if (id.len == SESSION_ID_SIZE) {
        HASH_FIND(hh, service->sessions, id.data, SESSION_ID_SIZE, session);
    }
    if (!session) {
        rpc_finish(call, RPC_NOT_FOUND,
                   "no such session: its stream has ended, or the sidecar has restarted; open a "
                   "new one");
    }
    return session;
}

void session_send(struct session *session, const ProtobufCMessage *message)
{
    if (session->stream) {
        rpc_send(session->stream, message);
    }
}

void session_note_holding(struct session *session)
{
    if (session->stream && session->core) {
        rpc_call_set_holding(session->stream, core_session_holds(session->core));
    }
}

void session_finish(struct session *session, enum rpc_code code, const char *message)
{
    if (session->stream) {
        rpc_finish(session->stream, code, message);
        session->stream = NULL;
    }
}

/* --- The core's events --- */

static void heartbeat(void *owner, struct core_validity validity)
{
    struct session *session = owner;
    struct validity_message room;
    Sidelock__V1__Heartbeat message = SIDELOCK__V1__HEARTBEAT__INIT;
    message.validity = message_validity(&room, validity, clock_now());
    message.number = ++session->heartbeats;
    session->kind->heartbeat(session, &message);
}

static void lost(void *owner, uint64_t lease_id, enum core_loss loss, nanos ends_at)
{
    struct session *session = owner;
    struct loss_message room;
    session->kind->lost(session, message_loss(&room, lease_id, loss, ends_at));
}

static void lease_ended(void *owner, uint64_t lease_id, bool released)
{
    (void)lease_id;
    struct session *session = owner;
    session_note_holding(session);
    if (session->kind->lease_ended) {
        session->kind->lease_ended(session, released);
    }
}

static void offered(void *owner, const struct core_offer *offer)
{
    Sidelock__V1__Successor room;
    Sidelock__V1__OpenSessionResponse response = SIDELOCK__V1__OPEN_SESSION_RESPONSE__INIT;
    response.event_case = SIDELOCK__V1__OPEN_SESSION_RESPONSE__EVENT_SUCCESSOR;
    response.successor = message_offer(&room, offer);
    session_send(owner, &response.base);
}

static void recorded(void *owner, const struct core_record *record, nanos now)
{
    const struct session *session = owner;
    service_record(session->service, record, now);
}

const struct core_events session_events = {heartbeat, lost,          lease_ended,
                                           offered,   deadlocks_log, recorded};

/* --- OpenSession --- */

static void send_heartbeat(struct session *session, Sidelock__V1__Heartbeat *message)
{
    Sidelock__V1__OpenSessionResponse response = SIDELOCK__V1__OPEN_SESSION_RESPONSE__INIT;
    response.event_case = SIDELOCK__V1__OPEN_SESSION_RESPONSE__EVENT_HEARTBEAT;
    response.heartbeat = message;
    session_send(session, &response.base);
}

static void send_loss(struct session *session, Sidelock__V1__Loss *message)
{
    Sidelock__V1__OpenSessionResponse response = SIDELOCK__V1__OPEN_SESSION_RESPONSE__INIT;
    response.event_case = SIDELOCK__V1__OPEN_SESSION_RESPONSE__EVENT_LOST;
    response.lost = message;
    session_send(session, &response.base);
}

const struct session_kind session_kind_plain = {
    .size = sizeof(struct session), .heartbeat = send_heartbeat, .lost = send_loss};

void handle_open_session(void *context, struct rpc_call *call, const ProtobufCMessage *request)
{
    struct service *service = context;
    const Sidelock__V1__OpenSessionRequest *message =
        (const Sidelock__V1__OpenSessionRequest *)request;
    struct session *session = session_open(service, &session_kind_plain, call, message->client);
    if (!session) {
        return;
    }
    if (message->takes_successors) {
        core_session_take_successors(session->core);
    }
    Google__Protobuf__Duration ttl;
    Sidelock__V1__Session opened = SIDELOCK__V1__SESSION__INIT;
    opened.session_id = wire_from_text((struct text){session->id, SESSION_ID_SIZE});
    opened.asked_at_boottime_nanos = clock_now();
    opened.api_level = WIRE_API_LEVEL;
    opened.ttl = wire_from_duration(&ttl, service->config->ttl);
    Sidelock__V1__OpenSessionResponse response = SIDELOCK__V1__OPEN_SESSION_RESPONSE__INIT;
    response.event_case = SIDELOCK__V1__OPEN_SESSION_RESPONSE__EVENT_OPENED;
    response.opened = &opened;
    rpc_send(call, &response.base);
}
