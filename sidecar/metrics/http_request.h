/* Reads what a server of one page needs from an HTTP/1 request: its method, its path, and where its
 * headers end. No header is interpreted, which is safe because a connection serves one request. */
#ifndef SIDELOCK_METRICS_HTTP_REQUEST_H
#define SIDELOCK_METRICS_HTTP_REQUEST_H

#include "common/text.h"

enum {
    HTTP_WORD_SIZE = 256, /* the rest of a longer word is dropped: it can only be a query */
};

enum http_request_state {
    HTTP_IN_METHOD,
    HTTP_IN_TARGET,
    HTTP_IN_VERSION,
    HTTP_AT_LINE_START,
    HTTP_IN_HEADER,
    HTTP_COMPLETE,
    HTTP_MALFORMED,
};

/* All zeroes is a request of which nothing has been read. */
struct http_request {
    enum http_request_state state;
    char method[HTTP_WORD_SIZE], target[HTTP_WORD_SIZE], version[HTTP_WORD_SIZE];
    size_t word_size; /* of the word that is being read */
};

/* Takes the next bytes, in pieces of any size. Those after a complete or malformed request are
 * ignored. */
void http_request_read(struct http_request *request, struct text bytes);

/* The target without its scheme, host and query. It points into the request. */
struct text http_request_path(const struct http_request *request);

#endif
