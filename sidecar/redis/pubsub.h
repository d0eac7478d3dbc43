/* Keeps each subscribed channel on a ready node, through one more connection to each such node. */
#ifndef SIDELOCK_REDIS_PUBSUB_H
#define SIDELOCK_REDIS_PUBSUB_H

#include "sidecar/redis/node.h"

struct pubsub *pubsub_new(struct redis *redis);
/* After every node was detached. */
void pubsub_free(struct pubsub *pubsub);

/* Channels that had no ready node may have one now. */
void pubsub_reconsider(struct pubsub *pubsub);

/* Closes the node's connection for subscriptions, and finds its channels another. */
void pubsub_detach(struct redis_node *node);

#endif
