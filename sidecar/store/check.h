/* The steps of a primary's check; see primary.h. */
#ifndef SIDELOCK_STORE_CHECK_H
#define SIDELOCK_STORE_CHECK_H

#include "sidecar/store/primary.h"

/* The node must be ready, and no check running. It ends with primary_checked, unless the link
 * breaks. */
void check_begin(struct primary *primary, nanos now);

/* `problem` is NULL if the check passed. */
void primary_checked(struct primary *primary, const char *problem);

static inline nanos check_interval(const struct store_config *config)
{
    return clock_min(SECOND, config->ttl / 12);
}

/* How old a proof may be when a grant is answered. An old primary lets a key expire one TTL after
 * its last write, which is more than this after the holder moved to the new one or was told that it
 * lost. It is also how long a missing replica is waited for. */
static inline nanos check_proof_life(const struct store_config *config)
{
    return config->ttl / 6;
}

#endif
