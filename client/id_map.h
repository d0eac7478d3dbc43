/* A hash table of entries that their owners embed, by number. All zeroes is empty. */
#ifndef SIDELOCK_CLIENT_ID_MAP_H
#define SIDELOCK_CLIENT_ID_MAP_H

#include <stdbool.h>
#include <stdint.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

struct id_entry {
    uint64_t id;
    UT_hash_handle hh;
};

struct id_map {
    struct id_entry *first; /* NULL when it is empty */
};

/* The entry's id must not be in the map. False without memory. */
bool id_map_add(struct id_map *map, struct id_entry *entry);
void id_map_remove(struct id_map *map, struct id_entry *entry);
struct id_entry *id_map_find(const struct id_map *map, uint64_t id);

/* NULL after the last. */
static inline struct id_entry *id_map_next(const struct id_entry *entry)
{
    return entry->hh.next;
}

#endif
