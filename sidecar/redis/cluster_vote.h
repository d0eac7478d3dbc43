/* Asks a Cluster whether one of its primaries is still a primary. */
#ifndef SIDELOCK_REDIS_CLUSTER_VOTE_H
#define SIDELOCK_REDIS_CLUSTER_VOTE_H

#include "sidecar/redis/look.h"

extern const struct look_rules cluster_look_rules;

/* Closes the connections that votes still have. Every node must have been stopped. */
void cluster_votes_abandon(struct redis *redis);

#endif
