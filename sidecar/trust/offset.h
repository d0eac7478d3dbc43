/* The offset of Redis's clock from this sidecar's. A reply shows only that Redis read its clock
 * between the sending of the request and the arrival of the reply. So the offset is known as a
 * range, and a slow reply never looks like a step of the clock. */
#ifndef SIDELOCK_TRUST_OFFSET_H
#define SIDELOCK_TRUST_OFFSET_H

#include <stdbool.h>

#include "common/clock.h"

/* The bounds of Redis's clock minus ours. All zeroes means that they are unknown. */
struct offset {
    nanos low, high, seen_at;
};

/* Takes in a reading of Redis's clock. Returns false if that clock has stepped by more than the
 * tolerance for this TTL, after allowing for a drift of 1%. The offset then starts afresh. */
bool offset_observe(struct offset *offset, nanos reading, nanos sent_at, nanos ttl, nanos now);

/* Whether this reading would leave the range so wide that a step beyond a lease's margin could hide
 * in it. That takes a slow reply, and no narrower range from before. */
bool offset_is_too_rough(struct offset offset, nanos reading, nanos sent_at, nanos ttl, nanos now);

/* The most that Redis's clock can read now without that being a step, or NEVER if that is
 * unknown. */
nanos offset_latest(const struct offset *offset, nanos ttl, nanos now);

#endif
