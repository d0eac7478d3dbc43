/* Where a server is: by name, as users and servers write it, and as the kernel wants it. */
#ifndef SIDELOCK_REDIS_ENDPOINT_H
#define SIDELOCK_REDIS_ENDPOINT_H

#include <netinet/in.h>
#include <stdint.h>
#include <sys/un.h>

#include "common/text.h"

enum {
    ENDPOINT_HOST_SIZE = 256
};

/* All zeroes is nowhere. */
struct endpoint {
    char host[ENDPOINT_HOST_SIZE]; /* in lower case and without brackets; or a socket's path */
    uint16_t port;                 /* 0 for a Unix socket */
};

struct endpoint_text {
    char text[ENDPOINT_HOST_SIZE + sizeof "[]:65535"];
};

struct socket_address {
    union {
        struct sockaddr any;
        struct sockaddr_in ip4;
        struct sockaddr_in6 ip6;
        struct sockaddr_un local;
    };
    socklen_t size;
};

/* False, with nothing changed, unless both parts are usable. */
bool endpoint_set(struct endpoint *endpoint, struct text host, long long port);
bool endpoint_equal(const struct endpoint *a, const struct endpoint *b);
struct endpoint_text endpoint_format(const struct endpoint *endpoint);

/* False if the host is a name, which needs a lookup. */
bool endpoint_to_address(const struct endpoint *endpoint, struct socket_address *address);
bool endpoint_is_name(const struct endpoint *endpoint);

#endif
