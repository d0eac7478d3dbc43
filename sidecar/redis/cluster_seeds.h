/* Asks the hosts of the URL for a Cluster's routes, and refuses hosts that are not one Cluster. */
#ifndef SIDELOCK_REDIS_CLUSTER_SEEDS_H
#define SIDELOCK_REDIS_CLUSTER_SEEDS_H

#include "sidecar/redis/cluster_map.h"
#include "sidecar/redis/deployment.h"

struct cluster_seed_events {
    /* The receiver frees the map. */
    void (*found)(void *context, struct cluster_map *map, bool sharded_pubsub);
    /* The last attempt at each of them has failed. */
    void (*failed)(void *context, const char *error);
    void *context;
};

struct cluster_seeds *cluster_seeds_new(struct redis *redis, struct cluster_seed_events events);
void cluster_seeds_free(struct cluster_seeds *seeds);

/* Asks each one that is not being asked already. */
void cluster_seeds_ask(struct cluster_seeds *seeds);

#endif
