#include "client/validity.h"

void sidecar_clock_measure(struct sidecar_clock *clock, nanos asked_at, nanos read_at)
{
    if (read_at > 0) {
        clock->lead = clock_min(clock->is_measured ? clock->lead : NEVER, read_at - asked_at);
        clock->is_measured = true;
    }
}

nanos sidecar_clock_read(struct sidecar_clock *clock, nanos moment, nanos left, nanos now)
{
    moment = clock_max(moment, 0);
    clock->lead = clock_max(clock->lead, moment - clock_after(now, clock_max(left, 0)));
    return clock->lead < 0 ? clock_after(moment, -clock->lead) : clock_max(moment - clock->lead, 0);
}

struct validity validity_from_wire(struct sidecar_clock *clock,
                                   const Sidelock__V1__Validity *message, struct validity absent,
                                   nanos now)
{
    if (!message) {
        return absent;
    }
    nanos as_sent = message->held_until_boottime_nanos;
    nanos held_until =
        sidecar_clock_read(clock, as_sent, wire_to_duration(message->held_for, NEVER), now);
    nanos grace = clock_max(wire_to_duration(message->grace, 0), 0);
    return (struct validity){held_until, clock_after(held_until, grace), as_sent};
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
