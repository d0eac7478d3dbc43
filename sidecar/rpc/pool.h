/* What the connections of a server share: the methods, scratch memory, and the limits that hold
 * for all of them together. */
#ifndef SIDELOCK_RPC_POOL_H
#define SIDELOCK_RPC_POOL_H

#include "common/arena.h"
#include "common/list.h"
#include "sidecar/rpc/rpc.h"

struct connection;

struct pool {
    struct ev_loop *loop;
    const struct rpc_service *services;
    size_t service_count;

    /* Connections past the limit are kept as surplus, so that their calls can be told why they are
     * refused. They are admitted once there is room. Both lists are oldest first. */
    struct list admitted, surplus;
    size_t admitted_count, surplus_count;
    size_t admitted_max, surplus_max;

    size_t calls, buffered;
    ev_io hang_ups; /* on an epoll set of the connections that have sent all they will */
    nanos quiet_until;

    struct arena arena;
    char input[64 * 1024]; /* every read lands here, so an idle connection needs no buffer */
};

/* `services` must outlive the pool. False, with errno set, if the system refuses a descriptor. */
bool pool_init(struct pool *pool, struct ev_loop *loop, const struct rpc_service *services,
               size_t service_count);

/* Drops every connection. */
void pool_close(struct pool *pool);

/* Serves a connected, non-blocking socket, which the pool now owns. */
void pool_add(struct pool *pool, int fd);
void pool_remove(struct connection *connection);

/* Counts one more call and returns NULL, or else returns the reason for refusing it. */
const char *pool_admit_call(struct connection *connection);
void pool_forget_call(struct connection *connection);

/* Recounts the connection's buffers. Past a limit it drops this connection or another. */
void pool_count_buffered(struct connection *connection);

/* Arranges for connection_hung_up once the client has closed its receiving side too. */
void pool_await_hang_up(struct connection *connection);

/* Logs what a client caused, at most once a second so that no client can flood the log. */
void pool_warn(struct pool *pool, const char *event, const char *reason);

#endif
