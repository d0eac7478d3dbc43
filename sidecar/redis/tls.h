/* Whom to trust over TLS, and who we are. The files are read again when they change. */
#ifndef SIDELOCK_REDIS_TLS_H
#define SIDELOCK_REDIS_TLS_H

#include "sidecar/redis/endpoint.h"
#include "sidecar/redis/redis.h"

struct tls;

/* NULL with the cause and the remedy in `error`. A file that has not been written yet is no fault
 * here. `server_name` may be NULL. OpenSSL is not initialised before this. */
struct tls *tls_new(const struct redis_config *config, const char *server_name,
                    char error[REDIS_MESSAGE_SIZE]);
/* Accepts NULL. */
void tls_free(struct tls *tls);

/* The certificate must be for the server name, if one was given. Otherwise it must be for `server`,
 * or for `alias`: the host of the URL, which a deployment's servers often share. */
struct tls_peer {
    const struct endpoint *server, *alias;

    /* tls.c's. */
    struct tls *tls;
    nanos began_at;
    nanos offered; /* when the certificate of the session on offer was checked, or 0 */
};

/* The client's side of a new connection, which `peer` must outlive. NULL with `error` set while the
 * files cannot be used. */
struct ssl_st *tls_begin(struct tls *tls, int fd, struct tls_peer *peer,
                         char error[REDIS_MESSAGE_SIZE]);

/* Frees what tls_begin returned. `has_failed` if TLS itself went wrong. */
void tls_end(struct ssl_st *ssl, bool has_failed);

/* Why the last call of OpenSSL failed. */
const char *tls_reason(void);

#endif
