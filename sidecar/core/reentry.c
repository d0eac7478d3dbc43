#include "sidecar/core/reentry.h"

#include <uthash.h>

#include "sidecar/core/lock.h"
#include "sidecar/process/must.h"

/* An owner has several grants on a shared lock if its leases of several names took them side by
 * side. Their entries form a ring, and only the oldest is in the table. */
struct reentry {
    UT_hash_handle hh;
    struct list ring;
    struct grant *grant;
    uint16_t key_size;
    bool is_in_table;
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

static struct reentry *next_in_ring(const struct reentry *entry)
{
    return CONTAINER_OF(entry->ring.next, struct reentry, ring);
}

struct grant *reentry_find(const struct core *core, struct lock *lock, const struct lease *lease,
                           size_t skip)
{
    struct grant *holder = lease->owner_size > 0 ? lock_holder(lock) : NULL;
    if (!holder || holder->capacity == CAPACITY_EXCLUSIVE) {
        return skip == 0 ? holder : NULL;
    }
    char key[KEY_SIZE_MAX];
    const struct reentry *entry = look_up(core, key, make_key(key, lock, lease));
    for (; entry && skip > 0; skip--) {
        entry = next_in_ring(entry)->is_in_table ? NULL : next_in_ring(entry);
    }
    return entry ? entry->grant : NULL;
}

static void put_in_table(struct core *core, struct reentry *entry)
{
    entry->is_in_table = true;
    HASH_ADD_KEYPTR(hh, core->owners, entry->key, entry->key_size, entry);
}

struct reentry *reentry_add(struct core *core, struct grant *grant, const struct lease *lease)
{
    if (grant->capacity == CAPACITY_EXCLUSIVE || lease->owner_size == 0) {
        return NULL;
    }
    char key[KEY_SIZE_MAX];
    size_t size = make_key(key, grant->lock, lease);
    struct reentry *entry = must_allocate(malloc(sizeof *entry + size));
    *entry = (struct reentry){.grant = grant, .key_size = (uint16_t)size};
    memcpy(entry->key, key, size);
    struct reentry *oldest = look_up(core, key, size);
    if (oldest) {
        list_append(&oldest->ring, &entry->ring);
    } else {
        list_init(&entry->ring);
        put_in_table(core, entry);
    }
    return entry;
}

void reentry_remove(struct core *core, struct reentry *entry)
{
    if (!entry) {
        return;
    }
    if (entry->is_in_table) {
        MUST(core->owners);
        HASH_DELETE(hh, core->owners, entry);
    }
    if (entry->is_in_table && !list_empty(&entry->ring)) {
        put_in_table(core, next_in_ring(entry));
    }
    list_remove(&entry->ring);
    free(entry);
}
