/* For a program of several processes that share one session, so that its locks are freed only when
 * all are gone. Not installed: link the target sidelock_objects. */
#ifndef SIDELOCK_CLIENT_SHARING_H
#define SIDELOCK_CLIENT_SHARING_H

#include "client/sidelock.h"
#include "common/clock.h"

/* Receives each connection that will carry a session, before any request is written to it. An
 * earlier connection is no longer needed then. The others must only keep the descriptor open: they
 * must not read, write or shut it down. False refuses the connection, and another is tried later.
 *
 * It runs on any thread with the handle locked, so it must not block, fork or call the library. */
typedef bool sharing_hook(int descriptor, void *context);

/* Call both before the first lock. The label names the session in Status, and is copied. */
void sharing_set_hook(sidelock *handle, sharing_hook *hook, void *context);
void sharing_set_label(sidelock *handle, const char *label);

/* Unlocks a lease under which no work was begun, so that it earns no min_hold. It does not wait.
 * A lease that does not exist is harmless. */
void sharing_give_back(sidelock *handle, const sidelock_lease *lease);

/* Moments on CLOCK_BOOTTIME. Renewals move both forward and raise no event, so ask again before
 * `held_until`. A loss may bring both back, and raises one. */
struct sharing_times {
    nanos held_until; /* when the lease counts as lost */
    nanos ends_at;    /* when the work must have stopped, as somebody else may be granted */
};

/* OK, LOST (which sets sidelock_last_error), or NOT_HELD with both times 0. */
sidelock_result sharing_lease_times(sidelock *handle, const sidelock_lease *lease,
                                    struct sharing_times *times);

#endif
