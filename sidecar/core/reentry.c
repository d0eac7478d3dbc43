#include "sidecar/core/reentry.h"

#include <uthash.h>

#include "sidecar/core/lock.h"
#include "sidecar/process/must.h"

struct reentry {
    UT_hash_handle hh;
    struct grant *grant; /* NULL once a later grant has taken its place in the table */
    char key[];
};

enum {
    KEY_SIZE_MAX = 2 * sizeof(void *) + LABEL_SIZE_MAX
};

static size_t make_key(char key[KEY_SIZE_MAX], const struct lock *lock, const struct lease *lease)
{
    const void *pointers[2] = {lock, lease->session};
    struct text owner = lease_owner(lease);
    memcpy(key, pointers, sizeof pointers);
    memcpy(key + sizeof pointers, owner.data, owner.size);
    return sizeof pointers + owner.size;
}

static struct reentry *look_up(const struct core *core, const char *key, size_t size)
{
    struct reentry *entry;
    HASH_FIND(hh, core->owners, key, size, entry);
    return entry;
}

struct grant *reentry_find(const struct core *core, struct lock *lock, const struct lease *lease)
{
    struct grant *holder = lease->owner_size > 0 ? lock_holder(lock) : NULL;
    if (!holder || holder->capacity == CAPACITY_EXCLUSIVE) {
        return holder;
    }
    char key[KEY_SIZE_MAX];
    struct reentry *entry = look_up(core, key, make_key(key, lock, lease));
    return entry ? entry->grant : NULL;
}

static void unlist(struct core *core, struct reentry *entry)
{
    if (entry && entry->grant) {
        MUST(core->owners);
        HASH_DELETE(hh, core->owners, entry);
        entry->grant = NULL;
    }
}

struct reentry *reentry_add(struct core *core, struct grant *grant, const struct lease *lease)
{
    if (grant->capacity == CAPACITY_EXCLUSIVE || lease->owner_size == 0) {
        return NULL;
    }
    char key[KEY_SIZE_MAX];
    size_t size = make_key(key, grant->lock, lease);
    unlist(core, look_up(core, key, size));
    struct reentry *entry = must_allocate(malloc(sizeof *entry + size));
    entry->grant = grant;
    memcpy(entry->key, key, size);
    HASH_ADD_KEYPTR(hh, core->owners, entry->key, size, entry);
    return entry;
}

void reentry_remove(struct core *core, struct reentry *entry)
{
    unlist(core, entry);
    free(entry);
}
