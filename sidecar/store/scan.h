/* store_scan: SCAN on each primary of each server in turn. */
#ifndef SIDELOCK_STORE_SCAN_H
#define SIDELOCK_STORE_SCAN_H

#include "sidecar/store/server.h"

/* Up to `spare` servers may be unreachable, and are left out. */
void scan_page(struct server *const *servers, size_t server_count, size_t spare, struct text prefix,
               struct text cursor, unsigned count, store_page_fn *answered, void *argument);

#endif
