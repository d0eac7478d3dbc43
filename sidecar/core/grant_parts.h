/* What the three files behind grant.h share. They are grant_state.c, grant_release.c and grant.c,
 * and each calls only the files before it. */
#ifndef SIDELOCK_CORE_GRANT_PARTS_H
#define SIDELOCK_CORE_GRANT_PARTS_H

#include "sidecar/core/grant.h"

/* Returns NULL unless the grant's job has succeeded. */
static inline struct success *grant_success(const struct grant *grant)
{
    return grant->limits ? grant->limits->success : NULL;
}

/* --- grant_state.c --- */

/* Makes a grant in GRANT_NEW. */
struct grant *grant_make(struct lock *lock, struct grant_id id, uint32_t capacity);

/* This is the only way to change a grant's state, because the statistics and the order of the
 * lock's grants depend on it. */
void grant_set_state(struct core *core, struct grant *grant, enum grant_state state);

void grant_review_leases(struct core *core, struct grant *grant);

/* Returns the grant that the claim had. */
struct grant *grant_unlink_claim(struct claim *claim);

/* `state` is GRANT_ENDED or GRANT_MISSED. It may free the grant. */
void grant_end(struct core *core, struct grant *grant, enum grant_state state);

/* The grant must have ended. */
void grant_free_if_unused(struct core *core, struct grant *grant);

/* As grant_operation, for a renewal or a release. The operation carries all the changes that are
 * unsent. */
struct operation *grant_begin_write(struct core *core, struct grant *grant, enum store_verb verb,
                                    struct text note, store_done_fn *done, nanos now);

void grant_retry_later(struct core *core, struct grant *grant, nanos now);

/* --- grant_release.c --- */

void grant_begin_release(struct core *core, struct grant *grant, bool has_crashed, nanos now);

/* The grant must be in GRANT_CLOSED. */
void grant_release_again(struct core *core, struct grant *grant, nanos at);

/* The review of a grant that is not held. */
void grant_review_ending(struct core *core, struct grant *grant, nanos now);

#endif
