/* What the applications ask for. */
#ifndef SIDELOCK_SIMULATION_WISHES_H
#define SIDELOCK_SIMULATION_WISHES_H

#include "tests/simulation/fleet.h"

struct job *wishes_new_job(struct app *app);

#endif
