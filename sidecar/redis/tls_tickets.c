#include "sidecar/redis/tls_tickets.h"

#include <time.h>

#define TICKET_LIFE (60 * SECOND)

/* The server's own, or else the oldest. */
static struct ticket *place_for(struct tickets *tickets, const struct endpoint *server)
{
    struct ticket *oldest = tickets->all;
    for (struct ticket *ticket = tickets->all; ticket < tickets->all + TICKETS_MAX; ticket++) {
        if (endpoint_equal(&ticket->server, server)) {
            return ticket;
        }
        oldest = ticket->checked_at < oldest->checked_at ? ticket : oldest;
    }
    return oldest;
}

static bool is_recent(nanos checked_at)
{
    return clock_now() - checked_at < TICKET_LIFE;
}

nanos tickets_offer(struct tickets *tickets, const struct endpoint *server, SSL *ssl)
{
    const struct ticket *ticket = place_for(tickets, server);
    bool is_offered = endpoint_equal(&ticket->server, server) && is_recent(ticket->checked_at) &&
                      SSL_set_session(ssl, ticket->session) == 1;
    return is_offered ? ticket->checked_at : 0;
}

static bool chain_outlasts_a_ticket(const SSL *ssl)
{
    STACK_OF(X509) *chain = SSL_get0_verified_chain(ssl);
    time_t end = time(NULL) + TICKET_LIFE / SECOND;
    bool outlasts = chain != NULL;
    for (int i = 0; outlasts && i < sk_X509_num(chain); i++) {
        outlasts = X509_cmp_time(X509_get0_notAfter(sk_X509_value(chain, i)), &end) > 0;
    }
    return outlasts;
}

void tickets_keep(struct tickets *tickets, const struct endpoint *server, SSL *ssl,
                  nanos checked_at)
{
    if (!is_recent(checked_at) || !SSL_SESSION_is_resumable(SSL_get0_session(ssl)) ||
        !(SSL_session_reused(ssl) || chain_outlasts_a_ticket(ssl))) {
        return;
    }
    /* Or SSL_free would take the connection for broken, and spoil its session. */
    SSL_set_shutdown(ssl, SSL_SENT_SHUTDOWN);
    struct ticket *ticket = place_for(tickets, server);
    SSL_SESSION_free(ticket->session);
    *ticket = (struct ticket){*server, SSL_get1_session(ssl), checked_at};
}

void tickets_forget(struct tickets *tickets)
{
    for (size_t i = 0; i < TICKETS_MAX; i++) {
        SSL_SESSION_free(tickets->all[i].session);
    }
    *tickets = (struct tickets){0};
}
