#include "sidecar/rpc/buffers.h"

#include "sidecar/process/must.h"

enum {
    LOOSE_STREAM_COST = 1024,
    SMALL_CAPACITY = 1024,
};

#define STUCK_AFTER (250 * MILLISECOND)
#define SHEDDING_PAUSE (10 * MILLISECOND)

/* A connection that is being dropped counts as empty: its memory goes within this turn. */
static void recount(struct connection *connection)
{
    struct pool *pool = connection->pool;
    bool is_open = connection_is_open(connection);
    size_t size = is_open ? connection_buffered(connection) : 0;
    size_t weight = is_open ? size + connection->loose_streams * LOOSE_STREAM_COST : 0;
    if (weight > connection->weight) {
        budget_spend(pool->budget, 2 * (weight - connection->weight));
    }
    pool->buffered += size - connection->counted;
    pool->weight += weight - connection->weight;
    connection->counted = size;
    connection->weight = weight;
    /* A buffer that grows is there twice while it is copied. */
    budget_promise(pool->budget, &pool->buffers_promise, pool->buffered);
}

/* Bytes times the time they have lain there. By size alone, clients that never read would push out
 * one that is busy reading a large burst. */
static double burden(const struct connection *connection, nanos now)
{
    nanos stalled = connection->stalled_since == NEVER ? 0 : now - connection->stalled_since;
    return (double)connection->weight * (double)(stalled + MILLISECOND);
}

/* NULL if none has anything buffered. */
static struct connection *heaviest(struct pool *pool, bool spares_holders)
{
    struct list *lists[] = {&pool->admitted, &pool->surplus};
    struct connection *worst = NULL;
    nanos now = clock_now();
    for (size_t i = 0; i < 2; i++) {
        LIST_EACH (link, lists[i]) {
            struct connection *connection = CONTAINER_OF(link, struct connection, link);
            if (!(spares_holders && connection->holding_calls > 0) &&
                burden(connection, now) > (worst ? burden(worst, now) : 0)) {
                worst = connection;
            }
        }
    }
    return worst;
}

static void drop(struct connection *connection, const char *reason)
{
    connection_drop(connection, reason);
    recount(connection);
}

/* The share of clients that hold nothing is judged first, and that of holders only when full. */
static struct connection *next_to_shed(struct pool *pool)
{
    size_t limit = pool->budget->limit;
    if (pool->weight <= limit / 32) {
        return NULL;
    }
    enum memory_level level = pool_memory(pool, 0);
    nanos now = clock_now();
    if (level == MEMORY_AMPLE || (level == MEMORY_SHORT && now < pool->shedding_pause_ends)) {
        return NULL;
    }
    struct connection *worst = heaviest(pool, true);
    if (!worst && level == MEMORY_FULL) {
        return heaviest(pool, false);
    }
    bool is_stuck = worst && now - worst->stalled_since >= STUCK_AFTER;
    if (level == MEMORY_SHORT && !is_stuck) {
        pool->shedding_pause_ends = now + SHEDDING_PAUSE;
        return NULL;
    }
    return worst;
}

void buffers_shed(struct pool *pool)
{
    for (struct connection *worst; (worst = next_to_shed(pool));) {
        drop(worst, "memory is short, and it is the slowest; a client must read its answers and "
                    "finish its requests");
    }
}

void buffers_count(struct connection *connection)
{
    struct pool *pool = connection->pool;
    if (connection_buffered(connection) > RPC_CONNECTION_BUFFERED_MAX) {
        connection_drop(connection, "over 48 MiB is buffered for it; a client must read its "
                                    "answers and finish its requests");
    }
    recount(connection);
    while (pool->buffered > RPC_BUFFERED_MAX) {
        drop(heaviest(pool, false), "over 64 MiB is buffered for all clients, and it is the "
                                    "slowest; a client must read its answers and finish its "
                                    "requests");
    }
    buffers_shed(pool);
}

void buffers_consume(struct buffer *buffer, size_t size)
{
    buffer_consume(buffer, size);
    if (buffer->capacity > SMALL_CAPACITY && buffer_size(buffer) < buffer->capacity / 4) {
        struct buffer smaller = {0};
        MUST(buffer_append(&smaller, buffer_data(buffer), buffer_size(buffer)));
        buffer_free(buffer);
        *buffer = smaller;
    }
}
