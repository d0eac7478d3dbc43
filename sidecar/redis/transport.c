#include "sidecar/redis/transport.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sidecar/process/log.h"
#include "sidecar/process/must.h"

enum {
    FILE_CA,
    FILE_CERTIFICATE,
    FILE_KEY,
    FILE_COUNT
};

struct tls {
    char *files[FILE_COUNT];
    struct timespec changed_at[FILE_COUNT];
    SSL_CTX *context;
};

static const char *openssl_reason(void)
{
    unsigned long code = ERR_peek_error();
    const char *reason =
        ERR_SYSTEM_ERROR(code) ? strerror(ERR_GET_REASON(code)) : ERR_reason_error_string(code);
    return reason ? reason : "unknown error";
}

static bool certifies(X509 *certificate, const struct endpoint *endpoint)
{
    if (!endpoint_is_name(endpoint)) {
        return X509_check_ip_asc(certificate, endpoint->host, 0) == 1;
    }
    size_t size = strlen(endpoint->host);
    size -= endpoint->host[size - 1] == '.';
    /* OpenSSL reads a leading dot as "any subdomain". */
    return endpoint->host[0] != '.' &&
           X509_check_host(certificate, endpoint->host, size, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS,
                           NULL) == 1;
}

/* OpenSSL's own check of the name cannot accept either an address or a host name. */
static int verify(int chain_holds, X509_STORE_CTX *store)
{
    if (!chain_holds || X509_STORE_CTX_get_error_depth(store) > 0) {
        return chain_holds;
    }
    SSL *ssl = X509_STORE_CTX_get_ex_data(store, SSL_get_ex_data_X509_STORE_CTX_idx());
    const struct transport *transport = SSL_get_app_data(ssl);
    X509 *certificate = X509_STORE_CTX_get_current_cert(store);
    if (certifies(certificate, transport->server) || certifies(certificate, transport->alias)) {
        return 1;
    }
    X509_STORE_CTX_set_error(store, X509_V_ERR_HOSTNAME_MISMATCH);
    return 0;
}

/* Returns the file that could not be used, or NULL. */
static const char *load_files(SSL_CTX *context, char *const files[FILE_COUNT])
{
    if (!files[FILE_CA]) {
        SSL_CTX_set_default_verify_paths(context);
    } else if (SSL_CTX_load_verify_file(context, files[FILE_CA]) != 1) {
        return files[FILE_CA];
    }
    if (!files[FILE_CERTIFICATE]) {
        return NULL;
    }
    if (SSL_CTX_use_certificate_chain_file(context, files[FILE_CERTIFICATE]) != 1) {
        return files[FILE_CERTIFICATE];
    }
    const char *key = files[files[FILE_KEY] ? FILE_KEY : FILE_CERTIFICATE];
    bool usable = SSL_CTX_use_PrivateKey_file(context, key, SSL_FILETYPE_PEM) == 1 &&
                  SSL_CTX_check_private_key(context) == 1;
    return usable ? NULL : key;
}

/* A failure leaves the last context in place. */
static bool load(struct tls *tls, char error[REDIS_MESSAGE_SIZE])
{
    ERR_clear_error();
    SSL_CTX *context = must_allocate(SSL_CTX_new(TLS_client_method()));
    /* Without a passphrase OpenSSL would ask the terminal for that of an encrypted key. */
    SSL_CTX_set_default_passwd_cb_userdata(context, "");
    const char *bad_file = load_files(context, tls->files);
    if (bad_file) {
        snprintf(error, REDIS_MESSAGE_SIZE,
                 "cannot use %s for TLS (%s); it must be readable PEM, and a key must be "
                 "unencrypted and match its certificate",
                 bad_file, openssl_reason());
        SSL_CTX_free(context);
        return false;
    }
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, verify);
    SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    SSL_CTX_set_read_ahead(context, 1);
    SSL_CTX_free(tls->context);
    tls->context = context;
    return true;
}

static bool files_changed(struct tls *tls)
{
    bool changed = false;
    for (int i = 0; i < FILE_COUNT; i++) {
        struct stat status;
        struct timespec *known = &tls->changed_at[i];
        if (tls->files[i] && stat(tls->files[i], &status) == 0) {
            changed |= status.st_ctim.tv_sec != known->tv_sec;
            changed |= status.st_ctim.tv_nsec != known->tv_nsec;
            *known = status.st_ctim;
        }
    }
    return changed;
}

struct tls *tls_new(const struct redis_config *config, char error[REDIS_MESSAGE_SIZE])
{
    if (config->key_file && !config->certificate_file) {
        snprintf(error, REDIS_MESSAGE_SIZE, "--redis-key needs its certificate; add --redis-cert");
        return NULL;
    }
    struct tls *tls = must_allocate(calloc(1, sizeof *tls));
    const char *files[FILE_COUNT] = {config->ca_file, config->certificate_file, config->key_file};
    for (int i = 0; i < FILE_COUNT; i++) {
        tls->files[i] = files[i] ? must_allocate(strdup(files[i])) : NULL;
    }
    files_changed(tls);
    if (!load(tls, error)) {
        tls_free(tls);
        return NULL;
    }
    return tls;
}

void tls_free(struct tls *tls)
{
    if (tls) {
        for (int i = 0; i < FILE_COUNT; i++) {
            free(tls->files[i]);
        }
        SSL_CTX_free(tls->context);
        free(tls);
    }
}

void transport_open(struct transport *transport, int fd, struct tls *tls,
                    const struct endpoint *server, const struct endpoint *alias)
{
    *transport = (struct transport){.fd = fd, .server = server, .alias = alias};
    if (!tls) {
        return;
    }
    char error[REDIS_MESSAGE_SIZE];
    if (files_changed(tls) && !load(tls, error)) {
        log_warning("%s; its earlier contents stay in use", error);
    }
    transport->ssl = must_allocate(SSL_new(tls->context));
    MUST(SSL_set_fd(transport->ssl, fd) == 1);
    SSL_set_app_data(transport->ssl, transport);
    const struct endpoint *named = endpoint_is_name(server) ? server : alias;
    if (endpoint_is_name(named)) {
        SSL_set_tlsext_host_name(transport->ssl, named->host);
    }
    SSL_set_connect_state(transport->ssl);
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
            transport, "TLS failed", openssl_reason(),
            "; if the server wants a client certificate, give --redis-cert and --redis-key");
    }
    return fail(transport, "its TLS certificate was refused",
                X509_verify_cert_error_string(verdict),
                verdict == X509_V_ERR_HOSTNAME_MISMATCH
                    ? "; use a host name that the certificate lists"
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
    SSL_free(transport->ssl);
    close(transport->fd);
}
