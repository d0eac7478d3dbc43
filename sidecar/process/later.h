/* Work for the end of this turn of the event loop, such as one write for many replies. */
#ifndef SIDELOCK_PROCESS_LATER_H
#define SIDELOCK_PROCESS_LATER_H

#include <ev.h>

/* The watcher is never started, only fed. libev runs fed watchers by priority until none is left,
 * so work that is scheduled by other such work still runs before the loop sleeps. */
static inline void later_init(ev_idle *later, void (*run)(struct ev_loop *, ev_idle *, int),
                              void *data)
{
    ev_idle_init(later, run);
    ev_set_priority(later, EV_MINPRI);
    later->data = data;
}

/* Scheduling it again before it has run changes nothing. */
static inline void later_schedule(struct ev_loop *loop, ev_idle *later)
{
    if (!ev_is_pending(later)) {
        ev_feed_event(loop, later, EV_CUSTOM);
    }
}

/* Required before its memory is freed. */
static inline void later_cancel(struct ev_loop *loop, ev_idle *later)
{
    ev_clear_pending(loop, later);
}

#endif
