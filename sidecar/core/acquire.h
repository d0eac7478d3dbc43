/* A lease from its request to its grant: its names one at a time in byte order, which rules out
 * deadlock between leases, and its deadline. */
#ifndef SIDELOCK_CORE_ACQUIRE_H
#define SIDELOCK_CORE_ACQUIRE_H

#include "sidecar/core/model.h"
#include "sidecar/core/terms.h"

/* The terms on which to ask for one name. The options of several names start only when all are
 * held. */
static inline struct terms acquire_terms_for_redis(const struct wait *wait)
{
    return wait->lease->claim_count == 1 ? wait->terms
                                         : (struct terms){wait->terms.capacity, 0, 0, 0};
}

/* Gives a waiter the grant for the name that it is at. */
void acquire_take(struct core *core, struct wait *wait, struct grant *grant, nanos now);

/* Answers a waiting lease with a result other than OK, gives back what it has, and frees it. */
void acquire_refuse(struct core *core, struct lease *lease, enum core_result result,
                    const char *message, nanos now);

void acquire_review(struct core *core, struct lease *lease, nanos now);

#endif
