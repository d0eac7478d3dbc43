/* One-shot timers, and how long to wait between attempts. */
#ifndef SIDELOCK_REDIS_TIMER_H
#define SIDELOCK_REDIS_TIMER_H

#include <ev.h>

#include "common/clock.h"

/* It runs after input that arrived in the same turn, which may make it moot. */
static inline void timer_init(ev_timer *timer, void (*run)(struct ev_loop *, ev_timer *, int),
                              void *data)
{
    ev_timer_init(timer, run, 0, 0);
    ev_set_priority(timer, -1);
    timer->data = data;
}

static inline void timer_set(struct ev_loop *loop, ev_timer *timer, nanos delay)
{
    ev_timer_stop(loop, timer);
    ev_timer_set(timer, clock_seconds(delay), 0);
    ev_timer_start(loop, timer);
}

/* Nothing at first, then from 25 ms doubling to a second. Up to a quarter is taken off by chance,
 * so that a fleet does not come back in step. */
static inline nanos timer_backoff(unsigned failures)
{
    if (failures == 0) {
        return 0;
    }
    nanos delay = failures > 6 ? SECOND : (25 * MILLISECOND) << (failures - 1);
    return delay - clock_now() % 1021 * delay / 4096;
}

#endif
