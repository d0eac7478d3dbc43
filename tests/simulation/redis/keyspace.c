#include "tests/simulation/redis/keyspace.h"

#include "sidecar/process/must.h"
#include "sidecar/redis/redis.h"

static bool is_same(struct text a, struct text b)
{
    return a.size == b.size && (a.size == 0 || a.data[0] == b.data[0]) && text_equal(a, b);
}

static void expire(struct hash *hash, int64_t now_ms)
{
    if (hash->size == 0 || hash->expires_ms < now_ms) {
        hash->size = 0;
        hash->expires_ms = NEVER;
    }
}

static struct hash *vacant_place(struct keyspace *keyspace)
{
    if (keyspace->count < KEYS_MAX) {
        return &keyspace->hashes[keyspace->count++];
    }
    size_t place = KEYS_MAX;
    do {
        MUST(place-- > 0);
    } while (keyspace->hashes[place].size > 0);
    return &keyspace->hashes[place];
}

struct hash *keyspace_find(struct keyspace *keyspace, struct text key, int64_t now_ms)
{
    struct hash *hash = keyspace->hashes;
    while (hash < keyspace->hashes + keyspace->count && !is_same(hash->key, key)) {
        hash++;
    }
    if (hash == keyspace->hashes + keyspace->count) {
        hash = vacant_place(keyspace);
        *hash = (struct hash){.key = schedule_keep(keyspace->schedule, key),
                              .slot = redis_key_slot(key)};
    }
    expire(hash, now_ms);
    return hash;
}

void keyspace_expire(struct keyspace *keyspace, int64_t now_ms)
{
    for (size_t i = 0; i < keyspace->count; i++) {
        expire(&keyspace->hashes[i], now_ms);
    }
}

/* Gives the hash fields of its own, with room for more. */
static void move_fields(struct keyspace *keyspace, struct hash *hash)
{
    hash->room = 2 * hash->size + 8;
    struct field *fields = schedule_allocate(keyspace->schedule, hash->room * sizeof *fields);
    if (hash->size > 0) {
        memcpy(fields, hash->fields, hash->size * sizeof *fields);
    }
    hash->fields = fields;
}

void keyspace_put(struct keyspace *keyspace, const struct hash *hash)
{
    struct hash *copy = keyspace_find(keyspace, hash->key, 0);
    *copy = *hash;
    move_fields(keyspace, copy);
}

void keyspace_copy(struct keyspace *to, const struct keyspace *from)
{
    to->schedule = from->schedule;
    to->count = 0;
    for (size_t i = 0; i < from->count; i++) {
        keyspace_put(to, &from->hashes[i]);
    }
}

/* The hash's size if it has no such field. */
static size_t place_of(const struct hash *hash, struct text name)
{
    size_t place = 0;
    while (place < hash->size && !is_same(hash->fields[place].name, name)) {
        place++;
    }
    return place;
}

const struct text *hash_get(const struct hash *hash, struct text name)
{
    size_t place = place_of(hash, name);
    return place < hash->size ? &hash->fields[place].value : NULL;
}

void hash_set(struct keyspace *keyspace, struct hash *hash, struct text name, struct text value)
{
    size_t place = place_of(hash, name);
    if (place == hash->room) {
        move_fields(keyspace, hash);
    }
    if (place == hash->size) {
        hash->fields[hash->size++].name = schedule_keep(keyspace->schedule, name);
    }
    hash->fields[place].value = schedule_keep(keyspace->schedule, value);
}

bool hash_remove(struct hash *hash, struct text name)
{
    size_t place = place_of(hash, name);
    if (place == hash->size) {
        return false;
    }
    hash->fields[place] = hash->fields[--hash->size];
    return true;
}
