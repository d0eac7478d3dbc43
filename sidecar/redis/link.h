/* One connection to one server: logs in, pipelines commands, and notices silence.
 *
 * No callback runs from inside these functions, except link_free. */
#ifndef SIDELOCK_REDIS_LINK_H
#define SIDELOCK_REDIS_LINK_H

#include "sidecar/redis/endpoint.h"
#include "sidecar/redis/login.h"
#include "sidecar/redis/redis.h"

/* What the links to a deployment's servers, or to its Sentinels, share. It outlives them. */
struct link_profile {
    struct ev_loop *loop;
    struct login login;
    int database;
    struct tls *tls;              /* NULL for none */
    const struct endpoint *alias; /* see struct tls_peer */
    nanos timeout;
};

struct link_events {
    /* It is of no more use, for a reason that completes "Redis at host:port: ...". The owner must
     * call link_free, which ends `why`. */
    void (*broken)(void *context, const char *why);
    /* Optional: takes a reply that answers no command, and returns true if this is one. `oldest` is
     * the argument of the oldest unanswered command, or NULL. */
    bool (*pushed)(void *context, const redisReply *reply, const void *oldest);
    void *context;
};

struct link;

/* Starts connecting. Commands may be sent at once: they are held until the login has succeeded. */
struct link *link_open(const struct link_profile *profile, const struct endpoint *endpoint,
                       struct link_events events);

/* The same, to the very address that a connected link leads to. */
struct link *link_open_beside(const struct link *other, struct link_events events);

/* Whether it is still resolving the name, or waiting to be accepted. */
bool link_is_dialing(const struct link *link);

/* Whether the server has sent a reply, or TLS has been refused by either side. */
bool link_was_answered(const struct link *link);

/* As redis_send. */
void link_send(struct link *link, size_t count, const struct text *words, redis_reply_fn *answered,
               void *argument);

/* Sends a command of NUL-terminated words. */
#define LINK_ASK(link, answered, argument, ...)                                                    \
    link_ask(link, (const char *const[]){__VA_ARGS__, NULL}, answered, argument)
void link_ask(struct link *link, const char *const *words, redis_reply_fn *answered,
              void *argument);

/* Writes what has been sent now, as far as the socket takes it. */
void link_flush(struct link *link);

/* Stops all traffic, and reports it as broken at the end of the turn. The first reason is kept. */
void link_fail(struct link *link, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Clears `*owned`, and answers its commands with NULL. Never call it from that link's replies. It
 * does nothing if `*owned` is NULL. */
void link_free(struct link **owned);

#endif
