/* Finds the grant that an owner holds already. An exclusive lock has only one to look at; the many
 * of a shared lock are in a table, so that an acquire costs the same with any number of holders. */
#ifndef SIDELOCK_CORE_REENTRY_H
#define SIDELOCK_CORE_REENTRY_H

#include "sidecar/core/model.h"

/* The only held grant on the lock that the session and owner of `lease` could have, or NULL. */
struct grant *reentry_find(const struct core *core, struct lock *lock, const struct lease *lease);

/* Records that the owner of `lease` holds the grant, in place of any earlier one. NULL if that
 * needs no record. */
struct reentry *reentry_add(struct core *core, struct grant *grant, const struct lease *lease);

/* Accepts NULL. */
void reentry_remove(struct core *core, struct reentry *entry);

#endif
