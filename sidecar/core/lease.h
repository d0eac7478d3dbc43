/* A lease as its holder knows it: made, held, lost, released and freed. */
#ifndef SIDELOCK_CORE_LEASE_H
#define SIDELOCK_CORE_LEASE_H

#include "sidecar/core/grant.h"

/* In LEASE_WAITING, with `wait` and `call`. The names are in order, and the id must be free. */
struct lease *lease_new(struct core_session *session, const struct core_request *request,
                        const struct text *names, size_t name_count, struct wait *wait,
                        struct core_call *call, nanos now);

/* These give NULL if there is none. */
struct lease *lease_find(struct core_session *session, uint64_t id);
struct lease *lease_first(struct core_session *session);
struct lease *lease_next(struct lease *lease);

/* --- Reading --- */

/* Whether a request, whose names are in order, is the one that made the lease. */
bool lease_matches(const struct lease *lease, const struct core_request *request,
                   const struct text *names, size_t name_count);

/* Whether it is held, judged by the clock and not by timers, which may be late. */
bool lease_is_valid(struct core *core, struct lease *lease, nanos now);

/* The earliest end of its grants, without regard to max_hold. */
nanos lease_end(const struct lease *lease);

/* It must be waiting, or have its grants. */
uint32_t lease_capacity(const struct lease *lease);

uint32_t lease_hold_count(const struct lease *lease);

/* Whether Redis has confirmed every change to its grants. */
bool lease_is_written(const struct lease *lease);

/* The answer that grants it. */
struct core_answer lease_describe(const struct core *core, const struct lease *lease,
                                  char receipt[CORE_RECEIPT_SIZE_MAX]);

/* Fills in the rest of a record that says how its wait or it has ended, and raises the event. */
void lease_record(struct core *core, const struct lease *lease, struct core_record record,
                  nanos now);

/* --- Calls --- */

/* Answers its call, if it has one. */
void lease_answer(struct lease *lease, struct core_answer *answer);

/* Makes this its call. One that it had is answered as cancelled, with `why`. */
void lease_replace_call(struct lease *lease, struct core_call *call, const char *why);

/* --- While it waits --- */

/* Its token is at least `token`, and it ends no later than `limits`, which may be NULL. */
void lease_take_on(struct lease *lease, uint64_t token, const struct limits *limits);

/* The same for one that an earlier sidecar granted at `since`, if that is not 0. */
void lease_resume(struct lease *lease, uint64_t token, const struct limits *limits, nanos since);

/* Gives back its grants, and what came with them. */
void lease_start_over(struct core *core, struct lease *lease, nanos now);

/* Answers a lease that has all its grants, and makes it LEASE_HELD. The caller frees its wait. */
void lease_grant(struct core *core, struct lease *lease, nanos now);

/* --- Once it is granted --- */

/* It becomes shared, and `call` is answered once Redis knows of each grant that follows it. */
void lease_downgrade(struct core *core, struct lease *lease, struct core_call *call, nanos now);

/* The caller then detaches its claims, and calls lease_review. Returns whether it was valid. */
bool lease_begin_release(struct core *core, struct lease *lease, struct core_call *call, nanos now);

/* Takes each claim from its grant. */
void lease_detach(struct core *core, struct lease *lease, enum leaving leaving, nanos now);

/* Gives `answer` to its call, detaches it and frees it. The caller frees any wait. */
void lease_discard(struct core *core, struct lease *lease, struct core_answer *answer,
                   enum leaving leaving, nanos now);

/* For any that is not waiting. It may free the lease. */
void lease_review(struct core *core, struct lease *lease, nanos now);

#endif
