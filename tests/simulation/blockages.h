/* Owners that hold one lock as they wait for another: deadlocks, and the revoke that breaks one. */
#ifndef SIDELOCK_SIMULATION_BLOCKAGES_H
#define SIDELOCK_SIMULATION_BLOCKAGES_H

#include "tests/simulation/fleet.h"

/* As core_events.deadlocked, with the sidecar as its context. */
void blockages_check_report(void *context, const struct deadlock_step *steps, size_t count);

/* A core has told the job that it is revoked. */
void blockages_note_revoked(const struct job *revoked);

/* A core has cancelled the job's wait for such a reason. */
void blockages_check_dismissal(const struct job *job);

void blockages_check_step(struct fleet *fleet);

#endif
