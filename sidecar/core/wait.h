/* A lease from its request to its grant: its names one at a time in byte order, which rules out
 * deadlock between leases, and its deadline. */
#ifndef SIDELOCK_CORE_WAIT_H
#define SIDELOCK_CORE_WAIT_H

#include "sidecar/core/model.h"

/* Makes a waiting lease, which is reviewed soon. The names are in order. */
struct lease *wait_begin(struct core_session *session, const struct core_request *request,
                         const struct text *names, size_t name_count, struct core_call *call,
                         nanos now);

/* Gives a waiter the grant for the name that it is at. */
void wait_take(struct core *core, struct lease *lease, struct grant *grant, nanos now);

/* The same for the next grant of a receipt. */
void wait_take_back(struct core *core, struct lease *lease, struct grant *grant, nanos now);

void wait_note_offer(struct lease *lease, uint64_t token);

/* Grants a lease whose client is at work under `grant` already, even if that is lost. */
void wait_inherit(struct core *core, struct lease *lease, struct grant *grant, uint64_t token,
                  nanos now);

/* Answers a waiting lease with a result other than OK, gives back what it has, and frees it. */
void wait_refuse(struct core *core, struct lease *lease, enum core_result result,
                 const char *message, nanos now);

/* The same with DONE, for a lease whose job `runner` has done. */
void wait_end_done(struct core *core, struct lease *lease, const struct store_holder *runner,
                   nanos now);

void wait_review(struct core *core, struct lease *lease, nanos now);

#endif
