/* A capacity says how many may hold a lock. It is CAPACITY_EXCLUSIVE, CAPACITY_SHARED, or else a
 * limit on the number of permits. */
#ifndef SIDELOCK_CORE_CAPACITY_H
#define SIDELOCK_CORE_CAPACITY_H

#include <stdbool.h>
#include <stdint.h>

#define CAPACITY_EXCLUSIVE 0U
#define CAPACITY_SHARED UINT32_MAX

static inline bool capacity_is_permits(uint32_t capacity)
{
    return capacity != CAPACITY_EXCLUSIVE && capacity != CAPACITY_SHARED;
}

/* Whether two owners with these capacities can ever hold a lock together. Two permits can, within
 * the smaller of their limits. */
static inline bool capacities_overlap(uint32_t a, uint32_t b)
{
    return a == CAPACITY_SHARED ? b == a : capacity_is_permits(a) && capacity_is_permits(b);
}

/* Whether an owner that has a grant with the capacity `held` can re-enter it with the capacity
 * `wanted`. */
static inline bool capacity_covers(uint32_t held, uint32_t wanted)
{
    return held == wanted || (held == CAPACITY_EXCLUSIVE && wanted == CAPACITY_SHARED);
}

#endif
