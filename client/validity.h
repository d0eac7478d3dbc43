/* How long leases last. A heartbeat extends every lease granted before it, yet touches none: each
 * lease looks up, when asked, the best heartbeat since its grant. */
#ifndef SIDELOCK_CLIENT_VALIDITY_H
#define SIDELOCK_CLIENT_VALIDITY_H

#include "common/wire.h"

struct validity {
    nanos held_until; /* the lease counts as lost from then */
    nanos ends_at;    /* somebody else may be granted from then */
};

#define VALIDITY_NONE ((struct validity){0, 0})
#define VALIDITY_ENDLESS ((struct validity){NEVER, NEVER})

/* `absent` for NULL. `now` is any time after the message arrived. */
struct validity validity_from_wire(const Sidelock__V1__Validity *message, struct validity absent,
                                   nanos now);

static inline struct validity validity_later(struct validity a, struct validity b)
{
    return a.held_until >= b.held_until ? a : b;
}

static inline struct validity validity_within(struct validity validity, struct validity limit)
{
    return (struct validity){clock_min(validity.held_until, limit.held_until),
                             clock_min(validity.ends_at, limit.ends_at)};
}

enum {
    HEARTBEATS_KEPT = 8
};

/* The heartbeats that no later one has outdone: mostly just the last. All zeroes is empty. */
struct heartbeats {
    uint64_t received;
    size_t count;
    struct heartbeat {
        uint64_t number;
        struct validity validity;
    } kept[HEARTBEATS_KEPT];
};

void heartbeats_add(struct heartbeats *heartbeats, struct validity validity);

/* The best one since `received` had that value, or VALIDITY_NONE. Never more than was sent; less
 * only after HEARTBEATS_KEPT heartbeats that each gave less than the one before. */
struct validity heartbeats_since(const struct heartbeats *heartbeats, uint64_t received);

#endif
