/* Seeing to it that a release lands.
 *
 * A sidecar that restarts has forgotten its leases, so one that was unlocked meanwhile is resumed
 * and released at its successor. It is kept for that, as UNLOCKED, until Redis has confirmed its
 * release or its validity is over.
 *
 * A release that did arrive may have passed the same grant on to another client of the sidecar, and
 * its repeat would free the lock under that one. So a release that may have arrived is repeated
 * only if it was sent too late for a hand-over. */
#ifndef SIDELOCK_CLIENT_RELEASES_H
#define SIDELOCK_CLIENT_RELEASES_H

#include "client/calls.h"

/* Ends a lease that was granted, which must not be used again. `call` is a new CALL_RELEASE, which
 * may be completed at once, or NULL if nobody wants the answer. */
void releases_unlock(sidelock *sl, struct lease *lease, struct call *call, nanos now);

/* Sends a Release once, if the session knows the lease, and ignores the answer. */
void releases_send_once(sidelock *sl, struct lease *lease);

/* Moves the releases that are due into the link's output, and returns whether that was all of them.
 * The resumes of all held leases must be there already. */
bool releases_send_due(sidelock *sl);

/* The answer to `call` says that nothing of its lease is left to release. */
void releases_confirm(sidelock *sl, const struct call *call);

#endif
