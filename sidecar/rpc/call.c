#include "sidecar/rpc/call.h"

#include "sidecar/process/must.h"
#include "sidecar/rpc/admission.h"

enum {
    QUOTED_NAME_SIZE = 100,
};

static bool find_route(const struct pool *pool, struct text service_name, struct text method_name,
                       struct route *route)
{
    for (size_t i = 0; i < pool->service_count; i++) {
        const struct rpc_service *service = &pool->services[i];
        if (!text_equal(service_name, text_of(service->name))) {
            continue;
        }
        for (size_t j = 0; j < service->method_count; j++) {
            if (text_equal(method_name, text_of(service->methods[j].name))) {
                *route = (struct route){&service->methods[j], service->context};
                return true;
            }
        }
    }
    return false;
}

bool call_admit(struct connection *connection, struct text service, struct text method,
                struct route *route, struct refusal *refusal)
{
    if (!find_route(connection->pool, service, method, route)) {
        char quoted[2][QUOTED_NAME_SIZE];
        refusal->code = RPC_UNIMPLEMENTED;
        snprintf(refusal->message, sizeof refusal->message,
                 "unknown method %s/%s; check its spelling and letter case, and that sidelockd is "
                 "as new as the client",
                 text_escape(service, quoted[0], sizeof quoted[0]),
                 text_escape(method, quoted[1], sizeof quoted[1]));
        return false;
    }
    const char *reason = pool_admit_call(connection);
    if (reason) {
        refusal->code = RPC_RESOURCE_EXHAUSTED;
        snprintf(refusal->message, sizeof refusal->message, "%s", reason);
    }
    return !reason;
}

static void await_deadline(struct rpc_call *call, nanos remaining)
{
    ev_timer_set(&call->expiry, clock_seconds(remaining), 0);
    ev_timer_start(call->connection->pool->loop, &call->expiry);
}

static void on_expiry(struct ev_loop *loop, ev_timer *expiry, int events)
{
    (void)loop;
    (void)events;
    struct rpc_call *call = CONTAINER_OF(expiry, struct rpc_call, expiry);
    nanos remaining = call->deadline - clock_now();
    if (remaining > 0) { /* libev counts from the start of the turn */
        await_deadline(call, remaining);
    } else {
        call_abort(call, RPC_END_HUNG_UP, RPC_DEADLINE_EXCEEDED, "the call's deadline has passed");
    }
}

void call_begin(struct rpc_call *call, struct connection *connection, struct route route,
                nanos timeout)
{
    *call = (struct rpc_call){.connection = connection, .route = route, .deadline = NEVER};
    list_append(&connection->calls, &call->link);
    list_init(&call->expendable);
    if (timeout != NEVER) {
        timeout = clock_max(timeout, 0);
        call->deadline = clock_min(clock_after(clock_now(), timeout), NEVER - 1);
        ev_init(&call->expiry, on_expiry);
        /* After a stall, an answer that has already arrived from Redis goes first. */
        ev_set_priority(&call->expiry, EV_MINPRI);
        await_deadline(call, timeout);
    }
}

void call_deliver(struct rpc_call *call, struct text request)
{
    struct arena *arena = &call->connection->pool->arena;
    const struct rpc_method *method = call->route.method;
    const ProtobufCMessage *message = protobuf_c_message_unpack(
        method->request, &arena->allocator, request.size, (const uint8_t *)request.data);
    const char *refusal = NULL;
    if (message && call->standing == CALL_UNREAD) {
        refusal = admission_begin(call, method->purpose(message), request.size);
    }
    if (refusal) {
        call_abort(call, RPC_END_DROPPED, RPC_RESOURCE_EXHAUSTED, refusal);
    } else if (message) {
        method->handle(call->route.context, call, message);
    } else {
        char reason[200];
        snprintf(reason, sizeof reason,
                 "the request is not a valid %s, or has too many fields; generate the client from "
                 "this sidecar's .proto",
                 method->request->name);
        call_abort(call, RPC_END_DROPPED, RPC_INTERNAL, reason);
    }
    arena_reset(arena);
}

static void finish(struct rpc_call *call, const ProtobufCMessage *response, enum rpc_code code,
                   struct text message)
{
    struct connection *connection = call->connection;
    MUST(!call_has_ended(call));
    list_remove(&call->link);
    admission_end(call);
    if (call->deadline != NEVER) {
        ev_timer_stop(connection->pool->loop, &call->expiry);
    }
    connection->protocol->finish(call, response, code, message);
    connection_queued(connection);
}

void call_abort(struct rpc_call *call, enum rpc_end end, enum rpc_code code, const char *message)
{
    rpc_end_fn *ended = call->ended;
    void *argument = call->argument;
    rpc_finish(call, code, message);
    if (ended) {
        ended(argument, end);
    }
}

void rpc_call_on_end(struct rpc_call *call, rpc_end_fn *ended, void *argument)
{
    call->ended = ended;
    call->argument = argument;
}

nanos rpc_call_deadline(const struct rpc_call *call)
{
    return call->deadline;
}

void rpc_reply(struct rpc_call *call, const ProtobufCMessage *response)
{
    finish(call, response, RPC_OK, text_of(""));
}

void rpc_send(struct rpc_call *call, const ProtobufCMessage *response)
{
    struct connection *connection = call->connection;
    if (connection_is_open(connection)) {
        connection->protocol->send(call, response);
        connection_queued(connection);
    }
}

void rpc_finish(struct rpc_call *call, enum rpc_code code, const char *message)
{
    char repaired[RPC_MESSAGE_SIZE_MAX + 1];
    snprintf(repaired, sizeof repaired, "%s", message);
    size_t size = strlen(repaired);
    text_repair_utf8(repaired, size);
    finish(call, NULL, code, (struct text){repaired, size});
}
