/* A lease's receipt, which its client keeps so that the lease can be resumed. */
#ifndef SIDELOCK_CORE_RECEIPT_H
#define SIDELOCK_CORE_RECEIPT_H

#include "sidecar/core/model.h"

struct receipt {
    struct grant_id ids[NAMES_PER_LEASE_MAX];
    bool has_limits;
    struct limits limits;
    nanos since;  /* when the lease was granted, or 0 if the receipt does not say */
    nanos notice; /* timeline_notice() of the longest that the lease counted on a write, or 0 */
};

struct text receipt_write(const struct lease *lease, char out[CORE_RECEIPT_SIZE_MAX]);

/* Returns false if no sidecar could have given the request's receipt, token or validity for this
 * many names. */
bool receipt_read(struct receipt *receipt, const struct core_request *request, size_t name_count,
                  nanos now);

#endif
