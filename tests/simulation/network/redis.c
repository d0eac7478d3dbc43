#include "sidecar/process/must.h"
#include "tests/simulation/network/node.h"

/* A URL is the number of a shard. */
struct redis *redis_new(struct ev_loop *loop, const struct redis_config *config,
                        const struct redis_events *events, char error[REDIS_MESSAGE_SIZE])
{
    error[0] = '\0';
    struct host *host = CONTAINER_OF(loop, struct host, loop);
    struct redis *redis = must_allocate(malloc(sizeof *redis));
    *redis = (struct redis){.host = host,
                            .shard = &host->deployment->shards[config->urls[0][0] - '0'],
                            .events = *events,
                            .timeout = config->timeout};
    redis->home = node_new(redis, NULL);
    subscriptions_init(redis);
    routes_init(redis);
    if (host->deployment->topology == TOPOLOGY_CLUSTER) {
        routes_refresh(redis);
    } else {
        node_start(redis->home);
    }
    return redis;
}

void redis_free(struct redis *redis)
{
    routes_end(redis);
    node_end(redis->home);
    subscriptions_end(redis);
    free(redis);
}

enum redis_topology redis_topology(const struct redis *redis)
{
    if (redis->host->deployment->topology == TOPOLOGY_SENTINEL) {
        return REDIS_SENTINEL;
    }
    return redis->routes[0] ? REDIS_CLUSTER : REDIS_SINGLE;
}

const char *redis_describe(const struct redis *redis)
{
    static const char *const names[SHARDS_MAX] = {"name-0:6379", "name-1:6379", "name-2:6379",
                                                  "name-3:6379", "name-4:6379"};
    return names[redis->shard - redis->host->deployment->shards];
}

int redis_database(const struct redis *redis)
{
    (void)redis;
    return 0;
}

bool redis_sharded_pubsub(const struct redis *redis)
{
    return redis_topology(redis) == REDIS_CLUSTER && redis->host->deployment->sharded_pubsub;
}

struct redis_password redis_password(const struct redis *redis)
{
    (void)redis;
    return (struct redis_password){0};
}

uint64_t redis_reconnects(const struct redis *redis)
{
    return redis->reconnects;
}
