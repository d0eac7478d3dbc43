/* A refusal is a lease id whose release came before its acquire. If that acquire still comes, it
 * must be refused. */
#ifndef SIDELOCK_CORE_REFUSAL_H
#define SIDELOCK_CORE_REFUSAL_H

#include "sidecar/core/model.h"

void refusals_init(struct refusals *refusals);

/* Does nothing if the id is refused already. At the limit, the oldest refusal of any session is
 * forgotten. */
void refusal_add(struct core_session *session, uint64_t lease_id, nanos now);

bool refusal_exists(struct core_session *session, uint64_t lease_id);

/* Notes that an exclusive lease on this grant could not be resumed, so its holder has yet to stop.
 * A shared lease of the same owner must not resume the grant either, as that would let other
 * readers in. */
void refusal_add_writer(const struct lease *lease, struct grant_id id, nanos now);
bool refusal_has_writer(const struct lease *lease, struct grant_id id);

void refusals_end_session(struct core_session *session);

/* Forgets the refusals whose time is up. */
void refusals_review(struct core *core, nanos now);

#endif
