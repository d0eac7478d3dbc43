#include "sidecar/core/terms.h"

#include "sidecar/core/timeline.h"
#include "sidecar/process/must.h"

struct limits *limits_copy(const struct limits *limits)
{
    if (!limits) {
        return NULL;
    }
    struct limits *copy = must_allocate(malloc(sizeof *copy));
    *copy = *limits;
    copy->success = NULL;
    return copy;
}

struct limits *limits_new(const struct core *core, const struct terms *terms, nanos sent_at,
                          nanos now)
{
    if (!terms->max_hold && !terms->min_hold && !terms->crash_delay && !terms->once) {
        return NULL;
    }
    return limits_copy(&(struct limits){
        .end = terms->max_hold ? timeline_end(sent_at, terms->max_hold) : NEVER,
        .notice = timeline_notice(clock_min(core->config.ttl, terms->max_hold)),
        .closed_until = terms->min_hold ? now + terms->min_hold : 0,
        .crash_delay = terms->crash_delay,
        .once = terms->once,
    });
}

void limits_tighten(struct limits **limits, const struct limits *other)
{
    if (!*limits) {
        *limits = limits_copy(other);
    } else if (other && other->end < (*limits)->end) {
        (*limits)->end = other->end;
        (*limits)->notice = other->notice;
    }
}
