/* A timer for a moment on CLOCK_BOOTTIME. libev's timers stand still while the host is suspended,
 * so one that was far ahead would ring long after its moment. */
#ifndef SIDELOCK_PROCESS_ALARM_H
#define SIDELOCK_PROCESS_ALARM_H

#include <ev.h>

#include "common/clock.h"

struct alarm {
    struct ev_loop *loop;
    ev_io expiry;
    ev_timer overdue; /* for a moment that has passed, which needs no system call */
    nanos at;         /* what the descriptor is set for, or NEVER */
    void (*ring)(void *argument);
    void *argument;
};

/* It rings after input that arrived in the same turn, which may make it moot. */
void alarm_start(struct alarm *alarm, struct ev_loop *loop, void (*ring)(void *argument),
                 void *argument);

/* It rings at this moment or sooner. After it has rung, it must be set again. */
void alarm_ring_by(struct alarm *alarm, nanos moment);

void alarm_stop(struct alarm *alarm);

#endif
