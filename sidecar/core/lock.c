#include "sidecar/core/lock.h"

#include "sidecar/process/must.h"

static int compare_locks(const struct lock *a, const struct lock *b)
{
    return text_compare(lock_name(a), lock_name(b));
}

RB_GENERATE_INTERNAL(lock_tree, lock, by_name, compare_locks, static inline)

struct lock *lock_from(const struct core *core, struct text name)
{
    struct lock *found = NULL;
    for (struct lock *lock = RB_ROOT(&core->locks); lock;) {
        bool may_be_it = text_compare(name, lock_name(lock)) <= 0;
        found = may_be_it ? lock : found;
        lock = may_be_it ? RB_LEFT(lock, by_name) : RB_RIGHT(lock, by_name);
    }
    return found;
}

struct lock *lock_find(const struct core *core, struct text name)
{
    struct lock *lock = lock_from(core, name);
    return lock && text_equal(name, lock_name(lock)) ? lock : NULL;
}

struct lock *lock_next(struct core *core, struct lock *lock)
{
    return lock ? RB_NEXT(lock_tree, &core->locks, lock) : RB_MIN(lock_tree, &core->locks);
}

struct lock *lock_get(struct core *core, struct text name)
{
    struct lock *lock = must_allocate(malloc(sizeof *lock + name.size));
    lock->name_size = (uint16_t)name.size;
    memcpy(lock->name, name.data, name.size);
    struct lock *known = RB_INSERT(lock_tree, &core->locks, lock);
    if (known) {
        free(lock);
        known->references++;
        return known;
    }
    RB_INIT(&lock->grants);
    lock->queue = NULL;
    lock->references = 1;
    return lock;
}

void lock_put(struct core *core, struct lock *lock)
{
    if (--lock->references == 0) {
        RB_REMOVE(lock_tree, &core->locks, lock);
        free(lock);
    }
}

/* --- Its grants --- */

static int compare_numbers(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

int lock_rank(enum grant_state state)
{
    return state == GRANT_HELD || state == GRANT_RESUMING ? 0 : state == GRANT_SPARE ? 1 : 2;
}

/* A grant that has ended can have the same id as a grant that was resumed since. Among grants with
 * equal ids, the grant that is being inserted or searched for goes first. */
static int compare_grants(const struct grant *a, const struct grant *b)
{
    int order = lock_rank(a->state) - lock_rank(b->state);
    order = order ? order : compare_numbers(a->id.serial, b->id.serial);
    order = order ? order : compare_numbers(a->id.instance, b->id.instance);
    return order ? order : -1;
}

RB_GENERATE_INTERNAL(grant_tree, grant, in_lock, compare_grants, static inline)

void lock_add_grant(struct grant *grant)
{
    RB_INSERT(grant_tree, &grant->lock->grants, grant);
}

void lock_remove_grant(struct grant *grant)
{
    RB_REMOVE(grant_tree, &grant->lock->grants, grant);
}

struct grant *lock_next_grant(struct lock *lock, struct grant *grant)
{
    return grant ? RB_NEXT(grant_tree, &lock->grants, grant) : RB_MIN(grant_tree, &lock->grants);
}

struct grant *lock_previous_grant(struct lock *lock, struct grant *grant)
{
    return grant ? RB_PREV(grant_tree, &lock->grants, grant) : RB_MAX(grant_tree, &lock->grants);
}

struct grant *lock_find_grant(struct lock *lock, struct grant_id id)
{
    static const enum grant_state ranks[] = {GRANT_HELD, GRANT_SPARE, GRANT_LOST};
    for (size_t i = 0; i < sizeof ranks / sizeof *ranks; i++) {
        struct grant wanted = {.id = id, .state = ranks[i]};
        for (struct grant *grant = RB_NFIND(grant_tree, &lock->grants, &wanted);
             grant && grant_id_equal(grant->id, id); grant = lock_next_grant(lock, grant)) {
            if (!grant_has_ended(grant)) {
                return grant;
            }
        }
    }
    return NULL;
}

struct grant *lock_holder(struct lock *lock)
{
    struct grant *first = lock_next_grant(lock, NULL);
    return first && grant_is_held(first) ? first : NULL;
}

struct grant *lock_spare(struct lock *lock)
{
    struct grant wanted = {.state = GRANT_SPARE};
    struct grant *first = RB_NFIND(grant_tree, &lock->grants, &wanted);
    return first && first->state == GRANT_SPARE ? first : NULL;
}

bool lock_admits(struct lock *lock, uint32_t capacity)
{
    const struct grant *holder = lock_holder(lock);
    return !holder || capacities_overlap(holder->capacity, capacity);
}
