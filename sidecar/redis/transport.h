/* Bytes over a connected socket, in the clear or through TLS. It never blocks. */
#ifndef SIDELOCK_REDIS_TRANSPORT_H
#define SIDELOCK_REDIS_TRANSPORT_H

#include "sidecar/redis/endpoint.h"
#include "sidecar/redis/redis.h"

/* Whom to trust and who we are. The files are read again when they change. */
struct tls;

/* NULL with the cause and the remedy in `error`. OpenSSL is not initialised before this. */
struct tls *tls_new(const struct redis_config *config, char error[REDIS_MESSAGE_SIZE]);
/* Accepts NULL. */
void tls_free(struct tls *tls);

/* Must not be moved once open. */
struct transport {
    int fd;
    struct ssl_st *ssl;
    const struct endpoint *server, *alias;
    bool needs_room; /* the last call can go on only once the socket is writable */
    bool tls_refused;
    char error[REDIS_MESSAGE_SIZE];
};

/* Takes `fd`. With `tls`, the certificate must be for `server`, or else for `alias`: the host of
 * the URL, which a deployment's servers often share. Both must outlive the transport. */
void transport_open(struct transport *transport, int fd, struct tls *tls,
                    const struct endpoint *server, const struct endpoint *alias);

/* These return how many bytes were moved, which may be 0; or -1, with `error` set. */
ssize_t transport_read(struct transport *transport, void *data, size_t size);
ssize_t transport_write(struct transport *transport, const void *data, size_t size);

/* Whether input is held that the socket will not announce again. */
bool transport_has_input(const struct transport *transport);

void transport_close(struct transport *transport);

#endif
