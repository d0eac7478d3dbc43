/* Gathers the rosters of all primaries into one list. */
#ifndef SIDELOCK_STORE_PODS_H
#define SIDELOCK_STORE_PODS_H

#include "sidecar/store/server.h"

/* As store_pods. */
void pods_gather(struct server *const *servers, size_t server_count, bool forget_old_version,
                 store_roster_fn *answered, void *argument);

#endif
