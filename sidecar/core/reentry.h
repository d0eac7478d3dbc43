/* Finds the grant that an owner holds already. An exclusive lock has only one grant to check. The
 * grants of a shared lock are in a hash table, so that an acquire costs the same with any number of
 * holders. */
#ifndef SIDELOCK_CORE_REENTRY_H
#define SIDELOCK_CORE_REENTRY_H

#include "sidecar/core/model.h"

/* Returns a held grant on the lock that can belong to the session and owner of `lease`, or NULL.
 * The caller must check that it does. There may be several, and the first `skip` are passed over.
 */
struct grant *reentry_find(const struct core *core, struct lock *lock, const struct lease *lease,
                           size_t skip);

/* Records that the owner of `lease` holds the grant. Returns NULL if the grant needs no entry. */
struct reentry *reentry_add(struct core *core, struct grant *grant, const struct lease *lease);

/* Accepts NULL. */
void reentry_remove(struct core *core, struct reentry *entry);

#endif
