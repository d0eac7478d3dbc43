/* Finds the grant that an owner holds already. An exclusive lock has only one to look at; the many
 * of a shared lock are in a table, so that an acquire costs the same with any number of holders. */
#ifndef SIDELOCK_CORE_REENTRY_H
#define SIDELOCK_CORE_REENTRY_H

#include "sidecar/core/model.h"

/* A claim on the lock by a valid lease with the same session and owner as `lease`, or NULL. */
struct claim *reentry_find(struct core *core, struct lock *lock, const struct lease *lease,
                           nanos now);

/* Records that the owner of `lease` holds the grant, unless that is known or needs no record. */
void reentry_add(struct core *core, struct grant *grant, const struct lease *lease);

void reentry_remove(struct core *core, struct grant *grant);

#endif
