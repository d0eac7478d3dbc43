#include "sidecar/metrics/http_request.h"

#include <ctype.h>

static enum http_request_state extend_word(struct http_request *request, char *word, char byte)
{
    if (iscntrl((unsigned char)byte)) {
        return HTTP_MALFORMED;
    }
    if (request->word_size < HTTP_WORD_SIZE - 1) {
        word[request->word_size++] = byte;
    }
    return request->state;
}

/* Blanks before a word end nothing. */
static enum http_request_state end_word(struct http_request *request, enum http_request_state next)
{
    bool is_empty = request->word_size == 0;
    request->word_size = 0;
    return is_empty ? request->state : next;
}

static enum http_request_state state_after(struct http_request *request, char byte)
{
    switch (request->state) {
    case HTTP_IN_METHOD:
        if (byte == ' ' || (byte == '\n' && request->word_size == 0)) {
            return end_word(request, HTTP_IN_TARGET);
        }
        return isupper((unsigned char)byte) ? extend_word(request, request->method, byte)
                                            : HTTP_MALFORMED;
    case HTTP_IN_TARGET:
        if (byte == '\n' && request->word_size > 0) {
            return HTTP_AT_LINE_START; /* somebody who types a request leaves out the version */
        }
        return byte == ' ' ? end_word(request, HTTP_IN_VERSION)
                           : extend_word(request, request->target, byte);
    case HTTP_IN_VERSION:
        if (byte == '\n') {
            return strstr(request->version, "HTTP/1.") ? HTTP_AT_LINE_START : HTTP_MALFORMED;
        }
        return extend_word(request, request->version, byte);
    case HTTP_AT_LINE_START:
        return byte == '\n' ? HTTP_COMPLETE : HTTP_IN_HEADER;
    case HTTP_IN_HEADER:
        return byte == '\n' ? HTTP_AT_LINE_START : HTTP_IN_HEADER;
    default:
        return request->state;
    }
}

void http_request_read(struct http_request *request, struct text bytes)
{
    for (size_t i = 0; i < bytes.size; i++) {
        if (bytes.data[i] != '\r') {
            request->state = state_after(request, bytes.data[i]);
        }
    }
}

struct text http_request_path(const struct http_request *request)
{
    const char *path = request->target;
    const char *scheme_end = *path == '/' ? NULL : strstr(path, "://");
    if (scheme_end) {
        const char *host = scheme_end + strlen("://");
        path = host + strcspn(host, "/?#");
    }
    return (struct text){path, strcspn(path, "?#")};
}
