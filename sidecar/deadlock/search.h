/* Follows blockages from lock to lock through the store, and gives the deadlocks among them. What
 * it cannot read in time, or has no room for, counts as not blocked. So it may miss a deadlock, but
 * never makes one up. */
#ifndef SIDELOCK_DEADLOCK_SEARCH_H
#define SIDELOCK_DEADLOCK_SEARCH_H

#include "sidecar/core/store.h"
#include "sidecar/deadlock/blockage.h"

enum {
    SEARCH_HOLDERS_MAX = 1024,
    SEARCH_TEXT_MAX = 256 * 1024,    /* bytes of blockages */
    SEARCH_MEMORY_MAX = 1024 * 1024, /* with the answers that are on their way */
};

/* One owner in a deadlock. It waits for the name that the next one holds. */
struct deadlock_step {
    uint64_t key;
    struct text identity, client, owner, holds, waits_for;
};

struct search;
typedef void search_done_fn(void *argument, struct search *search, nanos now);

/* It begins at one name or more, which are copied. `done` is called once, from a callback of the
 * store, when it has no operation left. */
struct search *search_start(struct store *store, const struct text *names, size_t count,
                            search_done_fn *done, void *argument, nanos now);

/* It asks nothing more. */
void search_stop(struct search *search);

/* From `done` on, or once the store has forgotten its operations. */
void search_free(struct search *search);

/* From `done` on: the blocked holders that it found. */
size_t search_holder_count(const struct search *search);
uint64_t search_holder_key(const struct search *search, size_t holder);

/* The deadlock that begins with a holder. Returns its length, or 0 for none. The texts are the
 * search's. */
size_t search_deadlock(const struct search *search, size_t holder,
                       struct deadlock_step steps[GRAPH_LOCKS_MAX]);

/* The same for the first holder of the first name that is in one. */
size_t search_first_deadlock(const struct search *search,
                             struct deadlock_step steps[GRAPH_LOCKS_MAX]);

#endif
