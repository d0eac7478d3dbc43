#include "sidecar/redis/deployment.h"

#include "sidecar/redis/cluster.h"
#include "sidecar/redis/cluster_vote.h"
#include "sidecar/redis/pubsub.h"
#include "sidecar/redis/rotation.h"
#include "sidecar/redis/routes.h"
#include "sidecar/redis/sentinel_group.h"
#include "sidecar/redis/sentinel_query.h"

static const struct look_rules single_look_rules = {0};

/* How the kinds of deployment find a node's server, and check it from outside. */
static const struct {
    void (*find)(struct redis_node *node);
    const struct look_rules *look_rules;
} kinds[] = {
    [REDIS_SINGLE] = {node_connect, &single_look_rules},
    [REDIS_SENTINEL] = {sentinel_query_find, &sentinel_look_rules},
    [REDIS_CLUSTER] = {node_connect, &cluster_look_rules},
};

void redis_look(struct redis_node *node, size_t count, const struct text *words,
                redis_looked_fn *answered, void *argument)
{
    look_begin(node, kinds[redis_topology(node->redis)].look_rules, count, words, answered,
               argument);
}

static void on_rerouted(struct redis *redis)
{
    pubsub_reconsider(redis->pubsub);
    redis->events.rerouted(redis->events.context);
}

static void on_due(struct redis_node *node)
{
    kinds[redis_topology(node->redis)].find(node);
}

static void on_identified(struct redis_node *node, struct text mode, struct text role)
{
    struct redis *redis = node->redis;
    if (text_equal(mode, text_of("sentinel")) || text_equal(role, text_of("sentinel"))) {
        node_drop(node, "it is a Sentinel; write redis+sentinel://host:port/name");
    } else if (text_equal(mode, text_of("cluster")) && redis_topology(redis) == REDIS_SINGLE) {
        if (node->was_ready) {
            node_drop(node, "it has become part of a Cluster; restart the sidecar");
        } else {
            node_drop(node, "it is a Cluster's seed");
            redis->cluster = cluster_new(redis, on_rerouted);
        }
    } else if (text_equal(role, text_of("replica")) || text_equal(role, text_of("slave"))) {
        routes_drop_replica(node);
    } else if (redis->cluster && text_equal(mode, text_of("standalone"))) {
        node_drop(node, "it is no longer part of a Cluster; looking for the primary");
    } else {
        node_accept(node);
    }
}

static void report_change(struct redis_node *node)
{
    node->redis->events.changed(node->redis->events.context, node);
}

static void on_accepted(struct redis_node *node, bool is_again)
{
    node->redis->reconnects += is_again;
    pubsub_reconsider(node->redis->pubsub);
    report_change(node);
}

static void on_failed(struct redis_node *node)
{
    if (node->is_in_cluster) {
        cluster_refresh(node->redis->cluster);
    }
    report_change(node);
}

static void on_removed(struct redis_node *node)
{
    node->redis->events.removed(node->redis->events.context, node);
}

static const struct node_events node_events = {
    .due = on_due,
    .identified = on_identified,
    .closing = pubsub_detach,
    .accepted = on_accepted,
    .failed = on_failed,
    .stopped = report_change,
    .removed = on_removed,
};

void deployment_start(struct redis *redis)
{
    list_init(&redis->cluster_votes);
    redis->pubsub = pubsub_new(redis);
    redis->rotation = rotation_new(redis);
    redis->home = node_new(redis, &node_events, &redis->server_profile, &redis->url.hosts[0]);
    if (redis->url.group) {
        redis->sentinels = sentinel_group_new(redis);
    }
    if (!redis->sentinels && redis->url.host_count > 1) {
        redis->cluster = cluster_new(redis, on_rerouted);
    } else {
        node_start(redis->home);
    }
}

void deployment_stop(struct redis *redis)
{
    redis->closing = true;
    rotation_free(redis->rotation);
    node_stop(redis->home);
    if (redis->cluster) {
        cluster_free(redis->cluster);
        redis->cluster = NULL;
        cluster_votes_abandon(redis);
    }
    if (redis->sentinels) {
        sentinel_group_free(redis->sentinels);
    }
    node_free(redis->home);
    pubsub_free(redis->pubsub);
}
