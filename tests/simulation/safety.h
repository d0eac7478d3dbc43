/* What must hold whatever goes wrong: one holder, rising tokens, and closed times. */
#ifndef SIDELOCK_SIMULATION_SAFETY_H
#define SIDELOCK_SIMULATION_SAFETY_H

#include "tests/simulation/fleet.h"

/* For a job that is being granted: whether its owner held one of its names while it waited. */
bool safety_may_be_reentry(const struct job *job);

/* Before the job joins the lists of grants. */
void safety_check_grant(const struct job *job);

void safety_check_step(struct fleet *fleet);

/* Redis says that a grant is gone, and would not take it back. A rival could then have the lock, so
 * no lease on that grant may be valid. */
void safety_check_gone(const struct sidecar *sidecar, const struct store_op *renewal);

#endif
