/* What a primary's trust allows now. The same question is asked before an operation is sent, and
 * again when a grant or a renewal is answered. */
#ifndef SIDELOCK_TRUST_VERDICT_H
#define SIDELOCK_TRUST_VERDICT_H

#include "sidecar/trust/trust.h"

enum trust_need {
    NEED_RECORD, /* a release or a question */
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
    OBSTACLE_FULL, /* the roster */
    OBSTACLE_LEFT,
};

enum obstacle trust_obstacle(const struct trust *trust, enum trust_need need, unsigned slot,
                             nanos now);

/* What stands in the way of grants in some slot, leaving out what the first call would mend. */
enum obstacle trust_standing(const struct trust *trust);

struct trust_request {
    enum trust_need need;
    unsigned slot;
    nanos submitted_at;
    nanos doubted_at; /* only a check-in that is sent after this will do; or 0 */
};

/* The same for an operation that is about to be sent. It asks for a check-in if one could help. For
 * an obstacle, `*until` is how long the operation should wait rather than be refused: NEVER if an
 * event will decide it either way. */
enum obstacle trust_ask(struct trust *trust, const struct trust_request *request, nanos *until,
                        nanos now);

/* Whether check-ins or looks are failing, or take too long to be of use. */
bool trust_is_troubled(const struct trust *trust);

/* Whether it has left, or cannot. */
bool trust_is_done_leaving(const struct trust *trust);

/* Whether the primary may have forgotten locks in this slot, so that they may be written back. */
bool trust_may_have_forgotten(const struct trust *trust, unsigned slot);

/* Whether a lease may be written where its key is missing. A lease of Redlock must not spread to a
 * server whose next roll call would not wait for this sidecar. */
bool trust_allows_spreading(const struct trust *trust, unsigned slot, nanos now);

/* The highest token counter that the slot must show, or 0. */
uint64_t trust_counter_seen(const struct trust *trust, unsigned slot, nanos now);

/* What Redis's clock should read for a batch that is sent now. */
nanos trust_expected_clock(const struct trust *trust, nanos now);

/* From when a write counts that was submitted at `submitted_at`. */
nanos trust_valid_from(const struct trust *trust, nanos submitted_at);

#endif
