/* The store on several independent servers (Redlock): each operation goes to all, and a majority
 * decides. */
#ifndef SIDELOCK_STORE_QUORUM_H
#define SIDELOCK_STORE_QUORUM_H

#include "sidecar/store/server.h"

struct quorum {
    struct store store;
    struct ev_loop *loop;
    struct store_events events;
    struct server *servers[STORE_REDLOCK_SERVERS_MAX];
    unsigned count, majority;
    unsigned unanswered[STORE_REDLOCK_SERVERS_MAX];
    size_t polls; /* that exist, decided or not */
    /* Only so many polls are undecided at once, and renewals wait for no others. */
    struct agenda {
        struct list waiting;
        unsigned undecided;
    } renewals, others;
    uint64_t last_token; /* that was proposed or granted */
    bool has_duplicate, closing;
    char duplicate_message[REDIS_MESSAGE_SIZE];
};

/* Sets the functions of `quorum->store`, once it has its servers. */
void quorum_init(struct quorum *quorum);

/* Whether two of the servers are known to be one. Once they are, that stays so, with a message. */
bool quorum_has_duplicate(struct quorum *quorum);

/* That of the worst server in the best majority. */
void quorum_status(struct quorum *quorum, struct store_status *status);

#endif
