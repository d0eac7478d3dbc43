/* Asks a Cluster's primaries whether one of them is still a primary. */
#ifndef SIDELOCK_REDIS_CLUSTER_VOTE_H
#define SIDELOCK_REDIS_CLUSTER_VOTE_H

#include "sidecar/redis/confirmation.h"

/* Grants or denies the confirmation in a later callback, and releases it. */
void cluster_vote_start(struct confirmation *confirmation);

#endif
