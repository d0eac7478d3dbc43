#include "sidecar/process/tcp.h"

#include <errno.h>
#include <netdb.h>
#include <stdbool.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "sidecar/process/log.h"

static int listen_at(const struct addrinfo *at)
{
    const int on = 1, off = 0;
    int fd = socket(at->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0) {
        return -1;
    }
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (at->ai_family == AF_INET6) {
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
    }
    if (bind(fd, at->ai_addr, at->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0) {
        return fd;
    }
    int cause = errno;
    close(fd);
    errno = cause;
    return -1;
}

/* For every interface IPv6 is tried first, as its socket serves IPv4 too. For a name it is tried
 * last, as whoever says "localhost" expects 127.0.0.1 to answer. */
static int listen_at_first(const struct addrinfo *found, bool everywhere)
{
    const int families[] = {everywhere ? AF_INET6 : AF_INET, everywhere ? AF_INET : AF_INET6};
    for (size_t i = 0; i < 2; i++) {
        for (const struct addrinfo *at = found; at; at = at->ai_next) {
            int fd = at->ai_family == families[i] ? listen_at(at) : -1;
            if (fd >= 0 || (at->ai_family == families[i] && errno == EADDRINUSE)) {
                return fd;
            }
        }
    }
    return -1;
}

int tcp_listen(const struct listen_address *address, const char *flag)
{
    const struct addrinfo hints = {.ai_flags = AI_PASSIVE, .ai_socktype = SOCK_STREAM};
    const char *host = address->host ? address->host : "every interface";
    struct addrinfo *found;
    int failure = getaddrinfo(address->host, address->port, &hints, &found);
    if (failure != 0) {
        log_error("%s: cannot find %s: %s; give an address of this host, such as 127.0.0.1", flag,
                  host, gai_strerror(failure));
        return -1;
    }
    int fd = listen_at_first(found, !address->host);
    if (fd < 0) {
        log_error("%s: cannot listen on port %s of %s: %s; give a free port from 1024 up, "
                  "on an address of this host",
                  flag, address->port, host, strerror(errno));
    }
    freeaddrinfo(found);
    return fd;
}
