/* Reports deadlocks, and never breaks them. It finds this sidecar's holders whose owners have long
 * been waiting for another lock. For each it stores a blockage in Redis, which says what the holder
 * waits for. It then follows the blockages in search of a cycle.
 *
 * A session is examined only BLOCKAGE_AGE after one of its waits began, so a short wait costs no
 * more than noting the time. A long wait costs nothing further if its owner holds no lock. */
#ifndef SIDELOCK_CORE_BLOCKED_H
#define SIDELOCK_CORE_BLOCKED_H

#include "sidecar/core/model.h"

void blocked_init(struct blocked *blocked);

void blocked_review(struct core *core, nanos now);

/* Leaves the blockages in Redis to expire. With `unanswered`, the store will never answer the
 * operations in flight. */
void blocked_end(struct core *core, bool unanswered);

#endif
