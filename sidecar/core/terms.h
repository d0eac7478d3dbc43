/* A lease's options. They are durations (terms) while it is asked for, and moments (limits) once it
 * is granted. */
#ifndef SIDELOCK_CORE_TERMS_H
#define SIDELOCK_CORE_TERMS_H

#include "sidecar/core/model.h"

static inline bool terms_equal(const struct terms *a, const struct terms *b)
{
    return a->capacity == b->capacity && a->max_hold == b->max_hold && a->min_hold == b->min_hold &&
           a->crash_delay == b->crash_delay && a->once == b->once && a->has_value == b->has_value;
}

/* Returns NULL if the terms have no options. Each option counts from the safe end of the round
 * trip: max_hold from `sent_at`, and min_hold from `now`. */
struct limits *limits_new(const struct core *core, const struct terms *terms, nanos sent_at,
                          nanos now);

/* Returns NULL for NULL. The copy has no success. */
struct limits *limits_copy(const struct limits *limits);

/* Makes `*limits` end no later than `other`. Either may be NULL. */
void limits_tighten(struct limits **limits, const struct limits *other);

/* When the holder is to be told that max_hold is reached, or NEVER. */
static inline nanos limits_notice_at(const struct limits *limits)
{
    return limits && limits->end != NEVER ? limits->end - limits->notice : NEVER;
}

static inline bool limits_are_over(const struct limits *limits, nanos now)
{
    return now >= limits_notice_at(limits);
}

#endif
