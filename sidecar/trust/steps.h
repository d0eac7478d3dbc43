/* Helpers that the files of sidecar/trust share. No other folder uses them. */
#ifndef SIDELOCK_TRUST_STEPS_H
#define SIDELOCK_TRUST_STEPS_H

#include "sidecar/trust/timing.h"
#include "sidecar/trust/trust.h"

enum {
    STORM_LEAST = 3 /* this many base epochs in quick succession are a storm */
};

static inline bool trust_has_fresh_look(const struct trust *trust, nanos now)
{
    return trust->looked_at != 0 && now - trust->looked_at < trust_look_life(trust->config->ttl);
}

static inline nanos interval(const struct trust *trust)
{
    return trust_interval(trust->config->ttl);
}

static inline bool is_within_ttl(const struct trust *trust, nanos moment, nanos now)
{
    return moment != 0 && now - moment < trust->config->ttl;
}

static inline void check_by(struct trust *trust, nanos at)
{
    trust->check_at = clock_min(trust->check_at, at);
}

/* A pause as long as the time since `since`, within the bounds. Each pause is thus twice as long as
 * the one before. */
static inline nanos growing_pause(nanos since, nanos now, nanos least, nanos most)
{
    return clock_min(clock_max(now - since, least), most);
}

static inline void distrust(struct trust *trust, enum cause doubt, nanos now)
{
    if (trust->state == TRUST_CHECKED) {
        trust->state = TRUST_UNCHECKED;
    }
    if (doubt != CAUSE_NONE && trust->state != TRUST_REPLACED) {
        trust->doubt = doubt;
    }
    check_by(trust, now);
}

/* Returns false, and stops trusting the primary, if Redis's clock has stepped. */
static inline bool observe_clock(struct trust *trust, nanos reading, nanos sent_at, nanos now)
{
    bool is_steady = offset_observe(&trust->offset, reading, sent_at, trust->config->ttl, now);
    if (!is_steady) {
        distrust(trust, CAUSE_CLOCK, now);
    }
    return is_steady;
}

#endif
