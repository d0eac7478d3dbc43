#include "sidecar/redis/transport.h"

#include <errno.h>
#include <limits.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <unistd.h>

bool transport_open(struct transport *transport, int fd, struct tls *tls,
                    const struct endpoint *server, const struct endpoint *alias)
{
    *transport = (struct transport){.fd = fd, .peer = {.server = server, .alias = alias}};
    if (tls) {
        transport->ssl = tls_begin(tls, fd, &transport->peer, transport->error);
    }
    return !tls || transport->ssl;
}

static ssize_t fail(struct transport *transport, const char *what, const char *cause,
                    const char *remedy)
{
    snprintf(transport->error, sizeof transport->error, "%s (%s)%s", what, cause, remedy);
    return -1;
}

/* `cause` is an errno, or 0 for an orderly end. */
static ssize_t fail_closed(struct transport *transport, int cause)
{
    bool shaking_hands = transport->ssl && !SSL_is_init_finished(transport->ssl);
    return fail(transport, shaking_hands ? "the TLS handshake failed" : "the connection ended",
                cause ? strerror(cause) : "closed by the server", "");
}

static ssize_t fail_tls(struct transport *transport)
{
    transport->tls_refused = true;
    long verdict = SSL_get_verify_result(transport->ssl);
    if (verdict == X509_V_OK) {
        return fail(
            transport, "TLS failed", tls_reason(),
            "; if the server wants a client certificate, give --redis-cert and --redis-key");
    }
    return fail(transport, "its TLS certificate was refused",
                X509_verify_cert_error_string(verdict),
                verdict == X509_V_ERR_HOSTNAME_MISMATCH
                    ? "; give a name that the certificate lists, in --redis or --redis-server-name"
                    : "; it must be current, and signed by a system CA or one in --redis-ca");
}

static ssize_t tls_outcome(struct transport *transport, int result)
{
    int cause = errno;
    int code = SSL_get_error(transport->ssl, result);
    transport->needs_room = code == SSL_ERROR_WANT_WRITE;
    switch (code) {
    case SSL_ERROR_NONE:
        return result;
    case SSL_ERROR_WANT_READ:
    case SSL_ERROR_WANT_WRITE:
        return 0;
    case SSL_ERROR_ZERO_RETURN:
        return fail_closed(transport, 0);
    case SSL_ERROR_SYSCALL:
        return fail_closed(transport, cause);
    default:
        return fail_tls(transport);
    }
}

ssize_t transport_read(struct transport *transport, void *data, size_t size)
{
    if (transport->ssl) {
        ERR_clear_error();
        return tls_outcome(transport, SSL_read(transport->ssl, data, (int)size));
    }
    ssize_t count = recv(transport->fd, data, size, 0);
    if (count > 0) {
        return count;
    }
    return count < 0 && errno == EAGAIN ? 0 : fail_closed(transport, count < 0 ? errno : 0);
}

ssize_t transport_write(struct transport *transport, const void *data, size_t size)
{
    if (transport->ssl) {
        ERR_clear_error();
        return tls_outcome(transport,
                           SSL_write(transport->ssl, data, size < INT_MAX ? (int)size : INT_MAX));
    }
    ssize_t count = send(transport->fd, data, size, MSG_NOSIGNAL);
    transport->needs_room = count < 0 && errno == EAGAIN;
    if (count >= 0) {
        return count;
    }
    return transport->needs_room ? 0 : fail_closed(transport, errno);
}

bool transport_has_input(const struct transport *transport)
{
    return transport->ssl && SSL_has_pending(transport->ssl);
}

void transport_close(struct transport *transport)
{
    if (transport->ssl) {
        tls_end(transport->ssl, transport->tls_refused);
    }
    close(transport->fd);
}
