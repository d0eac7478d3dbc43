#include "tests/simulation/keyspace.h"

#include "sidecar/process/must.h"

#include <string.h>

static const char *keep(struct keyspace *keyspace, const char *string)
{
    size_t size = strlen(string) + 1;
    return memcpy(schedule_allocate(keyspace->schedule, size), string, size);
}

struct hash *keyspace_find(struct keyspace *keyspace, const char *key, int64_t now_ms)
{
    struct hash *hash = keyspace->hashes;
    while (hash->key && strcmp(hash->key, key) != 0) {
        hash++;
        MUST(hash < keyspace->hashes + KEYS_MAX);
    }
    if (!hash->key) {
        hash->key = keep(keyspace, key);
    }
    if (hash->size == 0 || hash->expires_ms < now_ms) {
        hash->size = 0;
        hash->expires_ms = NEVER;
    }
    return hash;
}

/* The hash's size if it has no such field. */
static size_t place_of(const struct hash *hash, const char *name)
{
    size_t place = 0;
    while (place < hash->size && (hash->fields[place].name[0] != name[0] ||
                                  strcmp(hash->fields[place].name, name) != 0)) {
        place++;
    }
    return place;
}

const char *hash_get(const struct hash *hash, const char *name)
{
    size_t place = place_of(hash, name);
    return place < hash->size ? hash->fields[place].value : NULL;
}

void hash_set(struct keyspace *keyspace, struct hash *hash, const char *name, const char *value)
{
    size_t place = place_of(hash, name);
    MUST(place < FIELDS_MAX);
    if (place == hash->size) {
        hash->fields[hash->size++].name = keep(keyspace, name);
    }
    hash->fields[place].value = keep(keyspace, value);
}

bool hash_remove(struct hash *hash, const char *name)
{
    size_t place = place_of(hash, name);
    if (place == hash->size) {
        return false;
    }
    hash->fields[place] = hash->fields[--hash->size];
    return true;
}
