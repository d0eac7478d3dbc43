/* Which node serves a slot in any kind of deployment, and what an error says about that. Most of
 * this is declared under "Routing" in redis.h. */
#ifndef SIDELOCK_REDIS_ROUTES_H
#define SIDELOCK_REDIS_ROUTES_H

#include "sidecar/redis/node.h"

/* Gives up a link that has led to a replica, with the remedy for this kind of deployment. */
void routes_drop_replica(struct redis_node *node);

#endif
