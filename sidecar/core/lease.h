/* A lease as its holder knows it: made, held, lost and freed. */
#ifndef SIDELOCK_CORE_LEASE_H
#define SIDELOCK_CORE_LEASE_H

#include "sidecar/core/grant.h"

/* In LEASE_WAITING; or, with no names, in LEASE_REFUSED. The id must be free. */
struct lease *lease_new(struct core_session *session, uint64_t id, const struct text *names,
                        size_t name_count, struct text owner, nanos now);

/* These give NULL if there is none. */
struct lease *lease_find(struct core_session *session, uint64_t id);
struct lease *lease_first(struct core_session *session);

/* It must have no wait, no call and no grants. */
void lease_free(struct core *core, struct lease *lease);

static inline struct text lease_owner(const struct lease *lease)
{
    return (struct text){(const char *)&lease->claims[lease->claim_count], lease->owner_size};
}

/* Whether a request, whose names are in order, is the one that made the lease. */
bool lease_matches(const struct lease *lease, const struct core_request *request,
                   const struct text *names, size_t name_count);

/* The only way to change its state, as counts and heartbeats follow that. */
void lease_set_state(struct core *core, struct lease *lease, enum lease_state state, nanos now);

/* Makes a lease with all its grants LEASE_HELD. */
void lease_hold(struct core *core, struct lease *lease, nanos now);

/* Whether it is held, judged by the clock and not by timers, which may be late. */
bool lease_is_valid(struct core *core, struct lease *lease, nanos now);

/* The earliest end of its grants, without regard to max_hold. */
nanos lease_end(const struct lease *lease);

uint32_t lease_hold_count(const struct lease *lease);

/* Whether Redis has confirmed every change to its grants. */
bool lease_is_written(const struct lease *lease);

/* The answer that grants it. */
struct core_answer lease_describe(const struct core *core, const struct lease *lease,
                                  char receipt[CORE_RECEIPT_SIZE_MAX]);

/* Answers its call, if it has one. */
void lease_answer(struct lease *lease, struct core_answer *answer);

/* Takes each claim from its grant; see grant_detach. */
void lease_detach(struct core *core, struct lease *lease, enum leaving leaving, bool watch,
                  nanos now);

void lease_review(struct core *core, struct lease *lease, nanos now);

#endif
