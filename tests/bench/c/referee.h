/* Counts the holders of a contended lock. An empty critical section is so short that a broken lock
 * would seldom be caught in it, so every 100 ms a holder lingers for 1 ms. That costs every library
 * the same 1%. */
#ifndef SIDELOCK_BENCH_REFEREE_H
#define SIDELOCK_BENCH_REFEREE_H

#include <stdatomic.h>
#include <unistd.h>

#include "common/clock.h"

struct referee {
    int capacity; /* 0 checks nothing */
    atomic_int inside;
    atomic_long overlaps;
    _Atomic nanos lingered;
};

static inline void referee_enter(struct referee *referee)
{
    if (referee->capacity == 0) {
        return;
    }
    if (++referee->inside > referee->capacity) {
        referee->overlaps++;
    }
    nanos now = clock_now(), last = referee->lingered;
    if (now - last > 100 * MILLISECOND &&
        atomic_compare_exchange_strong(&referee->lingered, &last, now)) {
        usleep(MILLISECOND / MICROSECOND);
    }
}

static inline void referee_leave(struct referee *referee)
{
    if (referee->capacity != 0) {
        referee->inside--;
    }
}

#endif
