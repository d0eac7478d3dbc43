#include "sidecar/core/reentry.h"

#include <uthash.h>

#include "sidecar/core/lease.h"
#include "sidecar/core/lock.h"
#include "sidecar/process/must.h"

struct reentry {
    UT_hash_handle hh;
    struct grant *grant;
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

struct claim *reentry_find(struct core *core, struct lock *lock, const struct lease *lease,
                           nanos now)
{
    struct grant *grant = lease->owner_size > 0 ? lock_holder(lock) : NULL;
    if (grant && grant->capacity != CAPACITY_EXCLUSIVE) {
        char key[KEY_SIZE_MAX];
        struct reentry *entry = look_up(core, key, make_key(key, lock, lease));
        grant = entry ? entry->grant : NULL;
    }
    if (!grant) {
        return NULL;
    }
    LIST_EACH (link, &grant->claims) {
        struct claim *claim = CONTAINER_OF(link, struct claim, link);
        if (claim->lease->session != lease->session ||
            !text_equal(lease_owner(claim->lease), lease_owner(lease))) {
            return NULL;
        }
        if (lease_is_valid(core, claim->lease, now)) {
            return claim;
        }
    }
    return NULL;
}

void reentry_add(struct core *core, struct grant *grant, const struct lease *lease)
{
    if (grant->capacity == CAPACITY_EXCLUSIVE || lease->owner_size == 0 || grant->reentry) {
        return;
    }
    char key[KEY_SIZE_MAX];
    size_t size = make_key(key, grant->lock, lease);
    struct reentry *earlier = look_up(core, key, size);
    if (earlier) {
        reentry_remove(core, earlier->grant);
    }
    struct reentry *entry = must_allocate(malloc(sizeof *entry + size));
    entry->grant = grant;
    memcpy(entry->key, key, size);
    HASH_ADD_KEYPTR(hh, core->owners, entry->key, size, entry);
    grant->reentry = entry;
}

void reentry_remove(struct core *core, struct grant *grant)
{
    if (grant->reentry) {
        MUST(core->owners);
        HASH_DELETE(hh, core->owners, grant->reentry);
        free(grant->reentry);
        grant->reentry = NULL;
    }
}
