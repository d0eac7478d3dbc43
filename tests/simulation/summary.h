/* Reads the locks' keys, in the layout of docs/redis-layout.md. */
#ifndef SIDELOCK_SIMULATION_SUMMARY_H
#define SIDELOCK_SIMULATION_SUMMARY_H

#include "tests/simulation/fleet.h"

/* Brings fleet->locks up to date. */
void summaries_refresh(struct fleet *fleet);

#endif
