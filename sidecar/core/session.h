/* A session's heartbeat: one message that extends all its leases, however many they are. */
#ifndef SIDELOCK_CORE_SESSION_H
#define SIDELOCK_CORE_SESSION_H

#include "sidecar/core/model.h"

/* Records the end of a held lease, or with NEVER that it is held no more. */
void session_track(struct lease *lease, nanos end, nanos now);

void session_review(struct core *core, struct core_session *session, nanos now);

#endif
