/* A queue's requests to Redis: when to ask, how many at once, and what to do with the answers. */
#ifndef SIDELOCK_CORE_ASK_H
#define SIDELOCK_CORE_ASK_H

#include "sidecar/core/queue.h"

/* Asks as far as is useful now, for a queue that has waiters. Returns when to try again, or NEVER.
 */
nanos ask_for_waiters(struct core *core, struct queue *queue, nanos now);

/* Gives up the pod's place in Redis's queue, unless an answer about it is on its way. */
void ask_leave(struct core *core, struct queue *queue, nanos now);

#endif
