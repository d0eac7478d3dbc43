/* Who waits for whom, and the cycles in that. It does no I/O, and reads no clock.
 *
 * The graph has only the holders whose owners wait. All others will let go in the end, so a wait
 * is hopeless only if holders that are stuck themselves would keep it out alone. */
#ifndef SIDELOCK_DEADLOCK_GRAPH_H
#define SIDELOCK_DEADLOCK_GRAPH_H

#include <stddef.h>

#include "sidecar/core/capacity.h"

enum {
    GRAPH_LOCKS_MAX = 256,
    GRAPH_WAITS_MAX = 8, /* of one holder */
};

struct graph_wait {
    uint32_t lock, capacity;
};

struct graph_holder {
    uint32_t lock, capacity;
    struct graph_wait waits[GRAPH_WAITS_MAX];
    uint32_t wait_count;
    bool is_stuck; /* set by graph_find_stuck */
};

/* Locks are numbers below GRAPH_LOCKS_MAX. The holders of one lock must follow each other. */
struct graph {
    struct graph_holder *holders;
    size_t holder_count;
    /* The stuck holders of each lock, as graph_find_stuck leaves them. */
    struct graph_lock {
        uint32_t first, count;
        uint32_t capacity; /* the smallest */
    } locks[GRAPH_LOCKS_MAX];
};

/* Finds the holders that have a wait which can never be granted. */
void graph_find_stuck(struct graph *graph);

/* After graph_find_stuck. Fills `cycle` with the shortest chain of holders, from `start` on, in
 * which each has such a wait for the lock of the next, and the last for that of `start`. Returns
 * its length, or 0 if there is none. */
size_t graph_find_cycle(const struct graph *graph, uint32_t start, uint32_t cycle[GRAPH_LOCKS_MAX]);

#endif
