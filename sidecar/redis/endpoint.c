#include "sidecar/redis/endpoint.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>

bool endpoint_set(struct endpoint *endpoint, struct text host, long long port)
{
    struct endpoint made = {.port = (uint16_t)port};
    if (host.size == 0 || host.size >= sizeof made.host || port < 1 || port > UINT16_MAX) {
        return false;
    }
    for (size_t i = 0; i < host.size; i++) {
        unsigned char letter = (unsigned char)host.data[i];
        if (!isalnum(letter) && (letter == 0 || !strchr(".-_:", letter))) {
            return false;
        }
        made.host[i] = (char)tolower(letter);
    }
    *endpoint = made;
    return true;
}

bool endpoint_equal(const struct endpoint *a, const struct endpoint *b)
{
    return a->port == b->port && strcmp(a->host, b->host) == 0;
}

struct endpoint_text endpoint_format(const struct endpoint *endpoint)
{
    struct endpoint_text out;
    if (endpoint->port == 0) {
        snprintf(out.text, sizeof out.text, "%s", endpoint->host);
    } else {
        snprintf(out.text, sizeof out.text, strchr(endpoint->host, ':') ? "[%s]:%u" : "%s:%u",
                 endpoint->host, endpoint->port);
    }
    return out;
}

bool endpoint_to_address(const struct endpoint *endpoint, struct socket_address *address)
{
    memset(address, 0, sizeof *address);
    if (endpoint->port == 0) {
        address->local.sun_family = AF_UNIX;
        snprintf(address->local.sun_path, sizeof address->local.sun_path, "%s", endpoint->host);
        address->size = sizeof address->local;
    } else if (inet_pton(AF_INET, endpoint->host, &address->ip4.sin_addr) == 1) {
        address->ip4.sin_family = AF_INET;
        address->ip4.sin_port = htons(endpoint->port);
        address->size = sizeof address->ip4;
    } else if (inet_pton(AF_INET6, endpoint->host, &address->ip6.sin6_addr) == 1) {
        address->ip6.sin6_family = AF_INET6;
        address->ip6.sin6_port = htons(endpoint->port);
        address->size = sizeof address->ip6;
    }
    return address->size > 0;
}

bool endpoint_is_name(const struct endpoint *endpoint)
{
    struct socket_address address;
    return !endpoint_to_address(endpoint, &address);
}
