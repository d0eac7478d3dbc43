/* Carries out what each primary's trust asks for, and tells it what came of that. */
#ifndef SIDELOCK_STORE_REVIEW_H
#define SIDELOCK_STORE_REVIEW_H

#include "sidecar/store/primary.h"

void review_init(struct server *server);
/* The server's nodes must be gone. */
void review_end(struct server *server);

/* The node has a new connection, or has lost one. */
void review_link_changed(struct primary *primary);

/* Frees the primary. */
void review_removed(struct primary *primary);

/* For the subscription to the records' notices, with the server as its argument. */
void review_heard(void *argument, const struct text *message);

#endif
