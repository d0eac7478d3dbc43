/* How long to wait between attempts. */
#ifndef SIDELOCK_REDIS_TIMER_H
#define SIDELOCK_REDIS_TIMER_H

#include "sidecar/process/timer.h"

/* Nothing at first, then from 25 ms doubling to `longest`, which is at most a second. Up to a
 * quarter is taken off by chance, so that a fleet does not come back in step. */
static inline nanos timer_backoff(unsigned failures, nanos longest)
{
    if (failures == 0) {
        return 0;
    }
    nanos delay = failures > 6 ? longest : clock_min(longest, (25 * MILLISECOND) << (failures - 1));
    return delay - clock_now() % 1021 * delay / 4096;
}

#endif
