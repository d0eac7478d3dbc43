#include "client/session/validity.h"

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
