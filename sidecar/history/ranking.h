/* The names with the most time, out of any number of names, in fixed memory.
 *
 * A name's hash picks a set of eight places, and each set runs the Space-Saving algorithm: a
 * newcomer takes the place with the least time, and inherits that time as its doubt. So adding
 * costs one look at eight places, and these hold for each set:
 *
 *   - A name's real time is at least its tally's, and at most that plus its doubt.
 *   - A name without a place has a tally of 0, and the doubt of the set.
 *   - No doubt is over an eighth of the set's time, which is about a 256th of all time. */
#ifndef SIDELOCK_HISTORY_RANKING_H
#define SIDELOCK_HISTORY_RANKING_H

#include "common/clock.h"
#include "common/text.h"

enum {
    RANKING_SETS = 32,
    RANKING_WAYS = 8,
    RANKING_PLACES = RANKING_SETS * RANKING_WAYS,
};

/* Some waits, or some leases, on one name. */
struct tally {
    nanos total, longest;
    uint64_t count;
    uint64_t failed;  /* waits that got no lease, or leases that were lost */
    uint32_t ongoing; /* those that have not ended */
};

struct ranked {
    struct text name;
    struct tally tally;
    nanos doubt;
};

/* It starts as zeroes, and is private. */
struct ranking {
    struct ranking_set {
        uint32_t hashes[RANKING_WAYS];
        nanos bounds[RANKING_WAYS]; /* a place's total plus its doubt */
        nanos doubt;
        unsigned used;
        struct ranking_place {
            char *name;
            uint16_t name_size, name_room;
            struct tally tally;
        } places[RANKING_WAYS];
    } sets[RANKING_SETS];
};

/* The name is copied. Times stop growing at NEVER. */
void ranking_add(struct ranking *ranking, struct text name, const struct tally *tally);

nanos ranking_doubt(const struct ranking *ranking, struct text name);

/* Returns how many there are. They come in no order, and are valid until the ranking changes. */
size_t ranking_list(const struct ranking *ranking, struct ranked out[RANKING_PLACES]);

/* Frees the names, and leaves it as it started. */
void ranking_clear(struct ranking *ranking);

#endif
