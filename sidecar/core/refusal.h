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

/* Notes that a lease on this grant could not be resumed, so its holder has yet to stop. Its owner's
 * other leases must not resume the grant either, as they could then release it or make it shared.
 */
void refusal_add_grant(const struct lease *lease, struct grant_id id, nanos now);
bool refusal_has_grant(const struct lease *lease, struct grant_id id);

void refusals_end_session(struct core_session *session);

/* Forgets the refusals whose time is up. */
void refusals_review(struct core *core, nanos now);

#endif
