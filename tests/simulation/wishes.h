/* What the applications ask for. */
#ifndef SIDELOCK_SIMULATION_WISHES_H
#define SIDELOCK_SIMULATION_WISHES_H

#include "tests/simulation/fleet.h"

struct job *wishes_new_job(struct app *app);

/* Mostly this name and capacity with no options, and often with a wait as short as a pod's turn. */
struct job *wishes_new_job_in_crowd(struct app *app, unsigned name, uint32_t capacity);

/* One of several short jobs in any mode, which other pods ask for at about the same time. */
struct job *wishes_new_job_in_scramble(struct app *app, unsigned name);

/* The owner of `outer` asks for one more name. */
struct job *wishes_new_inner_job(const struct job *outer, unsigned name, uint32_t capacity,
                                 nanos wait);

#endif
