/* The times that this folder uses, which follow from the TTL. Each figure is for the default TTL of
 * 30 s. */
#ifndef SIDELOCK_TRUST_TIMING_H
#define SIDELOCK_TRUST_TIMING_H

#include "common/clock.h"

/* How soon a check-in is repeated if it failed, or did not bring what was needed. */
#define TRUST_RETRY_GAP (50 * MILLISECOND)

#define TRUST_INTERVAL_MAX SECOND

/* 1 s: how often a sidecar that is in use checks in, and how often some sidecar of the fleet makes
 * a look. */
static inline nanos trust_interval(nanos ttl)
{
    return clock_min(TRUST_INTERVAL_MAX, ttl / 18);
}

/* 5 s: how old the last look may be when a grant or a renewal is answered. A holder that has moved
 * to a new primary leaves its key on the old primary. That key must last for longer than this time,
 * during which the old primary can still grant. */
static inline nanos trust_look_life(nanos ttl)
{
    return ttl / 6;
}

/* 0.3 s: how far Redis's clock may be from where it is expected without that being a break. A
 * longer TTL does not raise it, as the sidecar must also notice the steps that end other pods'
 * keys. */
static inline nanos trust_clock_tolerance(nanos ttl)
{
    return clock_min(clock_max(ttl / 100, 2 * MILLISECOND), 300 * MILLISECOND);
}

/* 1.3 s: what is taken off each lease for a step of the clock that nobody sees. If the sidecars
 * that could see it are cut off, a new sidecar finds only a longer gap between two check-ins. So a
 * step can also hide in the usual gap. */
static inline nanos trust_margin(nanos ttl)
{
    return trust_interval(ttl) + trust_clock_tolerance(ttl);
}

/* 0.5 s: how long a call is held back for a roll call or an admission, before it is refused. */
static inline nanos trust_patience(nanos ttl)
{
    return clock_min(500 * MILLISECOND, ttl / 4);
}

/* 28.8 s after the look: until when a sidecar that checked in after `looked_at` counts on being
 * listed. */
static inline nanos trust_membership_end(nanos looked_at, nanos life)
{
    return looked_at + life - life / 25;
}

#endif
