/* What may be done on a primary now. The store asks before it sends an operation, and asks again
 * when Redis has answered a grant or a renewal. */
#ifndef SIDELOCK_TRUST_VERDICT_H
#define SIDELOCK_TRUST_VERDICT_H

#include "sidecar/trust/trust.h"

enum trust_need {
    NEED_RECORD, /* a release or an inspection, which needs only a record that is in order */
    NEED_RENEWAL,
    NEED_GRANT,
};

enum obstacle {
    OBSTACLE_NONE,
    OBSTACLE_UNCHECKED, /* a check-in must come first */
    OBSTACLE_NO_LOOK,   /* the last look is too old */
    OBSTACLE_CLOSED,    /* the epoch has not opened for the slot */
    OBSTACLE_NEWCOMER,  /* this sidecar has not been admitted */
    OBSTACLE_EVICTING,
    OBSTACLE_HIDDEN_EVICTION,
    OBSTACLE_HIDDEN_FAILOVER,
    OBSTACLE_FULL, /* the roster has no room for this sidecar */
    OBSTACLE_LEFT,
};

enum obstacle trust_obstacle(const struct trust *trust, enum trust_need need, unsigned slot,
                             nanos now);

/* What keeps this primary from granting, in any slot, for the status and the log. It leaves out
 * obstacles that exist only because the sidecar is idle, which the next call would remove. */
enum obstacle trust_standing(const struct trust *trust);

struct trust_request {
    enum trust_need need;
    unsigned slot;
    nanos submitted_at;
    nanos doubted_at; /* if not 0, a check-in that was sent after this must come first */
};

/* As trust_obstacle, for an operation that is about to be sent. It asks for a check-in if that
 * could help. If there is an obstacle, the operation should wait until `*until` before it is
 * refused. NEVER means that an event is coming which will decide the matter. */
enum obstacle trust_ask(struct trust *trust, const struct trust_request *request, nanos *until,
                        nanos now);

/* Whether check-ins or looks are failing, or take too long to be of use. */
bool trust_is_troubled(const struct trust *trust);

/* Whether the sidecar has left the roster, or is unable to. */
bool trust_is_done_leaving(const struct trust *trust);

/* Whether the next roll call would know of this sidecar, and so of how long its leases last. */
bool trust_is_known(const struct trust *trust);

/* Whether the primary may have forgotten locks in this slot, so that they may be written back. */
bool trust_may_have_forgotten(const struct trust *trust, unsigned slot);

/* Whether a lease may be written to this server if its key is missing there. Under Redlock, a lease
 * must not spread to a server whose next roll call would not wait for this sidecar. */
bool trust_allows_spreading(const struct trust *trust, unsigned slot, nanos now);

/* Whether a renewal that finds no key, and writes none back, shows that the lease is gone. It does
 * not for a newcomer, which may be unable to see a break or to write back after one. Nor does it
 * if the key `has_moved` ahead of its slot, to a server whose breaks this record does not show. */
bool trust_shows_absence(const struct trust *trust, unsigned slot, bool has_moved, nanos now);

/* The value that the slot's token counter must have reached, or 0. A lower counter shows that Redis
 * has lost data. */
uint64_t trust_counter_seen(const struct trust *trust, unsigned slot, nanos now);

/* What Redis's clock should read for a batch that is sent now. */
nanos trust_expected_clock(const struct trust *trust, nanos now);

/* The moment from which a lease's TTL counts, for a write that was submitted at `submitted_at`. */
nanos trust_valid_from(const struct trust *trust, nanos submitted_at);

#endif
