/* Where Redis's clock is, as seen from this sidecar's. A reply shows only that Redis read its clock
 * between the sending and the answer, so the offset is known as a range. A slow reply therefore
 * never looks like a step. */
#ifndef SIDELOCK_TRUST_OFFSET_H
#define SIDELOCK_TRUST_OFFSET_H

#include <stdbool.h>

#include "common/clock.h"

/* Redis's clock less ours. All zeroes is unknown. */
struct offset {
    nanos low, high, seen_at;
};

/* Takes in a reading of Redis's clock. False if that has stepped by more than `tolerance`, beyond
 * a drift of 1%; the offset then starts afresh. */
bool offset_observe(struct offset *offset, nanos reading, nanos sent_at, nanos now,
                    nanos tolerance);

/* The most that Redis's clock can read now if it has not stepped, or NEVER if that is unknown. */
nanos offset_latest(const struct offset *offset, nanos now);

#endif
