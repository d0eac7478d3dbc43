#include "sidecar/trust/offset.h"

static nanos drift(const struct offset *offset, nanos now)
{
    return (now - offset->seen_at) / 100;
}

static nanos clamp(nanos value, nanos least, nanos most)
{
    return clock_min(clock_max(value, least), most);
}

bool offset_observe(struct offset *offset, nanos reading, nanos sent_at, nanos now, nanos tolerance)
{
    struct offset seen = {reading - now, reading - sent_at, now};
    nanos low = offset->low - drift(offset, now);
    nanos high = offset->high + drift(offset, now);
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

nanos offset_latest(const struct offset *offset, nanos now)
{
    return offset->seen_at == 0 ? NEVER : now + offset->high + drift(offset, now);
}
