/* A binary heap of timers that their owners embed. New timers are mostly the latest, and so cost no
 * more in a large heap than in a small one. All zeroes is empty. */
#ifndef SIDELOCK_CLIENT_TIMERS_H
#define SIDELOCK_CLIENT_TIMERS_H

#include <stdbool.h>
#include <stddef.h>

#include "common/clock.h"

struct timer {
    nanos at;
    size_t position;
};

struct timers {
    struct timer **heap;
    size_t count, capacity;
};

/* Adds the timer, set to NEVER, so that setting it cannot fail. False without memory. */
bool timers_add(struct timers *timers, struct timer *timer);
void timers_set(struct timers *timers, struct timer *timer, nanos at);
void timers_remove(struct timers *timers, struct timer *timer);

static inline nanos timers_next(const struct timers *timers)
{
    return timers->count > 0 ? timers->heap[0]->at : NEVER;
}

/* The earliest timer if it is due, which stays in the heap; or NULL. */
static inline struct timer *timers_due(const struct timers *timers, nanos now)
{
    return timers_next(timers) <= now ? timers->heap[0] : NULL;
}

/* Leaves the heap empty and usable. */
void timers_free(struct timers *timers);

#endif
