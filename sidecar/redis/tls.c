#include "sidecar/redis/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <sys/stat.h>

#include "sidecar/process/log.h"
#include "sidecar/process/must.h"
#include "sidecar/redis/login.h"
#include "sidecar/redis/tls_tickets.h"

enum {
    FILE_CA,
    FILE_CERTIFICATE,
    FILE_KEY,
    FILE_COUNT
};

struct tls {
    char *files[FILE_COUNT];
    struct timespec changed_at[FILE_COUNT];
    SSL_CTX *context;            /* NULL until the files could be used */
    struct endpoint server_name; /* nowhere if none was given */
    struct tickets tickets;
    bool cannot_resume;
};

const char *tls_reason(void)
{
    unsigned long code = ERR_peek_error();
    const char *reason =
        ERR_SYSTEM_ERROR(code) ? strerror(ERR_GET_REASON(code)) : ERR_reason_error_string(code);
    return reason ? reason : "unknown error";
}

/* A final dot concerns only the resolver. Neither certificates nor SNI have one. */
static struct endpoint without_final_dot(const struct endpoint *endpoint)
{
    struct endpoint plain = *endpoint;
    size_t size = strlen(plain.host);
    if (size > 1 && plain.host[size - 1] == '.') {
        plain.host[size - 1] = '\0';
    }
    return plain;
}

static bool certifies(X509 *certificate, const struct endpoint *endpoint)
{
    if (!endpoint_is_name(endpoint)) {
        return X509_check_ip_asc(certificate, endpoint->host, 0) == 1;
    }
    struct endpoint name = without_final_dot(endpoint);
    /* OpenSSL reads a leading dot as "any subdomain". */
    return endpoint->host[0] != '.' &&
           X509_check_host(certificate, name.host, 0, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS, NULL) ==
               1;
}

static struct tls_peer names_of(const struct tls_peer *peer)
{
    const struct endpoint *given = &peer->tls->server_name;
    return given->host[0] ? (struct tls_peer){.server = given, .alias = given} : *peer;
}

/* OpenSSL's own check of the name cannot accept either an address or a host name. */
static int verify(int chain_holds, X509_STORE_CTX *store)
{
    if (!chain_holds || X509_STORE_CTX_get_error_depth(store) > 0) {
        return chain_holds;
    }
    SSL *ssl = X509_STORE_CTX_get_ex_data(store, SSL_get_ex_data_X509_STORE_CTX_idx());
    const struct tls_peer *peer = SSL_get_app_data(ssl);
    X509 *certificate = X509_STORE_CTX_get_current_cert(store);
    struct tls_peer names = names_of(peer);
    if (certifies(certificate, names.server) || certifies(certificate, names.alias)) {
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
                 bad_file, tls_reason());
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
    tickets_forget(&tls->tickets);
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

/* One of the files that is still to be written, or NULL. */
static const char *awaited_file(const struct tls *tls)
{
    for (int i = 0; i < FILE_COUNT; i++) {
        if (tls->files[i] && login_file_is_awaited(tls->files[i])) {
            return tls->files[i];
        }
    }
    return NULL;
}

static bool take_server_name(struct tls *tls, const char *name, char error[REDIS_MESSAGE_SIZE])
{
    if (name && (!endpoint_set(&tls->server_name, text_of(name), 1) ||
                 (strchr(name, ':') && endpoint_is_name(&tls->server_name)))) {
        snprintf(error, REDIS_MESSAGE_SIZE,
                 "--redis-server-name must be a host name alone, such as redis.example.com");
        return false;
    }
    return true;
}

struct tls *tls_new(const struct redis_config *config, const char *server_name,
                    char error[REDIS_MESSAGE_SIZE])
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
    if (!take_server_name(tls, server_name, error) || (!awaited_file(tls) && !load(tls, error))) {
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
        tickets_forget(&tls->tickets);
        SSL_CTX_free(tls->context);
        free(tls);
    }
}

static bool has_context(struct tls *tls, char error[REDIS_MESSAGE_SIZE])
{
    bool changed = files_changed(tls);
    if (tls->context) {
        if (changed && !load(tls, error)) {
            log_warning("%s; its earlier contents stay in use", error);
        }
        return true;
    }
    const char *awaited = awaited_file(tls);
    if (awaited) {
        snprintf(error, REDIS_MESSAGE_SIZE,
                 "waiting for %s, which TLS needs; write that file, or correct its path", awaited);
    }
    return !awaited && load(tls, error);
}

SSL *tls_begin(struct tls *tls, int fd, struct tls_peer *peer, char error[REDIS_MESSAGE_SIZE])
{
    if (!has_context(tls, error)) {
        return NULL;
    }
    SSL *ssl = must_allocate(SSL_new(tls->context));
    MUST(SSL_set_fd(ssl, fd) == 1);
    SSL_set_app_data(ssl, peer);
    peer->tls = tls;
    peer->began_at = clock_now();
    peer->offered = tls->cannot_resume ? 0 : tickets_offer(&tls->tickets, peer->server, ssl);
    struct tls_peer names = names_of(peer);
    struct endpoint named =
        without_final_dot(endpoint_is_name(names.server) ? names.server : names.alias);
    if (endpoint_is_name(&named)) {
        SSL_set_tlsext_host_name(ssl, named.host);
    }
    SSL_set_connect_state(ssl);
    return ssl;
}

void tls_end(SSL *ssl, bool has_failed)
{
    const struct tls_peer *peer = SSL_get_app_data(ssl);
    struct tls *tls = peer->tls;
    if (has_failed) {
        /* Some servers give out sessions, and then refuse a connection that offers one. */
        tls->cannot_resume |= peer->offered && SSL_get_verify_result(ssl) == X509_V_OK;
    } else if (SSL_is_init_finished(ssl) && SSL_get_SSL_CTX(ssl) == tls->context) {
        tickets_keep(&tls->tickets, peer->server, ssl,
                     SSL_session_reused(ssl) ? peer->offered : peer->began_at);
    }
    SSL_free(ssl);
}
