/* Keeps the last TLS session with each server, so that the next connection can resume it. A look
 * then costs a fraction of a full handshake, most of which goes to reading the certificate.
 *
 * Only the server that passed the check of its certificate can resume a session. One is offered for
 * a minute from that check, and not kept if any certificate of the chain ends within that time. */
#ifndef SIDELOCK_REDIS_TLS_TICKETS_H
#define SIDELOCK_REDIS_TLS_TICKETS_H

#include <openssl/ssl.h>

#include "common/clock.h"
#include "sidecar/redis/endpoint.h"

enum {
    TICKETS_MAX = 16
};

/* All zeroes is none. */
struct tickets {
    struct ticket {
        struct endpoint server;
        SSL_SESSION *session;
        nanos checked_at;
    } all[TICKETS_MAX];
};

/* Offers a session to a new connection. Returns when its certificate was checked, or 0 for none. */
nanos tickets_offer(struct tickets *tickets, const struct endpoint *server, SSL *ssl);

/* Keeps the session of a sound connection that is about to be freed. */
void tickets_keep(struct tickets *tickets, const struct endpoint *server, SSL *ssl,
                  nanos checked_at);

void tickets_forget(struct tickets *tickets);

#endif
