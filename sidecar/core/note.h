/* What Redis is told of a grant besides its times: whose it is, and the value that it carries. */
#ifndef SIDELOCK_CORE_NOTE_H
#define SIDELOCK_CORE_NOTE_H

#include "sidecar/core/model.h"

/* As in store_op, for a grant that has claims. The value is that of the latest of its leases that
 * has one, once a client was given the grant. */
struct text note_of_holder(const struct grant *grant, char out[STORE_NOTE_SIZE_MAX]);

/* The caller frees it. */
struct success *note_success(struct text identity, struct text client, nanos at);

#endif
