/* One-shot timers. */
#ifndef SIDELOCK_PROCESS_TIMER_H
#define SIDELOCK_PROCESS_TIMER_H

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

#endif
