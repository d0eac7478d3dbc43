/* Finds this sidecar's holders whose owners have long been waiting, tells Redis of each with a
 * blockage, and searches from there for deadlocks. It only reports them.
 *
 * A session is looked at BLOCKAGE_AGE after one of its waits begins, so a short wait pays only for
 * noting the time. Nothing more is done for a long one whose owner holds nothing. */
#ifndef SIDELOCK_CORE_BLOCKED_H
#define SIDELOCK_CORE_BLOCKED_H

#include "sidecar/core/model.h"

void blocked_init(struct blocked *blocked);

void blocked_review(struct core *core, nanos now);

/* Leaves what Redis has to run out. With `unanswered`, the store will never answer. */
void blocked_end(struct core *core, bool unanswered);

#endif
