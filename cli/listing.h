/* A report that is printed as its parts arrive, as a table or as JSON. */
#ifndef SIDELOCK_CLI_LISTING_H
#define SIDELOCK_CLI_LISTING_H

#include "cli/json.h"
#include "cli/table.h"

struct listing {
    bool as_json, has_begun;
    size_t count; /* entries so far */
    struct table table;
};

static inline void listing_end(struct listing *listing, bool is_complete)
{
    if (!listing->as_json) {
        table_finish(&listing->table);
    } else if (listing->has_begun) {
        json_end_listing(is_complete);
    }
}

#endif
