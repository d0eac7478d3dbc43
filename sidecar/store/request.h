/* Writes a batch of operations as a call of lua/locks. */
#ifndef SIDELOCK_STORE_REQUEST_H
#define SIDELOCK_STORE_REQUEST_H

#include "sidecar/store/primary.h"

enum {
    /* Redis serves nobody else during a script, and some services limit a command's arguments. */
    BATCH_SIZE_MAX = 128
};

/* Operations for one slot. On a Cluster, the batches of further slots may go in the same call. */
struct batch {
    struct list link, ops;
    struct batch *further; /* the next of its call */
    size_t size;
    size_t call_size; /* of the first of a call: the operations of all its batches */
    struct primary *primary;
    uint16_t slot;
    /* As the trust of the slot's owner had them when it was sent. */
    uint64_t epoch;
    bool settling, may_spread, shows_absence;
    bool is_asked;  /* it follows ASK, to a primary whose record does not cover the slot */
    bool is_repeat; /* of an operation that Redis has turned down */
    bool may_grant; /* of the first of a call: that one of its batches may */
    nanos sent_at;
};

/* Whether an operation is wrong without the token counter. The others go without it while their
 * slot is moving, as Redis runs a script only where all its keys are. */
static inline bool request_needs_counter(const struct store_op *op)
{
    return op->verb == STORE_ACQUIRE || op->raise;
}

void request_send(struct batch *batch, redis_reply_fn *answered);

#endif
