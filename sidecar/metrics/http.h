/* An HTTP server for one page, with one request to a connection. */
#ifndef SIDELOCK_METRICS_HTTP_H
#define SIDELOCK_METRICS_HTTP_H

#include <ev.h>
#include <stdio.h>

#include "sidecar/process/values.h"

enum {
    HTTP_CONNECTIONS_MAX = 16, /* one more replaces the oldest, so idle ones shut nobody out */
    HTTP_REQUEST_SIZE_MAX = 16 * 1024,
    HTTP_SECONDS_MAX = 10, /* for a connection's whole life */
};

struct http_page {
    const char *path, *content_type;
    void (*write)(void *context, FILE *out);
    void *context;
};

struct http_server;

/* `page` is copied. Returns NULL after logging the cause and the remedy. */
struct http_server *http_server_new(struct ev_loop *loop, const struct listen_address *address,
                                    const struct http_page *page);

void http_server_free(struct http_server *server);

#endif
