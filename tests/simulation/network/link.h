/* One connection from a sidecar to a server. It keeps the order of commands and of replies, and may
 * stall, break or fall silent. Commands that were sent may still run after it is closed. */
#ifndef SIDELOCK_SIMULATION_NETWORK_LINK_H
#define SIDELOCK_SIMULATION_NETWORK_LINK_H

#include "tests/simulation/network/network.h"

struct link_events {
    /* The owner must close it. */
    void (*broken)(void *context, const char *why);
    /* As for struct client. */
    void (*pushed)(void *context, struct text channel, const struct text *message);
    void *context;
};

/* It breaks if it owes a reply and stays silent for `timeout`. Its memory lasts for the run. */
struct link *link_new(struct host *host, struct server *server, nanos timeout,
                      struct link_events events);

struct server *link_server(const struct link *link);

/* As redis_send. */
void link_ask(struct link *link, size_t count, const struct text *words, redis_reply_fn *answered,
              void *argument);

/* Breaks it in an event of its own. */
void link_give_up(struct link *link, const char *why);

/* Sets the pointer to NULL, and answers what is pending with NULL. It may be NULL already. */
void link_close(struct link **owned);

#endif
