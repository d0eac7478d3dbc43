/* An operation's way to a primary and back. Those gathered in one turn of the loop go out as one
 * script call, or one for each primary of a Cluster. */
#ifndef SIDELOCK_STORE_DISPATCH_H
#define SIDELOCK_STORE_DISPATCH_H

#include "sidecar/store/primary.h"

void dispatch_init(struct server *server);

/* Fails what has not been sent. The server's nodes must be gone. */
void dispatch_end(struct server *server);

/* The `submit` of struct store. */
void dispatch_submit(struct store *store, struct store_op *op);

/* What the commands for so many operations can take while Redis does not read them. */
size_t dispatch_memory_owed(const struct server *server, struct name_tally operations);

/* Routes anew what waits for a primary that is about to be removed. */
void dispatch_avoid(struct primary *primary);

#endif
