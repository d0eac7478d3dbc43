/* What a sidecar's process gets from its host, on virtual time: libev's timers and fed events, the
 * clock, random numbers and the log. They take the place of the real ones when linking. */
#ifndef SIDELOCK_SIMULATION_LOOP_H
#define SIDELOCK_SIMULATION_LOOP_H

#include "tests/simulation/schedule.h"

#include <ev.h>

enum {
    LOOP_WATCHERS_MAX = 256,
};

struct ev_loop {
    struct schedule *schedule;
    unsigned pod; /* for the log */
    nanos paused_until;
    bool ended;
    /* An active timer's `active` is its place here, plus one. */
    struct alarm *alarms[LOOP_WATCHERS_MAX];
    ev_watcher *fed[LOOP_WATCHERS_MAX];
    unsigned fed_count;
};

/* An event calls this before it runs any of the product's code. False if the process has ended, or
 * if it is paused, and then the event comes again when it wakes. */
bool loop_enter(struct ev_loop *loop, event_fn *run, void *argument);

/* The same for a caller that knows that the process may run. */
void loop_switch_to(struct ev_loop *loop);

/* Whether no timer is active and nothing is fed. */
bool loop_is_empty(const struct ev_loop *loop);

#endif
