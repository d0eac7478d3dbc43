/* The one look inside a core, as its interface cannot show memory that nothing refers to. */
#ifndef SIDELOCK_SIMULATION_CORE_REMAINS_H
#define SIDELOCK_SIMULATION_CORE_REMAINS_H

#include "sidecar/core/core.h"

/* Whether it has no lease, no waiter, and nothing for any name. */
bool core_remains_are_none(const struct core *core);

#endif
