/* A poll is one operation put to every server of a quorum. This sends it, gathers the ballots, and
 * carries out what redlock/count.h makes of them. */
#ifndef SIDELOCK_STORE_POLL_H
#define SIDELOCK_STORE_POLL_H

#include "sidecar/store/quorum.h"

/* As `submit`. */
void poll_begin(struct quorum *quorum, struct store_op *op);

/* What the polls for so many operations can still take. It lowers `operations` to those that can be
 * at a server at once. */
size_t poll_memory_owed(const struct quorum *quorum, struct name_tally *operations);

#endif
