/* Whether a Cluster's server takes a command, by the rules of Redis 7. Outside a Cluster it always
 * does. An error's text is valid until the next call. */
#ifndef SIDELOCK_SIMULATION_REDIS_REDIRECTION_H
#define SIDELOCK_SIMULATION_REDIS_REDIRECTION_H

#include "tests/simulation/redis/server.h"

/* NULL, or the MOVED, ASK, TRYAGAIN or CROSSSLOT that the client gets. */
const char *redirection_for_keys(const struct client *client, size_t count,
                                 const struct text *keys);

/* The same for a sharded channel, which stays with a moving slot's owner until the end. */
const char *redirection_for_channel(const struct client *client, struct text channel);

#endif
