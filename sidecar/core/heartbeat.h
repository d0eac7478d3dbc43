/* A session's heartbeat: one message that extends all its leases, however many they are. */
#ifndef SIDELOCK_CORE_HEARTBEAT_H
#define SIDELOCK_CORE_HEARTBEAT_H

#include "sidecar/core/model.h"

void heartbeat_init(struct heartbeat *heartbeat);
void heartbeat_end(struct core *core, struct heartbeat *heartbeat);

/* Records when a held lease ends. NEVER says that the lease is no longer held. */
void heartbeat_track(struct lease *lease, nanos end, nanos now);

void heartbeat_review(struct core *core, struct heartbeat *heartbeat, nanos now);

#endif
