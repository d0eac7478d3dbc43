#include "tests/unit/rpc/rig.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "sidecar/process/log.h"
#include "sidecar/process/must.h"
#include "sidecar/rpc/connection.h"
#include "sidecar/rpc/health.h"

static Sidelock__V1__InspectRequest filler(size_t size)
{
    static uint8_t zeroes[RIG_LARGE_SIZE];
    Sidelock__V1__InspectRequest message = SIDELOCK__V1__INSPECT_REQUEST__INIT;
    message.name = (ProtobufCBinaryData){size, zeroes};
    return message;
}

static void echo(void *context, struct rpc_call *call, const ProtobufCMessage *request)
{
    ((struct rig *)context)->handled++;
    rpc_reply(call, request);
}

static void fail(void *context, struct rpc_call *call, const ProtobufCMessage *request)
{
    ((struct rig *)context)->handled++;
    struct text name = wire_to_text(((const Sidelock__V1__InspectRequest *)request)->name);
    char *message = must_allocate(strndup(name.data, name.size));
    rpc_finish(call, RPC_ABORTED, message);
    free(message);
}

static void large(void *context, struct rpc_call *call, const ProtobufCMessage *request)
{
    (void)request;
    Sidelock__V1__InspectRequest response = filler(RIG_LARGE_SIZE);
    echo(context, call, &response.base);
}

static void on_end(void *argument, enum rpc_end end)
{
    struct staying *staying = argument;
    struct rig *rig = staying->rig;
    rig->dropped += end == RPC_END_DROPPED;
    rig->hung_up += end == RPC_END_HUNG_UP;
    rig->hung_up_without_deadline += end == RPC_END_HUNG_UP && !staying->has_deadline;
    rig->handled_at_last_end = rig->handled;
    list_remove(&staying->link);
    free(staying);
}

static void stay(void *context, struct rpc_call *call, const ProtobufCMessage *request)
{
    (void)request;
    struct rig *rig = context;
    struct staying *staying = must_allocate(malloc(sizeof *staying));
    *staying = (struct staying){
        .rig = rig, .call = call, .has_deadline = rpc_call_deadline(call) != NEVER};
    rig->handled++;
    list_append(&rig->staying, &staying->link);
    rpc_call_on_end(call, on_end, staying);
}

static size_t nothing_resident(void)
{
    return 0;
}

static void give_nothing_back(void)
{
}

struct rig *rig_new(void)
{
    static const struct rpc_method methods[] = {
        {"Echo", &sidelock__v1__inspect_request__descriptor, RPC_UNARY, echo, rpc_is_new_work},
        {"Fail", &sidelock__v1__inspect_request__descriptor, RPC_UNARY, fail, rpc_is_new_work},
        {"Large", &sidelock__v1__inspect_request__descriptor, RPC_UNARY, large, rpc_is_new_work},
        {"Stay", &sidelock__v1__inspect_request__descriptor, RPC_SERVER_STREAM, stay,
         rpc_is_new_work},
    };
    log_configure(LOG_LEVEL_ERROR, LOG_FORMAT_TEXT);
    struct rig *rig = must_allocate(calloc(1, sizeof *rig));
    rig->loop = must_allocate(ev_loop_new(0));
    rig->reflection = reflection_new();
    rig->services[0] = (struct rpc_service){RIG_SERVICE, methods, 4, rig};
    rig->services[1] = health_service(&rig->services[0]);
    rig->services[2] = reflection_service(rig->reflection, "reflection");
    list_init(&rig->staying);
    static const struct memory_gauge gauge = {nothing_resident, give_nothing_back};
    budget_init(&rig->budget, 4096 * MEBIBYTE, &gauge);
    MUST(pool_init(&rig->pool, rig->loop, rig->services, 3, &rig->budget));
    return rig;
}

void rig_stop(struct rig *rig)
{
    if (ev_is_active(&rig->pool.hang_ups)) {
        pool_close(&rig->pool);
    }
    MUST(list_empty(&rig->staying));
    MUST(rig->pool.calls == 0 && rig->pool.buffered == 0 && rig->budget.promised == 0);
    MUST(rig->pool.admitted_count == 0 && rig->pool.surplus_count == 0);
    MUST(!ev_run(rig->loop, EVRUN_NOWAIT) && "no watcher is left");
}

void rig_free(struct rig *rig)
{
    rig_stop(rig);
    reflection_free(rig->reflection);
    ev_loop_destroy(rig->loop);
    free(rig);
}

void rig_turn(struct rig *rig)
{
    ev_run(rig->loop, EVRUN_NOWAIT);
}

void rig_send(struct staying *staying, size_t size)
{
    Sidelock__V1__InspectRequest message = filler(size);
    rpc_send(staying->call, &message.base);
}

void rig_finish(struct staying *staying, enum rpc_code code)
{
    rpc_finish(staying->call, code, "");
    list_remove(&staying->link);
    free(staying);
}

struct peer peer_connect(struct rig *rig)
{
    int ends[2];
    MUST(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    pool_add(&rig->pool, ends[0], SOCKET_UNIX);
    return (struct peer){.rig = rig, .fd = ends[1]};
}

bool peer_write(struct peer *peer)
{
    struct buffer *sending = &peer->sending;
    ssize_t size = buffer_size(sending) == 0
                       ? 0
                       : send(peer->fd, buffer_data(sending), buffer_size(sending), MSG_NOSIGNAL);
    buffer_consume(sending, size > 0 ? (size_t)size : 0);
    return size > 0;
}

bool peer_read(struct peer *peer)
{
    enum {
        PIECE = 64 * 1024
    };
    ssize_t size = read(peer->fd, must_allocate(buffer_reserve(&peer->received, PIECE)), PIECE);
    buffer_commit(&peer->received, size > 0 ? (size_t)size : 0);
    peer->ended |= size == 0 || (size < 0 && errno == ECONNRESET);
    return size > 0;
}

static bool has_work(struct rig *rig)
{
    LIST_EACH (link, &rig->pool.admitted) {
        if (ev_is_active(&CONTAINER_OF(link, struct connection, link)->next_turn)) {
            return true;
        }
    }
    return false;
}

void peer_pump(struct peer *peer, bool reading)
{
    /* A full socket takes four reads to empty, and its end two more turns to be noticed. */
    for (int quiet_turns = 0; quiet_turns < 8; quiet_turns++) {
        bool busy = peer_write(peer);
        rig_turn(peer->rig);
        if ((reading && peer_read(peer)) || busy || has_work(peer->rig)) {
            quiet_turns = 0;
        }
    }
}

void peer_close(struct peer *peer)
{
    close(peer->fd);
    peer->fd = -1;
    buffer_free(&peer->sending);
    buffer_free(&peer->received);
}
