/* Has the kernel kill the job's process groups when the guard dies, and kill the guard when it
 * misses a deadline. Neither needs a process of ours to be alive or running. */
#ifndef SIDELOCK_CLI_RUN_TRIPWIRE_H
#define SIDELOCK_CLI_RUN_TRIPWIRE_H

#include <stdbool.h>
#include <sys/types.h>

#include "common/clock.h"

enum {
    TRIPWIRE_GROUPS_MAX = 1024 /* besides the command's */
};

struct wire {
    pid_t group;
    int ends[2];
};

struct tripwire {
    struct wire command;
    struct wire others[TRIPWIRE_GROUPS_MAX];
    size_t other_count;
    timer_t timer;
};

/* Call it in the guard. False with errno set. */
bool tripwire_open(struct tripwire *tripwire);

/* Call it in the command's process, before exec. False with errno set. */
bool tripwire_aim(const struct tripwire *tripwire, pid_t group);

/* Adds another group, unless it is there, or there is no room or no descriptor for it. */
void tripwire_add_group(struct tripwire *tripwire, pid_t group);

/* Makes room, by forgetting the added groups that have no process left. */
void tripwire_forget_empty_groups(struct tripwire *tripwire);

/* From now on, the guard's death kills nobody. Call it once at most. */
void tripwire_take_down(struct tripwire *tripwire);

/* Kills the guard at that moment, unless it is moved again. It may be NEVER. */
void tripwire_set_deadline(const struct tripwire *tripwire, nanos deadline);

#endif
