/* What goes wrong in a run, besides the weather. */
#ifndef SIDELOCK_SIMULATION_FAULTS_H
#define SIDELOCK_SIMULATION_FAULTS_H

#include "tests/simulation/fleet.h"

/* Sidecars, links and Redis fail until fleet->healed_at. Applications die and pause, and locks are
 * revoked, also in a run that has no storm. */
void faults_plan(struct fleet *fleet);

#endif
