/* That no pause is longer than it has to be. A probe waits for a lock that nobody else wants, and
 * must be granted by a given moment. */
#ifndef SIDELOCK_SIMULATION_PROBE_H
#define SIDELOCK_SIMULATION_PROBE_H

#include "tests/simulation/fleet.h"

/* An event of a fleet: every pod must be granted a lock promptly. */
event_fn probe_fleet;

/* In a run of maintenance, a call that waits from now on must be granted by `due`, and later ones
 * promptly. The next fault waits for that. */
void probe_recovery(struct fleet *fleet, nanos due);

/* In a run of maintenance, a sidecar that has just started must grant promptly. */
void probe_newcomer(struct pod *pod);

/* The pod must promptly be granted a lock, and keeps it for as long as it lives. Returns its name.
 */
const char *probe_hold(struct pod *pod);

/* The pod must be granted that lock by `due`. */
void probe_await(struct pod *pod, const char *name, nanos due);

/* Whether it is a probe's lock, which the audit does not follow. */
static inline bool probe_owns(struct text name)
{
    return lock_number(name) == NAMES;
}

#endif
