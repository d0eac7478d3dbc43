/* As much of Redis's data as the scripts use: hashes that expire. */
#ifndef SIDELOCK_SIMULATION_REDIS_KEYSPACE_H
#define SIDELOCK_SIMULATION_REDIS_KEYSPACE_H

#include "common/text.h"
#include "tests/simulation/schedule.h"

enum {
    KEYS_MAX = 32,
};

/* Its texts end with a NUL, never change, and last for the run. */
struct hash {
    struct text key;
    uint16_t slot;
    int64_t expires_ms; /* the last millisecond of its life, or NEVER */
    size_t size, room;  /* the size is 0 if the key does not exist */
    struct field {
        struct text name, value;
    } * fields;
};

struct keyspace {
    struct schedule *schedule; /* for its memory */
    size_t count;              /* of places in use, some of them by keys that are gone */
    struct hash hashes[KEYS_MAX];
};

/* Never NULL. Empty if it has expired by `now_ms`. Valid until the next call. */
struct hash *keyspace_find(struct keyspace *keyspace, struct text key, int64_t now_ms);

/* Removes every key that has expired by `now_ms`. */
void keyspace_expire(struct keyspace *keyspace, int64_t now_ms);

/* Replaces all that `to` holds. */
void keyspace_copy(struct keyspace *to, const struct keyspace *from);

/* Adds a key of another keyspace, in place of any with its name. */
void keyspace_put(struct keyspace *keyspace, const struct hash *hash);

/* The value, or NULL. */
const struct text *hash_get(const struct hash *hash, struct text name);

/* Copies both texts. */
void hash_set(struct keyspace *keyspace, struct hash *hash, struct text name, struct text value);

/* Whether the field was there. */
bool hash_remove(struct hash *hash, struct text name);

#endif
