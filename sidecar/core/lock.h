/* The table of the names that this sidecar holds or wants. */
#ifndef SIDELOCK_CORE_LOCK_H
#define SIDELOCK_CORE_LOCK_H

#include "sidecar/core/model.h"

/* Returns NULL if nothing refers to the name. */
struct lock *lock_find(const struct core *core, struct text name);

/* Walks the locks in the order of their names. Pass NULL for the first; NULL comes after the
 * last. */
struct lock *lock_next(struct core *core, struct lock *lock);

/* Returns the first lock whose name is not before `name`, or NULL. */
struct lock *lock_from(const struct core *core, struct text name);

/* Finds or makes the lock, with one more reference. */
struct lock *lock_get(struct core *core, struct text name);

static inline void lock_retain(struct lock *lock)
{
    lock->references++;
}

/* Drops a reference, and frees the lock if that was the last. */
void lock_put(struct core *core, struct lock *lock);

static inline struct text lock_name(const struct lock *lock)
{
    return (struct text){lock->name, lock->name_size};
}

/* A lock keeps its grants in the order of their ranks. A grant must be removed and added again when
 * its rank changes. */
int lock_rank(enum grant_state state);
void lock_add_grant(struct grant *grant);
void lock_remove_grant(struct grant *grant);

/* Walks the lock's grants, with the held grants first. Pass NULL for the first; NULL comes after
 * the last. */
struct grant *lock_next_grant(struct lock *lock, struct grant *grant);

/* The same, backwards. */
struct grant *lock_previous_grant(struct lock *lock, struct grant *grant);

/* Returns the grant with this id that has not ended, or NULL. */
struct grant *lock_find_grant(struct lock *lock, struct grant_id id);

/* Returns one of the lock's held grants, or NULL. */
struct grant *lock_holder(struct lock *lock);

/* Returns the lock's oldest spare grant, or NULL. */
struct grant *lock_spare(struct lock *lock);

/* Whether a grant of this capacity may be held beside those that this sidecar holds. */
bool lock_admits(struct lock *lock, uint32_t capacity);

#endif
