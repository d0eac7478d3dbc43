/* Gives each lease a numbered slot, so that Status can page through them while they come and go. */
#ifndef SIDELOCK_CORE_REPORT_H
#define SIDELOCK_CORE_REPORT_H

#include "sidecar/core/model.h"

void report_add(struct core *core, struct lease *lease);
void report_remove(struct core *core, struct lease *lease);

#endif
