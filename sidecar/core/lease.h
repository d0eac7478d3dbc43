/* A lease as its holder knows it: how it is made, held, lost, released and freed. */
#ifndef SIDELOCK_CORE_LEASE_H
#define SIDELOCK_CORE_LEASE_H

#include "sidecar/core/grant.h"

/* Makes a lease in LEASE_WAITING. The names must be in byte order, and the id must be free. */
struct lease *lease_new(struct core_session *session, const struct core_request *request,
                        const struct text *names, size_t name_count, struct wait *wait,
                        struct core_call *call, nanos now);

/* These return NULL if there is no such lease. */
struct lease *lease_find(struct core_session *session, uint64_t id);
struct lease *lease_first(struct core_session *session);
struct lease *lease_next(struct lease *lease);

/* --- Reading --- */

/* Whether a request is a repeat of the request that made the lease. The names must be in byte
 * order. */
bool lease_matches(const struct lease *lease, const struct core_request *request,
                   const struct text *names, size_t name_count);

/* Whether the lease is held. This goes by `now`, because timers may be late. */
bool lease_is_valid(struct core *core, struct lease *lease, nanos now);

/* The earliest end of its grants, without regard to max_hold. */
nanos lease_end(const struct lease *lease);

/* The lease must be waiting, or still have its grants. */
uint32_t lease_capacity(const struct lease *lease);

uint32_t lease_hold_count(const struct lease *lease);

/* Whether Redis has confirmed every change to its grants. */
bool lease_is_written(const struct lease *lease);

/* The answer that tells the client of its granted lease. */
struct core_answer lease_describe(const struct core *core, const struct lease *lease,
                                  char receipt[CORE_RECEIPT_SIZE_MAX]);

/* Completes a record that says how the lease or its wait has ended, and raises the event
 * `recorded`. */
void lease_record(struct core *core, const struct lease *lease, struct core_record record,
                  nanos now);

/* --- Calls --- */

/* Answers the lease's open call, if it has such a call. */
void lease_answer(struct lease *lease, struct core_answer *answer);

/* Makes `call` the lease's open call. An earlier call is answered with CANCELLED and the message
 * `why`. */
void lease_replace_call(struct lease *lease, struct core_call *call, const char *why);

/* --- While it waits --- */

/* Raises the lease's token to `token`, and makes it end no later than `limits`, which may be
 * NULL. */
void lease_take_on(struct lease *lease, uint64_t token, const struct limits *limits);

/* The same for a lease that an earlier sidecar granted. `since` is when that was, or 0 if it is
 * unknown. */
void lease_resume(struct lease *lease, uint64_t token, const struct limits *limits, nanos since);

/* Gives back the grants that the lease has taken so far, and drops the token and limits that came
 * with them. */
void lease_start_over(struct core *core, struct lease *lease, nanos now);

/* Answers a lease that has all its grants, and makes it LEASE_HELD. The caller frees its wait. */
void lease_grant(struct core *core, struct lease *lease, nanos now);

/* --- Once it is granted --- */

/* Makes the lease shared. `call` is answered once Redis knows of each grant that thereby becomes
 * shared. */
void lease_downgrade(struct core *core, struct lease *lease, struct core_call *call, nanos now);

/* Returns whether the lease was still valid. The caller must then detach its claims, and call
 * lease_review. */
bool lease_begin_release(struct core *core, struct lease *lease, struct core_call *call, nanos now);

/* Takes each claim from its grant. */
void lease_detach(struct core *core, struct lease *lease, enum leaving leaving, nanos now);

/* Gives `answer` to its call, detaches it and frees it. The caller frees any wait. */
void lease_discard(struct core *core, struct lease *lease, struct core_answer *answer,
                   enum leaving leaving, nanos now);

/* The review of a lease that is not waiting. It may free the lease. */
void lease_review(struct core *core, struct lease *lease, nanos now);

#endif
