/* Every process below this one, whatever group or session it has moved to. */
#ifndef SIDELOCK_CLI_RUN_DESCENDANTS_H
#define SIDELOCK_CLI_RUN_DESCENDANTS_H

#include <stdbool.h>
#include <sys/types.h>

#include "common/clock.h"

/* One that forks during a search is missed, so search again this often until none is left. */
#define DESCENDANTS_SEARCH_INTERVAL (100 * MILLISECOND)

/* Makes their orphans children of this process, so that having no child means having no descendant.
 * A fork does not inherit that. False with errno set. */
bool descendants_adopt(void);

/* Signals those outside `spared_group`, which may be 0. Without a /proc of this PID namespace it
 * finds none. */
void descendants_signal(int signal, pid_t spared_group);

#endif
