/* Asks all the Sentinels at once who the primary is. Outcomes come in later callbacks. */
#ifndef SIDELOCK_REDIS_SENTINEL_QUERY_H
#define SIDELOCK_REDIS_SENTINEL_QUERY_H

#include "sidecar/redis/look.h"

/* Ends in node_found or node_not_found. */
void sentinel_query_find(struct redis_node *node);

extern const struct look_rules sentinel_look_rules;

#endif
