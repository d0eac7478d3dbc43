/* Lease ids whose release came before their acquire, which must then be refused. */
#ifndef SIDELOCK_CORE_REFUSAL_H
#define SIDELOCK_CORE_REFUSAL_H

#include "sidecar/core/model.h"

void refusals_init(struct refusals *refusals);

/* Does nothing if the id is refused already. At the limit, the oldest of any session is forgotten.
 */
void refusal_add(struct core_session *session, uint64_t lease_id, nanos now);

bool refusal_exists(struct core_session *session, uint64_t lease_id);

/* An exclusive lease on this grant could not be resumed, and its holder has yet to stop. A shared
 * lease that brought the grant back would let other readers in, and is refused for that. */
void refusal_add_writer(const struct lease *lease, struct grant_id id, nanos now);
bool refusal_has_writer(const struct lease *lease, struct grant_id id);

void refusals_end_session(struct core_session *session);

/* Forgets those that are old. */
void refusals_review(struct core *core, nanos now);

#endif
