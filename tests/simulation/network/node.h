/* The structures behind sidecar/redis/redis.h, and what the files that implement it share. They
 * behave as that header says, with the product's waits between attempts. */
#ifndef SIDELOCK_SIMULATION_NETWORK_NODE_H
#define SIDELOCK_SIMULATION_NETWORK_NODE_H

#include "tests/simulation/network/link.h"

struct redis_node {
    struct redis *redis;
    struct server *server; /* on a Cluster, the one at its address */
    enum redis_node_state state;
    struct link *link, *subscriber;
    struct list looks;
    ev_timer timer;
    unsigned failures;
    bool was_ready, found_replica;
    nanos wanted_until; /* after an ASK, though it may have no slots */
    char error[REDIS_MESSAGE_SIZE];
    void *data;
};

struct redis {
    struct host *host;
    struct shard *shard; /* that the URL leads to, outside a Cluster */
    struct redis_events events;
    nanos timeout;
    uint64_t reconnects;
    struct redis_node *home; /* the only node; on a Cluster, one that is never ready */

    /* A Cluster's, once it is known to be one. The routes are in the order of its map. */
    struct redis_node *nodes[SERVERS_MAX], *routes[SLOTS_SERVED];
    size_t node_count, next_source;
    ev_timer refresh;
    ev_idle map_changed;
    nanos refreshed_at;
    bool refresh_wanted, rerouted;

    struct list subscriptions;
    ev_timer resubscribe;
    ev_idle review;
    unsigned subscribe_failures;
};

/* node.c. `server` is NULL outside a Cluster. */
struct redis_node *node_new(struct redis *redis, struct server *server);
void node_start(struct redis_node *node);
void node_end(struct redis_node *node);
/* Where a new connection to the node's address arrives. */
struct server *node_resolve(const struct redis_node *node);

/* routes.c */
void routes_init(struct redis *redis);
void routes_refresh(struct redis *redis);
/* Takes the map that a server has. */
void routes_adopt(struct redis *redis, const struct server *source);
/* For MOVED or ASK. */
struct redis_node *routes_redirect(struct redis *redis, const char *error);
void routes_end(struct redis *redis);

/* look.c */
bool sentinels_answer(const struct host *host);
void looks_abandon(struct redis_node *node);

/* subscriptions.c */
void subscriptions_init(struct redis *redis);
/* Nodes or routes have changed. */
void subscriptions_review(struct redis *redis);
void subscriptions_detach(struct redis_node *node);
void subscriptions_end(struct redis *redis);

#endif
