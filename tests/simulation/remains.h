/* That a run leaves nothing behind, in the sidecars or in Redis. */
#ifndef SIDELOCK_SIMULATION_REMAINS_H
#define SIDELOCK_SIMULATION_REMAINS_H

#include "tests/simulation/fleet.h"

/* For a fleet whose jobs have long ended. */
void remains_check(struct fleet *fleet);

#endif
