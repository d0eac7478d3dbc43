/* Passing a lock between the callers of one client, with no round trip to the sidecar.
 *
 * The sidecar offers each waiter at the head of the queue the token after that of the lease before
 * it. The client may take the offer up at any moment of the turn, and says so afterwards. That word
 * can be late by any amount, so it is honoured whatever has happened since. */
#ifndef SIDELOCK_CORE_SUCCESSION_H
#define SIDELOCK_CORE_SUCCESSION_H

#include "sidecar/core/model.h"

/* Makes the offers that are missing for the waiters behind an exclusive grant. */
void succession_offer(struct core *core, struct queue *queue, struct grant *holder, nanos now);

/* The waiting lease to which `before`, which may be NULL, has passed its lock. Returns NULL if the
 * sidecar no longer has that lock, and then the successor is told that it is lost. */
struct lease *succession_find_heir(struct core_session *session, struct lease *before,
                                   const struct core_successor *successor, nanos now);

#endif
