/* A sidecar's map of a Cluster, which it reads from any server and corrects at each MOVED. */
#include "sidecar/process/later.h"
#include "sidecar/process/timer.h"
#include "tests/simulation/network/node.h"

#include <stdlib.h>

#define REFRESH_GAP (100 * MILLISECOND)
#define REFRESH_AGAIN (200 * MILLISECOND)
#define IMPORTER_KEPT (10 * SECOND)

static const struct slot_map *map_of(const struct redis *redis)
{
    return &redis->host->deployment->map;
}

static struct redis_node *node_for(struct redis *redis, struct server *server)
{
    for (size_t i = 0; i < redis->node_count; i++) {
        if (redis->nodes[i]->server == server) {
            return redis->nodes[i];
        }
    }
    struct redis_node *node = redis->nodes[redis->node_count++] = node_new(redis, server);
    node_start(node);
    return node;
}

static void set_route(struct redis *redis, unsigned place, struct redis_node *node)
{
    redis->rerouted |= redis->routes[place] != node;
    redis->routes[place] = node;
    later_schedule(&redis->host->loop, &redis->map_changed);
}

static void on_map_changed(struct ev_loop *loop, ev_idle *later, int events)
{
    (void)events;
    struct redis *redis = later->data;
    if (redis->rerouted) {
        redis->rerouted = false;
        subscriptions_review(redis);
        redis->events.rerouted(redis->events.context);
    }
    for (size_t i = redis->node_count; i-- > 0;) {
        struct redis_node *node = redis->nodes[i];
        if (redis_node_first_slot(node) < 0 && loop->schedule->now >= node->wanted_until) {
            redis->nodes[i] = redis->nodes[--redis->node_count];
            node_end(node);
        }
    }
}

void routes_adopt(struct redis *redis, const struct server *source)
{
    for (unsigned i = 0; i < SLOTS_SERVED; i++) {
        set_route(redis, i, node_for(redis, slot_owner(&source->map->slots[i], source)));
    }
}

static void map_read(void *argument, const redisReply *reply)
{
    struct redis_node *source = argument;
    if (reply) {
        routes_adopt(source->redis, source->server);
    }
}

static void ask_for_map(struct redis *redis)
{
    for (size_t tried = 0; tried < redis->node_count; tried++) {
        struct redis_node *node = redis->nodes[redis->next_source++ % redis->node_count];
        if (node->state == REDIS_NODE_READY) {
            redis_send(node, 1, &(struct text){"PING", 4}, map_read, node);
            return;
        }
    }
    /* Any server may be a seed, and an old primary tells what it believes. */
    const struct deployment *deployment = redis->host->deployment;
    size_t first = random_below(deployment->schedule, deployment->server_count);
    for (size_t i = 0; i < deployment->server_count; i++) {
        const struct server *seed = deployment->servers[(first + i) % deployment->server_count];
        if (server_is_up(seed) && !host_is_cut_from(redis->host, seed)) {
            routes_adopt(redis, seed);
            return;
        }
    }
}

static void refresh(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)events;
    struct redis *redis = timer->data;
    bool whole = redis->node_count > 0;
    for (size_t i = 0; i < redis->node_count; i++) {
        whole &= redis->nodes[i]->state == REDIS_NODE_READY &&
                 redis_node_first_slot(redis->nodes[i]) >= 0;
    }
    if (redis->refresh_wanted || !whole) {
        redis->refresh_wanted = false;
        redis->refreshed_at = loop->schedule->now;
        ask_for_map(redis);
        timer_set(loop, timer, REFRESH_AGAIN);
    }
}

void routes_refresh(struct redis *redis)
{
    struct ev_loop *loop = &redis->host->loop;
    if (!redis->refresh_wanted) {
        redis->refresh_wanted = true;
        timer_set(loop, &redis->refresh,
                  clock_max(0, redis->refreshed_at + REFRESH_GAP - loop->schedule->now));
    }
}

void redis_refresh_routes(struct redis *redis)
{
    routes_refresh(redis);
}

/* "MOVED 3300 redis-2:6379" */
struct redis_node *routes_redirect(struct redis *redis, const char *error)
{
    unsigned slot = (unsigned)strtoul(strchr(error, ' '), NULL, 10);
    struct server *server =
        redis->host->deployment->servers[strtoul(strchr(error, '-') + 1, NULL, 10)];
    struct redis_node *target = node_for(redis, server);
    if (error[0] == 'A') {
        target->wanted_until = redis->host->loop.schedule->now + IMPORTER_KEPT;
    } else {
        set_route(redis, slot_map_find(map_of(redis), slot), target);
        routes_refresh(redis);
    }
    return target;
}

struct redis_node *redis_route(struct redis *redis, uint16_t slot)
{
    unsigned place = slot_map_find(map_of(redis), slot);
    return place < SLOTS_SERVED && redis->routes[place] ? redis->routes[place] : redis->home;
}

size_t redis_node_count(const struct redis *redis)
{
    return redis->node_count > 0 ? redis->node_count : 1;
}

struct redis_node *redis_node_at(struct redis *redis, size_t index)
{
    return redis->node_count > 0 ? redis->nodes[index] : redis->home;
}

int redis_node_first_slot(const struct redis_node *node)
{
    for (unsigned i = 0; i < SLOTS_SERVED; i++) {
        if (node->redis->routes[i] == node) {
            return (int)map_of(node->redis)->slots[i].number;
        }
    }
    return redis_topology(node->redis) == REDIS_CLUSTER || node->server ? -1 : 0;
}

void routes_init(struct redis *redis)
{
    later_init(&redis->map_changed, on_map_changed, redis);
    timer_init(&redis->refresh, refresh, redis);
}

void routes_end(struct redis *redis)
{
    for (size_t i = 0; i < SLOTS_SERVED && redis->routes[i]; i++) {
        redis->routes[i] = redis->home;
    }
    while (redis->node_count > 0) {
        node_end(redis->nodes[--redis->node_count]);
    }
    later_cancel(&redis->host->loop, &redis->map_changed);
    ev_timer_stop(&redis->host->loop, &redis->refresh);
}
