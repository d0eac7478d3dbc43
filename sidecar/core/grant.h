/* A grant's life in Redis once it is won: the watchdog that renews it, its loss, and its release.
 */
#ifndef SIDELOCK_CORE_GRANT_H
#define SIDELOCK_CORE_GRANT_H

#include "sidecar/core/model.h"

/* How a claim leaves its grant. It matters for the last one. */
enum leaving {
    LEAVING_RELEASED, /* its holder has stopped, and said so */
    LEAVING_CRASHED,  /* its holder has hung up, or its time is over */
    LEAVING_DROPPED,  /* its holder may still be at work, so the key must stay */
};

/* In GRANT_ASKING, with a new id. */
struct grant *grant_new(struct core *core, struct lock *lock, uint32_t capacity);

/* An operation on the grant, to be completed and passed to grant_submit. */
struct operation *grant_operation(struct core *core, struct grant *grant, enum store_verb verb,
                                  store_done_fn *done, nanos now);
void grant_submit(struct operation *operation);

/* The first step of every `done`. Frees the operation, and returns its grant, or NULL if that was
 * forgotten. */
struct grant *grant_answered(struct operation *operation);

/* Starts the watchdog for a grant that was asked for at `sent_at`, and is valid until `end`. The
 * lock must admit it. */
void grant_hold(struct core *core, struct grant *grant, nanos sent_at, nanos end);

/* Marks it lost if its time has come, which its timer may not have noticed yet. */
bool grant_is_valid(struct core *core, struct grant *grant, nanos now);

/* Has Redis told of a change, at `at` or with an earlier renewal. */
void grant_write_by(struct core *core, struct grant *grant, nanos at);

/* The same for a held grant that Redis may have forgotten. Only a later renewal confirms it. */
void grant_write_back(struct core *core, struct grant *grant, nanos at);

/* Whether Redis has confirmed every change. */
static inline bool grant_is_written(const struct grant *grant)
{
    return !grant->changed && !grant->operation && !grant->resuming;
}

void grant_attach(struct core *core, struct grant *grant, struct claim *claim, nanos now);

/* The last claim ends the grant, or hands it over. With `watch`, a claim whose grant is now
 * releasing stays linked to it, and its lease is reviewed when Redis has answered. */
void grant_detach(struct core *core, struct claim *claim, enum leaving leaving, bool watch,
                  nanos now);

/* Ends a grant that has no claims, with a release if Redis may have anything of it. */
void grant_release(struct core *core, struct grant *grant, nanos now);

/* Ends a grant that has no claims, and leaves Redis as it is. */
void grant_forget(struct core *core, struct grant *grant);

void grant_review(struct core *core, struct grant *grant, nanos now);

#endif
