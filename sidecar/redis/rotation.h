/* Shows whether a changed password file works. Connections outlive the password that they were made
 * with, so a wrong one would otherwise go unseen until the next failover. The trial has a
 * connection of its own to each primary in turn, and disturbs no other. */
#ifndef SIDELOCK_REDIS_ROTATION_H
#define SIDELOCK_REDIS_ROTATION_H

#include "sidecar/redis/redis.h"

struct rotation;

/* It keeps redis->password up to date. Returns NULL if there is no password file. */
struct rotation *rotation_new(struct redis *redis);

/* NULL is allowed. */
void rotation_free(struct rotation *rotation);

#endif
