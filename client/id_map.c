#include "client/id_map.h"

bool id_map_add(struct id_map *map, struct id_entry *entry)
{
    HASH_ADD(hh, map->first, id, sizeof entry->id, entry);
    return entry->hh.tbl != NULL;
}

void id_map_remove(struct id_map *map, struct id_entry *entry)
{
    HASH_DELETE(hh, map->first, entry);
}

struct id_entry *id_map_find(const struct id_map *map, uint64_t id)
{
    struct id_entry *entry = NULL;
    HASH_FIND(hh, map->first, &id, sizeof id, entry);
    return entry;
}
