/* A lease from its request until it is granted or refused. A lease takes its names one at a time,
 * in byte order, so two leases cannot deadlock with each other. */
#ifndef SIDELOCK_CORE_WAIT_H
#define SIDELOCK_CORE_WAIT_H

#include "sidecar/core/model.h"

/* Makes a waiting lease, and asks for its review. The names must be in byte order. */
struct lease *wait_begin(struct core_session *session, const struct core_request *request,
                         const struct text *names, size_t name_count, struct core_call *call,
                         nanos now);

/* Gives a waiting lease the grant for the name that it is waiting for. */
void wait_take(struct core *core, struct lease *lease, struct grant *grant, nanos now);

/* The same for a resuming lease, and the next grant that its receipt names. */
void wait_take_back(struct core *core, struct lease *lease, struct grant *grant, nanos now);

void wait_note_offer(struct lease *lease, uint64_t token);

/* Grants a lease to which its client has passed the lock already; see succession.h. It does so even
 * if `grant` is lost, so that the new holder can be told of the loss. */
void wait_inherit(struct core *core, struct lease *lease, struct grant *grant, uint64_t token,
                  nanos now);

/* Answers a waiting lease with a result other than OK, gives back what it has, and frees it. */
void wait_refuse(struct core *core, struct lease *lease, enum core_result result,
                 const char *message, nanos now);

/* The same with the result DONE, for a lease whose job has been done by `runner`. */
void wait_end_done(struct core *core, struct lease *lease, const struct store_holder *runner,
                   nanos now);

void wait_review(struct core *core, struct lease *lease, nanos now);

#endif
