/* Turns the messages about a name, ours and Redisson's, into store_news. */
#ifndef SIDELOCK_STORE_LISTENER_H
#define SIDELOCK_STORE_LISTENER_H

#include "sidecar/store/server.h"

/* `listen` and `unlisten` of a server's store. */
struct store_listener *listener_new(struct store *store, struct text name, store_news_fn *heard,
                                    void *argument);
void listener_free(struct store *store, struct store_listener *listener);

/* What so many listeners take, with their channels and the commands that join those. */
size_t listener_memory_owed(const struct server *server, struct name_tally listeners);

/* A channel's name depends on whether Redis is a Cluster. Call this when a node is ready, as that
 * is known by then. */
void listener_start_early(struct server *server);

/* A link has broken, so each listener is told that its lock may have changed. */
void listener_note_outage(struct server *server);

#endif
