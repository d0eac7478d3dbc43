#include "sidecar/trust/offset.h"

#include "sidecar/trust/timing.h"

/* A step can hide in the drift, so no more is allowed for than the margin of a lease covers. */
static nanos drift(const struct offset *offset, nanos ttl, nanos now)
{
    return clock_min((now - offset->seen_at) / 100, trust_margin(ttl) - trust_clock_tolerance(ttl));
}

static nanos clamp(nanos value, nanos least, nanos most)
{
    return clock_min(clock_max(value, least), most);
}

bool offset_observe(struct offset *offset, nanos reading, nanos sent_at, nanos ttl, nanos now)
{
    nanos tolerance = trust_clock_tolerance(ttl);
    struct offset seen = {reading - now, reading - sent_at, now};
    nanos low = offset->low - drift(offset, ttl, now);
    nanos high = offset->high + drift(offset, ttl, now);
    bool is_first = offset->seen_at == 0;
    bool has_stepped = !is_first && (seen.low > high + tolerance || seen.high < low - tolerance);
    if (!is_first && !has_stepped) {
        /* The range moves only as fast as a clock may drift. Small steps therefore add up until
         * they count as a break. */
        seen.low = clamp(seen.low, low, high);
        seen.high = clamp(seen.high, low, high);
    }
    *offset = seen;
    return !has_stepped;
}

bool offset_is_too_rough(struct offset offset, nanos reading, nanos sent_at, nanos ttl, nanos now)
{
    return offset_observe(&offset, reading, sent_at, ttl, now) &&
           offset.high - offset.low > TRUST_INTERVAL_MAX;
}

nanos offset_latest(const struct offset *offset, nanos ttl, nanos now)
{
    nanos allowance = drift(offset, ttl, now) + trust_clock_tolerance(ttl);
    return offset->seen_at == 0 ? NEVER : now + offset->high + allowance;
}
