/* As much of Redis as the lock script uses: hashes that expire. A copy of it is a snapshot. */
#ifndef SIDELOCK_SIMULATION_KEYSPACE_H
#define SIDELOCK_SIMULATION_KEYSPACE_H

#include "tests/simulation/schedule.h"

enum {
    KEYS_MAX = 4,
    FIELDS_MAX = 256,
};

struct hash {
    const char *key;    /* NULL if this place has never been used */
    int64_t expires_ms; /* the last millisecond of its life, or NEVER */
    size_t size;        /* 0 if the key does not exist */
    struct field {
        const char *name, *value;
    } fields[FIELDS_MAX];
};

struct keyspace {
    struct schedule *schedule; /* for the memory of its strings */
    struct hash hashes[KEYS_MAX];
};

/* Never NULL. Empty if it has expired by `now_ms`. */
struct hash *keyspace_find(struct keyspace *keyspace, const char *key, int64_t now_ms);

/* The value, or NULL. */
const char *hash_get(const struct hash *hash, const char *name);

/* Copies both strings. */
void hash_set(struct keyspace *keyspace, struct hash *hash, const char *name, const char *value);

/* Whether the field was there. */
bool hash_remove(struct hash *hash, const char *name);

#endif
