/* How long leases last, on this process's clock. */
#ifndef SIDELOCK_CLIENT_SESSION_VALIDITY_H
#define SIDELOCK_CLIENT_SESSION_VALIDITY_H

#include "common/wire.h"

/* This process's CLOCK_BOOTTIME differs from the sidecar's if they are in different time
 * namespaces. The sidecar says when it read a request. That was after the request was made, so it
 * shows the most that its clock can lead by, and moments brought forward by that much are never
 * late, however long a message lay in the socket.
 *
 * Version 0.1 does not say. Its clock is taken to be this one until a message seems to come from
 * the future, which makes each moment no later than the earlier of a message's two forms. */
struct sidecar_clock {
    nanos lead;
    bool is_measured;
};

/* All zeroes is the state for a new session. `read_at` is on the sidecar's clock, or 0. */
void sidecar_clock_measure(struct sidecar_clock *clock, nanos asked_at, nanos read_at);

/* A moment of the sidecar's, which was `left` away when it was sent, on this process's clock.
 * `left` is NEVER if it is not known. `now` is any time after the message arrived. */
nanos sidecar_clock_read(struct sidecar_clock *clock, nanos moment, nanos left, nanos now);

struct validity {
    nanos held_until; /* the lease counts as lost from then */
    nanos ends_at;    /* somebody else may be granted from then */
    nanos as_sent;    /* `held_until` on the sidecar's clock, to resume with */
};

#define VALIDITY_NONE ((struct validity){0, 0, 0})
#define VALIDITY_ENDLESS ((struct validity){NEVER, NEVER, NEVER})

/* `absent` for NULL. `now` is any time after the message arrived. */
struct validity validity_from_wire(struct sidecar_clock *clock,
                                   const Sidelock__V1__Validity *message, struct validity absent,
                                   nanos now);

static inline struct validity validity_later(struct validity a, struct validity b)
{
    return a.held_until >= b.held_until ? a : b;
}

static inline struct validity validity_within(struct validity validity, struct validity limit)
{
    return (struct validity){clock_min(validity.held_until, limit.held_until),
                             clock_min(validity.ends_at, limit.ends_at),
                             clock_min(validity.as_sent, limit.as_sent)};
}

#endif
