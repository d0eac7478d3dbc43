/* Keeps a Cluster's routes, and a node for each of its primaries. */
#ifndef SIDELOCK_REDIS_CLUSTER_H
#define SIDELOCK_REDIS_CLUSTER_H

#include "sidecar/redis/cluster_map.h"
#include "sidecar/redis/deployment.h"

/* Starts asking the hosts of the URL. Its nodes report to the same events as the home node, which
 * becomes a placeholder. `rerouted` runs outside any node's replies. */
struct cluster *cluster_new(struct redis *redis, void (*rerouted)(struct redis *redis));
/* Stops and removes its nodes. */
void cluster_free(struct cluster *cluster);

/* NULL while the slot has no known primary. */
struct redis_node *cluster_route(const struct cluster *cluster, uint16_t slot);
/* Not NULL once a node has been ready. */
const struct cluster_map *cluster_last_map(const struct cluster *cluster);
size_t cluster_node_count(const struct cluster *cluster);
struct redis_node *cluster_node_at(const struct cluster *cluster, size_t index);

/* Follows MOVED or ASK. NULL if it names no usable address. */
struct redis_node *cluster_redirect(struct cluster *cluster, struct redis_node *source,
                                    const char *error);

/* Asks for the routes again soon, and goes on asking while any slot lacks a ready primary. */
void cluster_refresh(struct cluster *cluster);

/* Adopts the answer to CLUSTER SLOTS of a server that is known to be in this Cluster. */
void cluster_take_routes(struct cluster *cluster, const redisReply *reply,
                         const struct endpoint *source);
/* Asks the hosts of the URL, and adopts their Cluster, whichever it is. */
void cluster_start_over(struct cluster *cluster);

#endif
