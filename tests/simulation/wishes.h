/* What the applications ask for. */
#ifndef SIDELOCK_SIMULATION_WISHES_H
#define SIDELOCK_SIMULATION_WISHES_H

#include "tests/simulation/fleet.h"

struct job *wishes_new_job(struct app *app);

/* Mostly a plain exclusive lock on this name, and often with a wait as short as a pod's turn. */
struct job *wishes_new_job_in_crowd(struct app *app, unsigned name);

#endif
