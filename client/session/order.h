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

#endif
