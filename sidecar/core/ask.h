/* An ask makes a queue's requests to Redis. It decides when to ask, how many requests to send at
 * once, and what to do with the answers.
 *
 * A request belongs to the queue and not to a waiter. What it wins goes to the waiter that is first
 * by then. So the pod keeps its place among the pods when a waiter leaves. */
#ifndef SIDELOCK_CORE_ASK_H
#define SIDELOCK_CORE_ASK_H

#include "sidecar/core/queue.h"

/* Sends the requests that are useful now. It frees a queue that has been empty for long enough. */
void ask_review(struct core *core, struct queue *queue, nanos now);

/* Frees a queue that has no waiters, with its ask. Its grants are left as they are. */
void ask_end(struct core *core, struct queue *queue);

#endif
