/* Gives each lease a numbered slot, so that Status can page through them while they come and go. */
#ifndef SIDELOCK_CORE_CATALOG_H
#define SIDELOCK_CORE_CATALOG_H

#include "sidecar/core/model.h"

/* Returns the lease's slot. */
uint32_t catalog_add(struct catalog *catalog, struct lease *lease);
void catalog_remove(struct catalog *catalog, uint32_t slot);

/* Returns NULL if the slot is free. `slot` must be below `catalog->count`. */
struct lease *catalog_at(const struct catalog *catalog, uint64_t slot);

#endif
