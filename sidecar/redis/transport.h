/* Bytes over a connected socket, in the clear or through TLS. It never blocks. */
#ifndef SIDELOCK_REDIS_TRANSPORT_H
#define SIDELOCK_REDIS_TRANSPORT_H

#include "sidecar/redis/tls.h"

/* Must not be moved once open. */
struct transport {
    int fd;
    struct ssl_st *ssl;
    struct tls_peer peer;
    bool needs_room; /* the last call can go on only once the socket is writable */
    bool tls_refused;
    char error[REDIS_MESSAGE_SIZE];
};

/* Takes `fd`, also if it fails, with `error` set. `server` and `alias` are as in struct tls_peer,
 * and must outlive the transport. */
bool transport_open(struct transport *transport, int fd, struct tls *tls,
                    const struct endpoint *server, const struct endpoint *alias);

/* These return how many bytes were moved, which may be 0; or -1, with `error` set. */
ssize_t transport_read(struct transport *transport, void *data, size_t size);
ssize_t transport_write(struct transport *transport, const void *data, size_t size);

/* Whether input is held that the socket will not announce again. */
bool transport_has_input(const struct transport *transport);

void transport_close(struct transport *transport);

#endif
