/* Things in the order of a number: an id, a stream or a moment. Each thing embeds its own place, so
 * nothing here allocates or fails. All zeroes is an empty order, and a place in none. */
#ifndef SIDELOCK_CLIENT_SESSION_ORDER_H
#define SIDELOCK_CLIENT_SESSION_ORDER_H

#include <bsd/sys/tree.h>
#include <stddef.h>
#include <stdint.h>

struct place {
    RB_ENTRY(place) node;
    uint64_t key;
};

RB_HEAD(order, place);

/* Adds or moves the place, or removes it for a key of 0. Several may have one key. */
void order_set(struct order *order, struct place *place, uint64_t key);

/* The first place whose key is at least `key`, or NULL. */
struct place *order_from(const struct order *order, uint64_t key);

/* NULL after the last. */
struct place *order_next(struct place *place);

static inline struct place *order_find(const struct order *order, uint64_t key)
{
    struct place *place = order_from(order, key);
    return place && place->key == key ? place : NULL;
}

/* For things that are only looked up by their number. In one tree, each change would touch the
 * places of many other threads' leases, which are in the caches of other cores. So the numbers are
 * spread over trees that are mostly empty. All zeroes is an empty index. */
enum {
    INDEX_TREES = 251 /* a prime, as ids and streams come in steps */
};

struct index {
    struct order trees[INDEX_TREES];
};

/* As order_set. */
void index_set(struct index *index, struct place *place, uint64_t key);

/* The first place with this key, or NULL. order_next leads to the others that have it. */
static inline struct place *index_find(const struct index *index, uint64_t key)
{
    return order_find(&index->trees[key % INDEX_TREES], key);
}

#endif
