/* Sets of a Cluster's slots. Any other Redis counts as having only slot 0. */
#ifndef SIDELOCK_TRUST_SLOTS_H
#define SIDELOCK_TRUST_SLOTS_H

#include <stdint.h>

#include "common/text.h"

enum {
    SLOTS_MAX = 16384
};

/* All zeroes is the empty set. */
struct slots {
    unsigned end; /* no slot is at or above this, and the bits from here on are undefined */
    uint64_t words[SLOTS_MAX / 64];
};

/* Reads ranges such as "0-99 200", and leaves out whatever is not below `limit`. */
void slots_read(struct slots *slots, struct text ranges, unsigned limit);

static inline bool slots_have(const struct slots *slots, unsigned slot)
{
    return slot < slots->end && slots->words[slot / 64] >> slot % 64 & 1;
}

bool slots_overlap(const struct slots *a, const struct slots *b);

/* The first slot at or after `from`, or SLOTS_MAX. */
static inline unsigned slots_next(const struct slots *slots, unsigned from)
{
    for (; from < slots->end; from += 64 - from % 64) {
        uint64_t rest = slots->words[from / 64] >> from % 64;
        if (rest) {
            return from + (unsigned)__builtin_ctzll(rest);
        }
    }
    return SLOTS_MAX;
}

#define SLOTS_EACH(slot, slots)                                                                    \
    for (unsigned(slot) = slots_next(slots, 0); (slot) < SLOTS_MAX;                                \
         (slot) = slots_next(slots, (slot) + 1))

#endif
