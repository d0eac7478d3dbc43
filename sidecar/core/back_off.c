#include "sidecar/core/back_off.h"

#define FIRST_PAUSE (10 * MILLISECOND)
#define LONGEST_PAUSE (500 * MILLISECOND)

/* This is xorshift64. Its state belongs to the core, so that a simulation can be replayed. */
static nanos random_below(struct core *core, nanos bound)
{
    core->random ^= core->random << 13;
    core->random ^= core->random >> 7;
    core->random ^= core->random << 17;
    return bound > 0 ? (nanos)(core->random % (uint64_t)bound) : 0;
}

nanos back_off(struct core *core, unsigned failures)
{
    nanos longest = clock_min(LONGEST_PAUSE, core->config.ttl / 30);
    nanos pause = clock_min(FIRST_PAUSE << (failures < 8 ? failures : 8), longest);
    return pause / 2 + random_below(core, pause / 2);
}
