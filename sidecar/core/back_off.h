/* How long to wait after a failure. */
#ifndef SIDELOCK_CORE_BACK_OFF_H
#define SIDELOCK_CORE_BACK_OFF_H

#include "sidecar/core/model.h"

/* The pause after `failures` failures in a row. Half of it is random. */
nanos back_off(struct core *core, unsigned failures);

#endif
