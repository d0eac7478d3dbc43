/* A holder gives up its lease, or its being the only holder. */
#ifndef SIDELOCK_CORE_RELEASE_H
#define SIDELOCK_CORE_RELEASE_H

#include "sidecar/core/model.h"

/* Answers and frees a LEASE_RELEASING lease once Redis has answered, or its time is up. */
void release_review(struct core *core, struct lease *lease, nanos now);

/* Answers a held lease's downgrade likewise. Returns when to look again, or NEVER. */
nanos release_review_downgrade(struct lease *lease, nanos now);

#endif
