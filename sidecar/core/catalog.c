#include "sidecar/core/catalog.h"

#include "sidecar/process/must.h"

/* A free slot holds the number of the next free slot, counted from 1. The number is stored as an
 * odd value, which no pointer is. */
union catalog_slot {
    struct lease *lease;
    uintptr_t next_free;
};

enum {
    SMALLEST_CAPACITY = 256
};

uint32_t catalog_add(struct catalog *catalog, struct lease *lease)
{
    uint32_t slot = catalog->first_free ? catalog->first_free - 1 : catalog->count++;
    if (catalog->first_free) {
        catalog->first_free = (uint32_t)(catalog->slots[slot].next_free >> 1);
    } else if (slot == catalog->capacity) {
        catalog->capacity = catalog->capacity ? catalog->capacity * 2 : SMALLEST_CAPACITY;
        catalog->slots =
            must_allocate(realloc(catalog->slots, catalog->capacity * sizeof *catalog->slots));
    }
    catalog->slots[slot].lease = lease;
    catalog->used++;
    return slot;
}

void catalog_remove(struct catalog *catalog, uint32_t slot)
{
    catalog->slots[slot].next_free = (uintptr_t)catalog->first_free << 1 | 1;
    catalog->first_free = slot + 1;
    if (--catalog->used == 0 && catalog->capacity > SMALLEST_CAPACITY) {
        free(catalog->slots);
        *catalog = (struct catalog){0};
    }
}

struct lease *catalog_at(const struct catalog *catalog, uint64_t slot)
{
    return catalog->slots[slot].next_free & 1 ? NULL : catalog->slots[slot].lease;
}
