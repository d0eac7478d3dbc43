/* One operation put to every server of a quorum. It is decided as soon as the answers allow, so
 * dead or slow servers in the minority add no delay. */
#ifndef SIDELOCK_STORE_POLL_H
#define SIDELOCK_STORE_POLL_H

#include "sidecar/store/quorum.h"

/* As `submit`. */
void poll_begin(struct quorum *quorum, struct store_op *op);

#endif
