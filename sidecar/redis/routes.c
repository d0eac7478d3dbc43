#include "sidecar/redis/routes.h"

#include "sidecar/process/must.h"
#include "sidecar/redis/cluster.h"

enum redis_topology redis_topology(const struct redis *redis)
{
    if (redis->cluster) {
        return REDIS_CLUSTER;
    }
    return redis->sentinels ? REDIS_SENTINEL : REDIS_SINGLE;
}

void routes_drop_replica(struct redis_node *node)
{
    node_drop_replica(node, redis_topology(node->redis) == REDIS_SINGLE
                                ? "it is a replica (READONLY); give --redis the primary's address, "
                                  "or a redis+sentinel:// URL"
                                : "it is a replica now (READONLY); looking for the primary");
}

struct redis_node *redis_route(struct redis *redis, uint16_t slot)
{
    struct redis_node *node = redis->cluster ? cluster_route(redis->cluster, slot) : NULL;
    return node ? node : redis->home;
}

void redis_refresh_routes(struct redis *redis)
{
    cluster_refresh(redis->cluster);
}

size_t redis_node_count(const struct redis *redis)
{
    size_t count = redis->cluster ? cluster_node_count(redis->cluster) : 0;
    return count > 0 ? count : 1;
}

struct redis_node *redis_node_at(struct redis *redis, size_t index)
{
    MUST(index < redis_node_count(redis));
    bool mapped = redis->cluster && cluster_node_count(redis->cluster) > 0;
    return mapped ? cluster_node_at(redis->cluster, index) : redis->home;
}

static bool starts(const char *error, const char *code)
{
    return text_starts_with(text_of(error), text_of(code));
}

struct redis_node *redis_note_error(struct redis_node *node, const char *error)
{
    struct cluster *cluster = node->redis->cluster;
    if (starts(error, "MOVED ") || starts(error, "ASK ")) {
        if (cluster) {
            return cluster_redirect(cluster, node, error);
        }
        node_drop(node, "it redirects like a Cluster; allow HELLO and CLUSTER SLOTS, and restart "
                        "the sidecar");
    } else if (strstr(error, "READONLY")) {
        routes_drop_replica(node);
    } else if (strstr(error, "NOAUTH")) {
        node_drop(node, "it wants a password again (NOAUTH)");
    } else if (cluster && starts(error, "CLUSTERDOWN")) {
        cluster_refresh(cluster);
    }
    return NULL;
}
