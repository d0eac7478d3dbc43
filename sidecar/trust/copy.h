/* A sidecar's copy of one primary's roster. A copy always equals the roster as it was at some
 * moment, because it is either read whole or updated with the very next numbered change. */
#ifndef SIDELOCK_TRUST_COPY_H
#define SIDELOCK_TRUST_COPY_H

#include <stdint.h>

#include "common/buffer.h"
#include "common/clock.h"
#include "common/text.h"
#include "lua/constants.h"

enum {
    TRUST_ROSTER_MAX = SCRIPT_ROSTER_MAX,
};

struct copy_entry {
    uint64_t instance;
    nanos life;
    char *identity;
};

/* All zeroes is an empty copy. */
struct copy {
    uint64_t base;              /* the epoch that began this roster */
    uint64_t changes;           /* how many of that roster's changes it has */
    uint64_t digest;            /* the sum of the instances, as in lua/record/roster.lua */
    struct copy_entry *entries; /* in order of their instances */
    size_t count, capacity;
};

/* Replaces the entries with lines of "<instance in hex> <life in milliseconds> <identity>". */
void copy_read(struct copy *copy, struct text lines);

/* Appends the entries in the same form. */
void copy_write(const struct copy *copy, struct buffer *out);

/* Adds the entry that one such line describes. */
void copy_add(struct copy *copy, struct text line);
void copy_remove(struct copy *copy, uint64_t instance);

/* How many entries lie between two instances. It counts upward from `from`, and wraps round to the
 * lowest entry. */
size_t copy_distance(const struct copy *copy, uint64_t from, uint64_t to);

nanos copy_longest_life(const struct copy *copy);

void copy_free(struct copy *copy);

#endif
