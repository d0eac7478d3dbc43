#include "sidecar/core/lock.h"

#include "sidecar/process/must.h"

static int compare_locks(const struct lock *a, const struct lock *b)
{
    return text_compare(lock_name(a), lock_name(b));
}

RB_GENERATE_INTERNAL(lock_tree, lock, by_name, compare_locks, static inline)

struct lock *lock_find(const struct core *core, struct text name)
{
    struct lock *lock = RB_ROOT(&core->locks);
    for (int order; lock && (order = text_compare(name, lock_name(lock))) != 0;) {
        lock = order < 0 ? RB_LEFT(lock, by_name) : RB_RIGHT(lock, by_name);
    }
    return lock;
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
    list_init(&lock->grants);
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

struct grant *lock_holder(const struct lock *lock)
{
    if (list_empty(&lock->grants)) {
        return NULL;
    }
    struct grant *first = CONTAINER_OF(lock->grants.next, struct grant, link);
    return first->state == GRANT_HELD ? first : NULL;
}

bool lock_admits(const struct lock *lock, uint32_t capacity)
{
    const struct grant *holder = lock_holder(lock);
    return !holder || (capacity != CAPACITY_EXCLUSIVE && capacity == holder->capacity);
}
