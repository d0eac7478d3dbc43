/* The guard until it has the lock. */
#ifndef SIDELOCK_CLI_RUN_WAITING_H
#define SIDELOCK_CLI_RUN_WAITING_H

#include "cli/run/run.h"
#include "common/clock.h"

/* True with the lease, when the command should start. Otherwise the reason has been said, and
 * `*exit_status` is set. */
bool waiting_for_lock(const struct run *run, sidelock *handle, sidelock_lease *lease,
                      int *exit_status);

/* Sleeps until a signal, a note, an event of the library, or that moment, which may be NEVER. */
void waiting_for_input(const struct run *run, sidelock *handle, nanos until);

#endif
