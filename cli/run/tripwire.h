/* Has the kernel kill the command's process group when the guard dies, and kill the guard when it
 * misses a deadline. Neither needs a process of ours to be alive or running. */
#ifndef SIDELOCK_CLI_RUN_TRIPWIRE_H
#define SIDELOCK_CLI_RUN_TRIPWIRE_H

#include <stdbool.h>
#include <sys/types.h>

#include "common/clock.h"

struct tripwire {
    int ends[2];
    timer_t timer;
};

/* Call it in the guard, before it connects to the sidecar. False with errno set. */
bool tripwire_open(struct tripwire *tripwire);

/* Call it in the command's process, before exec. False with errno set. */
bool tripwire_aim(const struct tripwire *tripwire, pid_t group);

/* Kills the guard at that moment, unless it is moved again. It may be NEVER. */
void tripwire_set_deadline(const struct tripwire *tripwire, nanos deadline);

#endif
