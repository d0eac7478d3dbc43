/* core/store.h over a network that loses, delays, repeats and reorders operations, replies and
 * news. */
#ifndef SIDELOCK_SIMULATION_NETWORK_H
#define SIDELOCK_SIMULATION_NETWORK_H

#include "tests/simulation/fleet.h"

/* To be copied into a struct sidecar. */
extern const struct store network_store;

/* For the database, with the fleet as the context. */
extern const struct database_events network_database_events;

/* The pod's links to Redis were made anew: it is told that it may have missed anything. */
void network_reconnect(void *pod);

#endif
