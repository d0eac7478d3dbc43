#include "client/validity.h"

struct validity validity_from_wire(const Sidelock__V1__Validity *message, struct validity absent,
                                   nanos now)
{
    if (!message) {
        return absent;
    }
    /* The relative form is never the earlier, unless the sidecar's clock is ahead of this one, as
     * it may be in another time namespace. */
    nanos held_for = clock_max(wire_to_duration(message->held_for, NEVER), 0);
    nanos held_until = clock_min(message->held_until_boottime_nanos, clock_after(now, held_for));
    nanos grace = clock_max(wire_to_duration(message->grace, 0), 0);
    return (struct validity){held_until, clock_after(held_until, grace)};
}

void heartbeats_add(struct heartbeats *heartbeats, struct validity validity)
{
    struct heartbeat *kept = heartbeats->kept;
    size_t count = heartbeats->count;
    while (count > 0 && kept[count - 1].validity.held_until <= validity.held_until) {
        count--;
    }
    if (count == HEARTBEATS_KEPT) {
        memmove(kept, kept + 1, --count * sizeof *kept);
    }
    kept[count] = (struct heartbeat){++heartbeats->received, validity};
    heartbeats->count = count + 1;
}

struct validity heartbeats_since(const struct heartbeats *heartbeats, uint64_t received)
{
    for (size_t i = 0; i < heartbeats->count; i++) {
        if (heartbeats->kept[i].number > received) {
            return heartbeats->kept[i].validity;
        }
    }
    return VALIDITY_NONE;
}
