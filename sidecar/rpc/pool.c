#include "sidecar/rpc/pool.h"

#include <errno.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "sidecar/process/log.h"
#include "sidecar/rpc/connection.h"

enum {
    /* Unpacking costs up to 50 times the size of a request that is made of tiny fields. */
    UNPACKED_SIZE_MAX = 8 * RPC_REQUEST_SIZE_MAX,
    HANG_UPS_PER_TURN = 64,
};

#define TOO_MANY_CONNECTIONS                                                                       \
    "the sidecar has too many connections (4,096, or what `ulimit -n` allows); share one in each " \
    "process, and close those that are unused"

static struct connection *connection_at(struct list *link)
{
    return CONTAINER_OF(link, struct connection, link);
}

static void on_hang_ups(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)loop;
    (void)events;
    struct epoll_event ready[HANG_UPS_PER_TURN];
    int count = epoll_wait(watcher->fd, ready, HANG_UPS_PER_TURN, 0);
    for (int i = 0; i < count; i++) {
        connection_hung_up(ready[i].data.ptr);
    }
}

bool pool_init(struct pool *pool, struct ev_loop *loop, const struct rpc_service *services,
               size_t service_count)
{
    int fd = epoll_create1(EPOLL_CLOEXEC);
    if (fd < 0) {
        return false;
    }
    memset(pool, 0, offsetof(struct pool, arena));
    pool->loop = loop;
    pool->services = services;
    pool->service_count = service_count;
    pool->admitted_max = RPC_CONNECTIONS_MAX;
    list_init(&pool->admitted);
    list_init(&pool->surplus);
    arena_init(&pool->arena, UNPACKED_SIZE_MAX);
    ev_io_init(&pool->hang_ups, on_hang_ups, fd, EV_READ);
    ev_io_start(loop, &pool->hang_ups);
    return true;
}

void pool_close(struct pool *pool)
{
    /* All are silenced first: ending one's calls must not grant its locks to another. */
    struct list *lists[] = {&pool->admitted, &pool->surplus};
    for (size_t i = 0; i < 2; i++) {
        LIST_EACH (link, lists[i]) {
            connection_drop_quietly(connection_at(link), "the sidecar is stopping");
        }
    }
    for (size_t i = 0; i < 2; i++) {
        LIST_EACH (link, lists[i]) {
            connection_flush(connection_at(link));
        }
    }
    ev_io_stop(pool->loop, &pool->hang_ups);
    close(pool->hang_ups.fd);
}

static void enlist(struct connection *connection)
{
    struct pool *pool = connection->pool;
    connection->admitted = pool->admitted_count < pool->admitted_max;
    list_append(connection->admitted ? &pool->admitted : &pool->surplus, &connection->link);
    ++*(connection->admitted ? &pool->admitted_count : &pool->surplus_count);
}

static void delist(struct connection *connection)
{
    struct pool *pool = connection->pool;
    list_remove(&connection->link);
    --*(connection->admitted ? &pool->admitted_count : &pool->surplus_count);
}

void pool_add(struct pool *pool, int fd)
{
    enlist(connection_new(pool, fd));
    if (pool->surplus_count > pool->surplus_max) {
        struct connection *oldest = connection_at(pool->surplus.next);
        connection_drop(oldest, TOO_MANY_CONNECTIONS);
        connection_flush(oldest);
    }
}

void pool_remove(struct connection *connection)
{
    struct pool *pool = connection->pool;
    delist(connection);
    pool->buffered -= connection->counted;
    if (connection->input_ended) {
        epoll_ctl(pool->hang_ups.fd, EPOLL_CTL_DEL, connection->reader.fd, NULL);
    }
}

static const char *reason_to_refuse(const struct connection *connection)
{
    if (!connection->admitted) {
        return TOO_MANY_CONNECTIONS;
    }
    if (connection->call_count >= RPC_CONNECTION_CALLS_MAX) {
        return "this connection has too many open calls (262,144); wait for some to end";
    }
    if (connection->pool->calls >= RPC_CALLS_MAX) {
        return "the sidecar has too many open calls (524,288); wait for some to end";
    }
    return NULL;
}

const char *pool_admit_call(struct connection *connection)
{
    if (!connection->admitted) {
        delist(connection);
        enlist(connection);
    }
    const char *reason = reason_to_refuse(connection);
    if (reason) {
        pool_warn(connection->pool, "refused a call", reason);
        return reason;
    }
    connection->call_count++;
    connection->pool->calls++;
    return NULL;
}

void pool_forget_call(struct connection *connection)
{
    connection->call_count--;
    connection->pool->calls--;
}

/* A connection that is being dropped counts as empty: its memory goes within this turn. */
static void recount(struct connection *connection)
{
    size_t size = connection_is_open(connection) ? connection_buffered(connection) : 0;
    connection->pool->buffered += size - connection->counted;
    connection->counted = size;
}

/* Bytes times the time they have lain there. By size alone, clients that never read would push out
 * one that is busy reading a large burst. */
static double burden(const struct connection *connection, nanos now)
{
    nanos stalled = connection->stalled_since == NEVER ? 0 : now - connection->stalled_since;
    return (double)connection->counted * (double)(stalled + MILLISECOND);
}

static struct connection *heaviest(struct list *list, struct connection *worst, nanos now)
{
    LIST_EACH (link, list) {
        if (burden(connection_at(link), now) > burden(worst, now)) {
            worst = connection_at(link);
        }
    }
    return worst;
}

void pool_count_buffered(struct connection *connection)
{
    struct pool *pool = connection->pool;
    if (connection_buffered(connection) > RPC_CONNECTION_BUFFERED_MAX) {
        connection_drop(connection, "over 48 MiB is buffered for it; a client must read its "
                                    "answers and finish its requests");
    }
    recount(connection);
    while (pool->buffered > RPC_BUFFERED_MAX) {
        nanos now = clock_now();
        struct connection *worst =
            heaviest(&pool->surplus, heaviest(&pool->admitted, connection, now), now);
        connection_drop(worst, "over 64 MiB is buffered for all clients, and it is the slowest; a "
                               "client must read its answers and finish its requests");
        recount(worst);
    }
}

/* At its end of input a socket is always readable, and libev cannot wait for a hang-up alone.
 * epoll can: it reports one even when asked for no events. */
void pool_await_hang_up(struct connection *connection)
{
    struct epoll_event event = {.data.ptr = connection};
    if (epoll_ctl(connection->pool->hang_ups.fd, EPOLL_CTL_ADD, connection->reader.fd, &event)) {
        connection_drop(connection, strerror(errno));
    }
}

void pool_warn(struct pool *pool, const char *event, const char *reason)
{
    nanos now = clock_now();
    if (now >= pool->quiet_until) {
        pool->quiet_until = now + SECOND;
        log_warning("%s: %s", event, reason);
    }
}
