/* Asks all the Sentinels at once who the primary is. Outcomes come in later callbacks. */
#ifndef SIDELOCK_REDIS_SENTINEL_POLL_H
#define SIDELOCK_REDIS_SENTINEL_POLL_H

#include "sidecar/redis/confirmation.h"

/* Ends in node_connect or node_fail. */
void sentinel_poll_find(struct redis_node *node);

/* Grants or denies the confirmation, and releases it. */
void sentinel_poll_confirm(struct confirmation *confirmation);

#endif
