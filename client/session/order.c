#include "client/session/order.h"

/* A newcomer goes behind its equals. */
static int compare(const struct place *newcomer, const struct place *other)
{
    return newcomer->key < other->key ? -1 : 1;
}

RB_GENERATE_INTERNAL(order, place, node, compare, static inline)

void order_set(struct order *order, struct place *place, uint64_t key)
{
    if (place->key == key) {
        return;
    }
    if (place->key != 0) {
        RB_REMOVE(order, order, place);
    }
    place->key = key;
    if (key != 0) {
        RB_INSERT(order, order, place);
    }
}

struct place *order_from(const struct order *order, uint64_t key)
{
    struct place *found = NULL;
    for (struct place *at = RB_ROOT(order); at;) {
        found = at->key >= key ? at : found;
        at = at->key >= key ? RB_LEFT(at, node) : RB_RIGHT(at, node);
    }
    return found;
}

struct place *order_next(struct place *place)
{
    return RB_NEXT(order, NULL, place);
}

void index_set(struct index *index, struct place *place, uint64_t key)
{
    order_set(&index->trees[place->key % INDEX_TREES], place, 0);
    order_set(&index->trees[key % INDEX_TREES], place, key);
}
