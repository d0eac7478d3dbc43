/* Seeing to it that the fleet knows of a job's success. */
#ifndef SIDELOCK_CLI_RUN_ONCE_H
#define SIDELOCK_CLI_RUN_ONCE_H

#include "cli/run/run.h"

/* For a success whose release was not confirmed. The sidecar goes on trying, but a cron job's pod
 * ends with `run`, and the job would be run again. So this waits out a failover or a restart. */
void once_confirm(const struct run *run, sidelock *handle, nanos granted_at);

#endif
