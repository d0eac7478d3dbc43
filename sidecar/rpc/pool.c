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

#define NO_MEMORY_FOR_CONNECTION                                                                   \
    "the sidecar has no memory for more connections; share one in each process, or raise "         \
    "--max-memory and the container's limit"

/* How long a surplus connection is sure to be kept for its first call, and then for its second.
 * Any longer, and a probe would time out behind a full backlog of clients that never speak. */
#define PATIENCE (20 * MILLISECOND)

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
               size_t service_count, struct budget *budget)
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
    pool->budget = budget;
    send_queues_init(&pool->send_queues, budget);
    list_init(&pool->expendable);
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
    send_queues_end(&pool->send_queues);
    ev_io_stop(pool->loop, &pool->hang_ups);
    close(pool->hang_ups.fd);
}

static void enlist(struct connection *connection, bool admitted)
{
    struct pool *pool = connection->pool;
    connection->admitted = admitted;
    list_append(connection->admitted ? &pool->admitted : &pool->surplus, &connection->link);
    ++*(connection->admitted ? &pool->admitted_count : &pool->surplus_count);
}

static void delist(struct connection *connection)
{
    struct pool *pool = connection->pool;
    list_remove(&connection->link);
    --*(connection->admitted ? &pool->admitted_count : &pool->surplus_count);
}

static void move(struct connection *connection, bool admitted)
{
    delist(connection);
    enlist(connection, admitted);
}

static bool can_admit(struct pool *pool)
{
    return pool->admitted_count < pool->admitted_max && pool_memory(pool, 0) == MEMORY_AMPLE;
}

/* Holders that were admitted past the limit use places of the surplus. */
static bool is_surplus_full(const struct pool *pool)
{
    return pool->surplus_count >= pool->surplus_max ||
           pool->admitted_count + pool->surplus_count >= pool->admitted_max + pool->surplus_max;
}

bool pool_make_room(struct pool *pool)
{
    if (!is_surplus_full(pool) || can_admit(pool)) {
        return true;
    }
    struct connection *first = NULL;
    LIST_EACH (link, &pool->surplus) {
        if (!first || connection_at(link)->kept_until < first->kept_until) {
            first = connection_at(link);
        }
    }
    if (!first) {
        return true; /* the limit on open files was lowered, and a probe must still get in */
    }
    if (first->kept_until > clock_now()) {
        return false;
    }
    connection_drop(first, pool->admitted_count < pool->admitted_max ? NO_MEMORY_FOR_CONNECTION
                                                                     : TOO_MANY_CONNECTIONS);
    connection_flush(first);
    return true;
}

void pool_add(struct pool *pool, int fd, enum socket_kind kind)
{
    struct connection *connection = connection_new(pool, fd, kind);
    if (kind == SOCKET_UNIX) { /* on TCP, a narrow queue would wait for delayed acknowledgements */
        send_queue_narrow(fd);
    }
    budget_promise(pool->budget, &connection->promise, SEND_QUEUE_NARROW_COST);
    budget_spend(pool->budget, sizeof *connection);
    connection->kept_until = clock_now() + PATIENCE;
    enlist(connection, can_admit(pool));
}

bool pool_admit(struct connection *connection)
{
    if (!connection->admitted && can_admit(connection->pool)) {
        move(connection, true);
    }
    return connection->admitted;
}

/* An admitted one that holds nothing, or NULL. Those that it passes go to the back. */
static struct connection *find_idle(const struct connection *newcomer)
{
    struct pool *pool = newcomer->pool;
    nanos now = clock_now();
    if (now < pool->all_hold_until) {
        return NULL;
    }
    for (size_t left = pool->admitted_count; left > 0; left--) {
        struct connection *connection = connection_at(pool->admitted.next);
        move(connection, true);
        if (connection != newcomer && connection_is_open(connection) &&
            connection->holding_calls + connection->brief_calls == 0) {
            return connection;
        }
    }
    pool->all_hold_until = now + PATIENCE;
    return NULL;
}

bool pool_admit_holder(struct connection *connection)
{
    struct pool *pool = connection->pool;
    if (connection->admitted) {
        return true;
    }
    if (pool->admitted_count >= pool->admitted_max) {
        struct connection *idle = find_idle(connection);
        if (idle) {
            move(idle, false);
        } else if (pool->admitted_count >= pool->admitted_max + pool->surplus_max / 2) {
            return false;
        }
    }
    move(connection, true);
    return true;
}

bool pool_drop_idle(struct connection *newcomer)
{
    struct connection *idle = find_idle(newcomer);
    if (idle) {
        connection_drop(idle, "the sidecar is at its limit on memory, and a holder needs some to "
                              "resume its lease");
        budget_promise(idle->pool->budget, &idle->promise, 0);
    }
    return idle != NULL;
}

void pool_note_call(struct connection *connection, bool was_refused)
{
    if (was_refused) {
        connection->kept_until = 0;
    } else if (!connection->was_served) {
        connection->kept_until = clock_now() + PATIENCE;
    }
    connection->was_served = true;
}

void pool_spend(struct connection *connection, size_t size)
{
    struct pool *pool = connection->pool;
    budget_spend(pool->budget, size);
    if (!connection->admitted || pool_memory(pool, 0) == MEMORY_AMPLE) {
        return;
    }
    if (is_surplus_full(pool)) {
        connection_drop(connection, NO_MEMORY_FOR_CONNECTION);
    } else {
        move(connection, false);
    }
}

void pool_remove(struct connection *connection)
{
    struct pool *pool = connection->pool;
    delist(connection);
    budget_promise(pool->budget, &connection->promise, 0);
    if (connection->input_ended) {
        epoll_ctl(pool->hang_ups.fd, EPOLL_CTL_DEL, connection->reader.fd, NULL);
    }
}

static const char *reason_to_refuse(const struct connection *connection)
{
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
    const char *reason = reason_to_refuse(connection);
    if (reason) {
        pool_note_refusal(connection->pool, reason);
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

/* At its end of input a socket is always readable, and libev cannot wait for a hang-up alone.
 * epoll can: it reports one even when asked for no events. */
void pool_await_hang_up(struct connection *connection)
{
    struct epoll_event event = {.data.ptr = connection};
    if (epoll_ctl(connection->pool->hang_ups.fd, EPOLL_CTL_ADD, connection->reader.fd, &event)) {
        connection_drop(connection, strerror(errno));
    }
    /* Look in this very turn. In the next, a grant could be answered first, and earn a min_hold for
     * a caller that has gone. */
    ev_feed_event(connection->pool->loop, &connection->pool->hang_ups, EV_READ);
}

void pool_note_refusal(struct pool *pool, const char *reason)
{
    pool->refusals++;
    pool_warn(pool, "refused a call", reason);
}

void pool_warn(struct pool *pool, const char *event, const char *reason)
{
    nanos now = clock_now();
    if (now >= pool->quiet_until) {
        pool->quiet_until = now + SECOND;
        log_warning("%s: %s", event, reason);
    }
}
