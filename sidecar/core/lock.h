/* The table of the names that this sidecar holds or wants. */
#ifndef SIDELOCK_CORE_LOCK_H
#define SIDELOCK_CORE_LOCK_H

#include "sidecar/core/model.h"

/* NULL if nothing refers to the name. */
struct lock *lock_find(const struct core *core, struct text name);

/* The lock after `lock`, or the first for NULL; NULL after the last. */
struct lock *lock_next(struct core *core, struct lock *lock);

/* The first whose name is not before this one, or NULL. */
struct lock *lock_from(const struct core *core, struct text name);

/* Finds or makes the lock, with one more reference. */
struct lock *lock_get(struct core *core, struct text name);

static inline void lock_retain(struct lock *lock)
{
    lock->references++;
}

/* Frees it with its last reference. */
void lock_put(struct core *core, struct lock *lock);

static inline struct text lock_name(const struct lock *lock)
{
    return (struct text){lock->name, lock->name_size};
}

/* A lock keeps its grants in the order of this. A grant must be removed and added again when its
 * rank changes. */
int lock_rank(enum grant_state state);
void lock_add_grant(struct grant *grant);
void lock_remove_grant(struct grant *grant);

/* The grant after `grant`, or the first for NULL; NULL after the last. The held ones come first. */
struct grant *lock_next_grant(struct lock *lock, struct grant *grant);

/* The same, backwards. */
struct grant *lock_previous_grant(struct lock *lock, struct grant *grant);

/* The one with this id that has not ended, or NULL. */
struct grant *lock_find_grant(struct lock *lock, struct grant_id id);

/* One of its held grants, or NULL. */
struct grant *lock_holder(struct lock *lock);

/* Its oldest spare grant, or NULL. */
struct grant *lock_spare(struct lock *lock);

/* Whether a grant of this capacity may be held beside those that this sidecar holds. */
bool lock_admits(struct lock *lock, uint32_t capacity);

#endif
