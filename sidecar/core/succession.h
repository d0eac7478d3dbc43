/* Lets a client pass a lock between its own callers, with no round trip to the sidecar.
 *
 * The sidecar makes an offer for each of the client's waiters at the head of the queue. The offer
 * names the lease that the waiter will follow, and gives it the next token. The client may use an
 * offer at any moment of the pod's turn, and tells the sidecar afterwards. That message can be late
 * by any amount, so the sidecar honours it whatever has happened since. */
#ifndef SIDELOCK_CORE_SUCCESSION_H
#define SIDELOCK_CORE_SUCCESSION_H

#include "sidecar/core/model.h"

/* Makes the offers that are missing for the waiters behind an exclusive grant. */
void succession_offer(struct core *core, struct queue *queue, struct grant *holder, nanos now);

/* Returns the waiting lease to which `before` has passed its lock. `before` may be NULL. If the
 * sidecar no longer has that lock, this tells the successor that it is lost, and returns NULL. */
struct lease *succession_find_heir(struct core_session *session, struct lease *before,
                                   const struct core_successor *successor, nanos now);

#endif
