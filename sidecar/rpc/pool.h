/* What the connections of a server share: the methods, scratch memory, and the limits that hold
 * for all of them together. */
#ifndef SIDELOCK_RPC_POOL_H
#define SIDELOCK_RPC_POOL_H

#include "common/arena.h"
#include "common/list.h"
#include "sidecar/rpc/rpc.h"
#include "sidecar/rpc/send_queue.h"

#define TOO_MANY_CONNECTIONS                                                                       \
    "the sidecar has too many connections (4,096, or what `ulimit -n` allows); share one in each " \
    "process, and close those that are unused"

struct connection;

enum socket_kind {
    SOCKET_UNIX,
    SOCKET_TCP,
};

struct pool {
    struct ev_loop *loop;
    const struct rpc_service *services;
    size_t service_count;

    struct budget *budget;

    /* Connections for which there is no place or no memory are kept as surplus for a while. They
     * can do all but new work, and are admitted once there is room. */
    struct list admitted, surplus;
    size_t admitted_count, surplus_count;
    size_t admitted_max, surplus_max;

    nanos all_hold_until; /* it is no use looking for an idle connection before this */

    size_t calls;
    uint64_t refusals;
    struct send_queues send_queues;

    /* admission.c's */
    struct list expendable; /* calls, oldest first */
    size_t brief_cost;      /* what the brief calls of all connections may have allocated */

    /* buffers.c's */
    size_t buffered, weight, buffers_promise;
    nanos shedding_pause_ends;

    ev_io hang_ups; /* on an epoll set of the connections that have sent all they will */
    nanos quiet_until;

    struct arena arena;
    char input[64 * 1024]; /* every read lands here, so an idle connection needs no buffer */
};

/* `services` and `budget` must outlive the pool. False, with errno set, if the system refuses a
 * descriptor. */
bool pool_init(struct pool *pool, struct ev_loop *loop, const struct rpc_service *services,
               size_t service_count, struct budget *budget);

/* Drops every connection. */
void pool_close(struct pool *pool);

static inline enum memory_level pool_memory(struct pool *pool, size_t wanted)
{
    return budget_level(pool->budget, wanted, clock_now());
}

/* Makes room for one more connection, if need be by closing a surplus one that has had its chance.
 * False if each still has time. Never use it from inside a call. */
bool pool_make_room(struct pool *pool);

/* Serves a connected, non-blocking socket, which the pool now owns. */
void pool_add(struct pool *pool, int fd, enum socket_kind kind);
void pool_remove(struct connection *connection);

/* Whether the connection is admitted, or can be now. */
bool pool_admit(struct connection *connection);

/* The same for one that brings a lease. One that holds nothing gives up its place for it. */
bool pool_admit_holder(struct connection *connection);

/* Drops another connection that holds nothing, for the sake of its memory. False if none is left.
 */
bool pool_drop_idle(struct connection *newcomer);

/* A client that was served gets time for a second call. One that was refused needs none. */
void pool_note_call(struct connection *connection, bool was_refused);

/* The connection needs this much more for its protocol. Without that memory it becomes surplus, or
 * is dropped. */
void pool_spend(struct connection *connection, size_t size);

/* Counts one more call and returns NULL, or else returns the reason for refusing it. */
const char *pool_admit_call(struct connection *connection);
void pool_forget_call(struct connection *connection);

/* Arranges for connection_hung_up once the client has closed its receiving side too. */
void pool_await_hang_up(struct connection *connection);

/* Counts and logs a call that got EXHAUSTED. */
void pool_note_refusal(struct pool *pool, const char *reason);

/* Logs what a client caused, at most once a second so that no client can flood the log. */
void pool_warn(struct pool *pool, const char *event, const char *reason);

#endif
