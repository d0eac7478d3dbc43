/* The times of a lease, all derived from the TTL. With the default of 30 s, counted from the
 * `valid_from` of the last write that Redis confirmed, which is a little before its sending:
 *
 *    10 s    renew; a failure is retried
 *    24.7 s  no confirmation: the sidecar tells the holder that it lost
 *    25.9 s  a holder that hears nothing gives up by its own clock
 *    29.7 s  the lease ends; the holder has stopped
 *    30 s    the earliest that Redis lets the key expire */
#ifndef SIDELOCK_CORE_TIMELINE_H
#define SIDELOCK_CORE_TIMELINE_H

#include "sidecar/core/core.h"

/* How long a lock may pass between local waiters after Redis granted it. Slow holders get longer,
 * or the round trip between turns would be a large part of their time. */
#define TIMELINE_TURN (10 * MILLISECOND)
#define TIMELINE_LONG_TURN (18 * MILLISECOND)

/* How long a shared grant or a permit waits for the pod's next caller after a release. */
#define TIMELINE_SPARE MILLISECOND

static inline nanos timeline_turn(unsigned hand_overs)
{
    return hand_overs < 32 ? TIMELINE_LONG_TURN : TIMELINE_TURN;
}

/* The allowance for Redis's clock running faster than ours, and counting whole milliseconds. */
static inline nanos timeline_drift(nanos duration)
{
    return duration / 100 + 2 * MILLISECOND;
}

/* When a lease ends, if Redis keeps its key for `duration` from a write sent at `sent_at`. */
static inline nanos timeline_end(nanos sent_at, nanos duration)
{
    return clock_after(sent_at, duration - timeline_drift(duration));
}

/* How long before the end of such a lease its holder is told. */
static inline nanos timeline_notice(nanos duration)
{
    return duration / 6;
}

/* The holder's own deadline is a little after the sidecar's. The sidecar can then report one late
 * lease and extend the session's others before their holder gives up on them all. */
static inline struct core_validity timeline_validity(nanos end, nanos notice)
{
    nanos grace = notice - notice / 4;
    return (struct core_validity){end == NEVER ? NEVER : end - grace, grace};
}

#endif
