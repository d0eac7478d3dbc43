/* This process's own memory. */
#ifndef SIDELOCK_MEMORY_RESIDENT_H
#define SIDELOCK_MEMORY_RESIDENT_H

#include "sidecar/memory/budget.h"

/* Call it once. Without /proc it logs a warning, and the gauge shows the peak so far. */
const struct memory_gauge *resident_gauge(void);

#endif
