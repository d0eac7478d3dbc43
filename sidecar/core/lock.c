#include "sidecar/core/lock.h"

#include "sidecar/process/must.h"

struct lock *lock_find(const struct core *core, struct text name)
{
    struct lock *lock;
    HASH_FIND(hh, core->locks, name.data, name.size, lock);
    return lock;
}

struct lock *lock_get(struct core *core, struct text name)
{
    struct lock *lock = lock_find(core, name);
    if (!lock) {
        lock = must_allocate(malloc(offsetof(struct lock, name) + name.size + sizeof(uint32_t)));
        list_init(&lock->grants);
        lock->queue = NULL;
        lock->references = 0;
        memcpy(lock->name, name.data, name.size);
        HASH_ADD_KEYPTR(hh, core->locks, lock->name, name.size, lock);
    }
    lock->references++;
    return lock;
}

void lock_put(struct core *core, struct lock *lock)
{
    if (--lock->references == 0) {
        MUST(core->locks);
        HASH_DELETE(hh, core->locks, lock);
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
