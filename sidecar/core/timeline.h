/* The times of a lease, which all follow from the TTL. They count from the `valid_from` of the last
 * write that Redis confirmed, which is a little before that write was sent. With the default TTL of
 * 30 s they are:
 *
 *    10 s    the sidecar renews the lease, and retries if that fails
 *    24.7 s  if no renewal is confirmed, the sidecar tells the holder that the lease is lost
 *    25.9 s  a holder that hears nothing gives up by its own clock
 *    29.7 s  the lease ends, and the holder has stopped
 *    30 s    the earliest moment at which Redis lets the key expire */
#ifndef SIDELOCK_CORE_TIMELINE_H
#define SIDELOCK_CORE_TIMELINE_H

#include "sidecar/core/core.h"

/* A pod's turn: how long it may pass a lock among its own waiters after Redis granted it. If the
 * lock has changed hands only a few times, the turn is longer. Otherwise the round trip between two
 * turns would take a large part of the time. */
#define TIMELINE_TURN (10 * MILLISECOND)
#define TIMELINE_LONG_TURN (18 * MILLISECOND)

/* How long a shared grant or a permit waits for the pod's next caller after a release. On a
 * busy host, the scheduler often keeps that caller away for a millisecond. */
#define TIMELINE_SPARE (2 * MILLISECOND)

static inline nanos timeline_turn(unsigned hand_overs)
{
    return hand_overs < 32 ? TIMELINE_LONG_TURN : TIMELINE_TURN;
}

/* What is taken off a duration because Redis's clock may run faster than ours, and counts whole
 * milliseconds. */
static inline nanos timeline_drift(nanos duration)
{
    return duration / 100 + 2 * MILLISECOND;
}

/* When a lease ends, if Redis keeps its key for `duration` from a write sent at `sent_at`. */
static inline nanos timeline_end(nanos sent_at, nanos duration)
{
    return clock_after(sent_at, duration - timeline_drift(duration));
}

/* How long before the end of such a lease its holder is told to stop. */
static inline nanos timeline_notice(nanos duration)
{
    return duration / 6;
}

/* The validity that a client is told. The client's deadline is a little later than the moment at
 * which the sidecar gives up. So if one lease is not renewed in time, the sidecar can report it and
 * extend the session's other leases, before the client gives up on all of them. */
static inline struct core_validity timeline_validity(nanos end, nanos notice)
{
    nanos grace = notice - notice / 4;
    return (struct core_validity){end == NEVER ? NEVER : end - grace, grace};
}

#endif
