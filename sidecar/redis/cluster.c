#include "sidecar/redis/cluster.h"

#include "sidecar/process/later.h"
#include "sidecar/process/log.h"
#include "sidecar/process/must.h"
#include "sidecar/redis/cluster_seeds.h"
#include "sidecar/redis/node.h"
#include "sidecar/redis/timer.h"

#define REFRESH_GAP (100 * MILLISECOND)   /* the least time between two questions */
#define REFRESH_AGAIN (200 * MILLISECOND) /* while a slot lacks a ready primary */
#define IMPORTER_KEPT (10 * SECOND)       /* after an ASK, as it may have no slots yet */

/* A failover can bring a new address for each primary before the old ones are removed. */
enum {
    NODES_MAX = 2 * CLUSTER_PRIMARIES_MAX
};

struct cluster {
    struct redis *redis;
    void (*report_routes)(struct redis *redis);
    struct cluster_seeds *seeds;
    struct cluster_map *map; /* the last one adopted */
    struct redis_node *routes[REDIS_SLOTS];
    struct redis_node *nodes[NODES_MAX];
    size_t node_count;
    bool covered; /* every slot has a route */
    bool rerouted;
    ev_idle map_changed;
    ev_timer refresh;
    nanos refreshed_at;
    bool refresh_wanted;
    size_t next_source;
};

static struct redis_node *node_for(struct cluster *cluster, const struct endpoint *endpoint)
{
    for (size_t i = 0; i < cluster->node_count; i++) {
        if (endpoint_equal(&cluster->nodes[i]->endpoint, endpoint)) {
            return cluster->nodes[i];
        }
    }
    if (cluster->node_count == NODES_MAX || cluster->redis->closing) {
        return NULL;
    }
    struct redis *redis = cluster->redis;
    struct redis_node *node =
        node_new(redis, redis->home->events, &redis->server_profile, endpoint);
    node->is_in_cluster = true;
    node->first_slot = -1;
    cluster->nodes[cluster->node_count++] = node;
    node_start(node);
    return node;
}

static void note_new_routes(struct cluster *cluster)
{
    for (size_t i = 0; i < cluster->node_count; i++) {
        cluster->nodes[i]->first_slot = -1;
    }
    cluster->covered = true;
    for (int slot = REDIS_SLOTS - 1; slot >= 0; slot--) {
        if (cluster->routes[slot]) {
            cluster->routes[slot]->first_slot = slot;
        } else {
            cluster->covered = false;
        }
    }
    cluster->rerouted = true;
}

static void remove_idle_nodes(struct cluster *cluster)
{
    nanos now = clock_now();
    for (size_t i = cluster->node_count; i-- > 0;) {
        struct redis_node *node = cluster->nodes[i];
        if (node->first_slot >= 0 || now < node->wanted_until) {
            continue;
        }
        log_info("Redis at %s no longer serves any slot", node->address.text);
        cluster->node_count--;
        memmove(&cluster->nodes[i], &cluster->nodes[i + 1],
                (cluster->node_count - i) * sizeof(struct redis_node *));
        node_stop(node);
        node_free(node);
    }
}

/* Runs outside any node's replies, so it may remove nodes and call the owner. */
static void on_map_changed(struct ev_loop *loop, ev_idle *later, int events)
{
    (void)loop, (void)events;
    struct cluster *cluster = later->data;
    struct redis *redis = cluster->redis;
    if (cluster->rerouted) {
        cluster->rerouted = false;
        cluster->report_routes(redis);
    }
    remove_idle_nodes(cluster);
    if (!cluster->covered) {
        node_fail(redis->home, "some slots of the Cluster have no primary; repair it with "
                               "`redis-cli --cluster fix`");
    }
}

static void adopt(struct cluster *cluster, struct cluster_map *map)
{
    if (!cluster->map) {
        log_info("%s is a Cluster with %zu %s", cluster->redis->description, map->primary_count,
                 map->primary_count == 1 ? "primary" : "primaries");
    }
    cluster_map_free(cluster->map);
    cluster->map = map;
    struct redis_node *primaries[CLUSTER_PRIMARIES_MAX];
    for (size_t i = 0; i < map->primary_count; i++) {
        primaries[i] = node_for(cluster, &map->primaries[i]);
    }
    bool changed = false;
    for (size_t slot = 0; slot < REDIS_SLOTS; slot++) {
        struct redis_node *node = map->owners[slot] < 0 ? NULL : primaries[map->owners[slot]];
        if (cluster->routes[slot] != node) {
            cluster->routes[slot] = node;
            changed = true;
        }
    }
    if (changed) {
        note_new_routes(cluster);
    }
    later_schedule(cluster->redis->loop, &cluster->map_changed);
}

static void on_seed_map(void *context, struct cluster_map *map, bool sharded_pubsub)
{
    struct cluster *cluster = context;
    if (!cluster->map) {
        cluster->redis->sharded_pubsub = sharded_pubsub;
    }
    adopt(cluster, map);
}

static void on_seeds_failed(void *context, const char *error)
{
    struct cluster *cluster = context;
    if (!cluster->map) {
        node_fail(cluster->redis->home, error);
    }
}

void cluster_start_over(struct cluster *cluster)
{
    cluster_seeds_ask(cluster->seeds);
}

void cluster_take_routes(struct cluster *cluster, const redisReply *reply,
                         const struct endpoint *source)
{
    struct cluster_map *map = cluster_map_parse(reply, source);
    if (map) {
        adopt(cluster, map);
    }
}

/* An address can pass to a server of another Cluster. Only the URL says which one is meant. */
static void on_slots(void *argument, const redisReply *reply)
{
    struct redis_node *source = argument;
    struct cluster *cluster = source->redis->cluster;
    if (!reply) {
        return;
    }
    struct cluster_map *map = cluster_map_parse(reply, &source->endpoint);
    if (map && cluster_map_related(map, cluster->map)) {
        adopt(cluster, map);
    } else {
        cluster_map_free(map);
        cluster_start_over(cluster);
    }
}

/* They take turns, as one of them may be cut off from the rest, or silent. */
static struct redis_node *next_source(struct cluster *cluster)
{
    for (size_t tried = 0; tried < cluster->node_count; tried++) {
        struct redis_node *node = cluster->nodes[cluster->next_source++ % cluster->node_count];
        if (node->state == REDIS_NODE_READY) {
            return node;
        }
    }
    return NULL;
}

static bool is_whole(const struct cluster *cluster)
{
    bool whole = cluster->covered;
    for (size_t i = 0; i < cluster->node_count; i++) {
        whole &= cluster->nodes[i]->state == REDIS_NODE_READY && cluster->nodes[i]->first_slot >= 0;
    }
    return whole;
}

static void on_refresh(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)events;
    struct cluster *cluster = timer->data;
    if (!cluster->refresh_wanted && is_whole(cluster)) {
        return;
    }
    cluster->refresh_wanted = false;
    cluster->refreshed_at = clock_now();
    struct redis_node *source = next_source(cluster);
    if (source) {
        LINK_ASK(source->link, on_slots, source, "CLUSTER", "SLOTS");
    } else {
        cluster_seeds_ask(cluster->seeds);
    }
    /* New connections cost the seeds more than a question does, so they are asked less often. */
    timer_set(loop, timer, source ? REFRESH_AGAIN : 2 * REFRESH_AGAIN);
}

void cluster_refresh(struct cluster *cluster)
{
    if (!cluster->refresh_wanted) {
        cluster->refresh_wanted = true;
        timer_set(cluster->redis->loop, &cluster->refresh,
                  clock_max(0, cluster->refreshed_at + REFRESH_GAP - clock_now()));
    }
}

struct redis_node *cluster_redirect(struct cluster *cluster, struct redis_node *source,
                                    const char *error)
{
    uint16_t slot;
    struct endpoint endpoint;
    bool usable = cluster_parse_redirection(error, &source->endpoint, &slot, &endpoint);
    struct redis_node *target = usable ? node_for(cluster, &endpoint) : NULL;
    if (target && error[0] == 'A') {
        target->wanted_until = clock_now() + IMPORTER_KEPT;
        return target;
    }
    if (target && cluster->routes[slot] != target) {
        cluster->routes[slot] = target;
        note_new_routes(cluster);
        later_schedule(cluster->redis->loop, &cluster->map_changed);
    }
    cluster_refresh(cluster);
    return target;
}

struct redis_node *cluster_route(const struct cluster *cluster, uint16_t slot)
{
    return cluster->routes[slot];
}

const struct cluster_map *cluster_last_map(const struct cluster *cluster)
{
    return cluster->map;
}

size_t cluster_node_count(const struct cluster *cluster)
{
    return cluster->node_count;
}

struct redis_node *cluster_node_at(const struct cluster *cluster, size_t index)
{
    return cluster->nodes[index];
}

struct cluster *cluster_new(struct redis *redis, void (*rerouted)(struct redis *redis))
{
    struct cluster *cluster = must_allocate(calloc(1, sizeof *cluster));
    cluster->redis = redis;
    cluster->report_routes = rerouted;
    node_make_placeholder(redis->home);
    cluster->seeds = cluster_seeds_new(
        redis, (struct cluster_seed_events){on_seed_map, on_seeds_failed, cluster});
    later_init(&cluster->map_changed, on_map_changed, cluster);
    timer_init(&cluster->refresh, on_refresh, cluster);
    cluster_refresh(cluster);
    return cluster;
}

void cluster_free(struct cluster *cluster)
{
    for (size_t i = 0; i < cluster->node_count; i++) {
        node_stop(cluster->nodes[i]);
    }
    memset(cluster->routes, 0, sizeof cluster->routes);
    while (cluster->node_count > 0) {
        node_free(cluster->nodes[--cluster->node_count]);
    }
    cluster_seeds_free(cluster->seeds);
    later_cancel(cluster->redis->loop, &cluster->map_changed);
    ev_timer_stop(cluster->redis->loop, &cluster->refresh);
    cluster_map_free(cluster->map);
    free(cluster);
}
