/* Which server of a Cluster serves which slot. The Cluster serves only a few slots, those of the
 * locks and the records, as the rest would only cost time. */
#ifndef SIDELOCK_SIMULATION_REDIS_SLOT_MAP_H
#define SIDELOCK_SIMULATION_REDIS_SLOT_MAP_H

#include <stdbool.h>
#include <stddef.h>

enum {
    SLOTS_SERVED = 6,
};

struct server;

struct slot {
    unsigned number;
    struct server *owner;
    struct server *importer; /* NULL unless it is moving */
    bool accepted; /* the importer counts it as its own, but the owner has not heard yet */
};

struct slot_map {
    struct slot slots[SLOTS_SERVED]; /* in the order of their numbers */
};

/* Its place in the map, or SLOTS_SERVED if nobody serves it. */
static inline unsigned slot_map_find(const struct slot_map *map, unsigned number)
{
    unsigned place = 0;
    while (place < SLOTS_SERVED && map->slots[place].number != number) {
        place++;
    }
    return place;
}

/* Whom `viewer` takes for the slot's owner. */
static inline struct server *slot_owner(const struct slot *slot, const struct server *viewer)
{
    return slot->accepted && viewer == slot->importer ? slot->importer : slot->owner;
}

/* The first slot that a server has, or NULL. */
static inline struct slot *slot_map_first_of(struct slot_map *map, const struct server *owner)
{
    for (struct slot *slot = map->slots; slot < map->slots + SLOTS_SERVED; slot++) {
        if (slot->owner == owner) {
            return slot;
        }
    }
    return NULL;
}

#endif
