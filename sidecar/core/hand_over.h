/* Passing a grant between the callers of this pod, with no round trip to Redis.
 *
 * Redis sets a range of tokens aside with a grant that several callers want. For the length of the
 * pod's turn, a release then gives the grant to the first waiter, if that asks for the same
 * capacity and has no options.
 *
 * Shared holders and permits seldom wait for each other, so there the next caller has often not
 * come yet. A grant that left room for others is therefore kept for a moment, as a spare. A lock
 * has spares only while nobody in the pod waits for it. */
#ifndef SIDELOCK_CORE_HAND_OVER_H
#define SIDELOCK_CORE_HAND_OVER_H

#include "sidecar/core/model.h"

/* Detaches a released claim and returns true, if its grant stays in the pod. */
bool hand_over_released(struct core *core, struct claim *claim, nanos now);

/* Takes a grant that was won for a waiter who has gone. The grant becomes a spare, or is
 * released. */
void hand_over_unwanted(struct core *core, struct grant *grant, nanos now);

/* Gives the lock's spare grants to its waiters, and releases each spare that the first waiter
 * cannot take. Returns whether it released any. Those releases are sent in the grants' next
 * reviews. */
bool hand_over_spares(struct core *core, struct queue *queue, nanos now);

#endif
