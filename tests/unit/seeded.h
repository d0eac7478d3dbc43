/* Random numbers for property tests. A failure replays, as the seeds are fixed. */
#ifndef SIDELOCK_TESTS_SEEDED_H
#define SIDELOCK_TESTS_SEEDED_H

#include <stdint.h>

/* Below `bound`. The state is any number; this is a 64-bit LCG's upper half. */
static inline uint32_t seeded_below(uint64_t *state, uint32_t bound)
{
    *state = *state * UINT64_C(6364136223846793005) + 1;
    return (uint32_t)(*state >> 32) % bound;
}

#endif
