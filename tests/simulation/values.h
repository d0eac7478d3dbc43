/* Wherever Redis says that a client was given a lock, it has that lease's value and no other. */
#ifndef SIDELOCK_SIMULATION_VALUES_H
#define SIDELOCK_SIMULATION_VALUES_H

#include "tests/simulation/fleet.h"

/* `hash` is the name's key on a primary. */
void values_check(struct fleet *fleet, unsigned name, const struct hash *hash);

#endif
