/* A blockage says that the holder of a lock has long been waiting for others. Its sidecar keeps it
 * in the lock that is held, where any sidecar can read it.
 *
 * A search reads many locks, one after another, and a sidecar may have died since it wrote. Still a
 * cycle is never made of waits that did not overlap. Each blockage was true for all of BLOCKAGE_AGE
 * before it was sent, and those that one search reads were sent within less than that:
 *
 *   BLOCKAGE_LIFE + BLOCKAGE_SEARCH_TIME < BLOCKAGE_AGE */
#ifndef SIDELOCK_DEADLOCK_BLOCKAGE_H
#define SIDELOCK_DEADLOCK_BLOCKAGE_H

#include "common/clock.h"
#include "common/name.h"
#include "lua/constants.h"
#include "sidecar/deadlock/graph.h"

#define BLOCKAGE_AGE (4 * SECOND)
#define BLOCKAGE_REFRESH SECOND
#define BLOCKAGE_LIFE (SCRIPT_BLOCKAGE_LIFE_MS * MILLISECOND)
#define BLOCKAGE_SEARCH_TIME SECOND

_Static_assert(BLOCKAGE_LIFE + BLOCKAGE_SEARCH_TIME < BLOCKAGE_AGE, "the waits must overlap");

enum {
    BLOCKAGE_SIZE_MAX = 3 * (LABEL_SIZE_MAX + 1) + GRAPH_WAITS_MAX * (NAME_SIZE_MAX + 12) + 34,
};

struct blockage {
    uint64_t key; /* by which its sidecar knows it */
    struct text identity, client, owner;
    uint32_t capacity; /* in which the lock is held */
    struct blockage_wait {
        struct text name;
        uint32_t capacity;
    } waits[GRAPH_WAITS_MAX];
    uint32_t wait_count;
};

/* Its fields as text, each ended by a NUL, and then another NUL. A label is cut at a NUL of its
 * own. */
struct text blockage_write(const struct blockage *blockage, char out[BLOCKAGE_SIZE_MAX]);

/* Takes one from the front of `*text`, into which it then points. False at the end, and for
 * anything that blockage_write does not give. */
bool blockage_read(struct blockage *blockage, struct text *text);

#endif
