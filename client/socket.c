#include "client/socket.h"

#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    READ_SIZE = 32 * 1024,
};

static const char *remedy_for(int error)
{
    switch (error) {
    case ENOENT:
    case ENOTDIR:
        return "the socket does not exist; start sidelockd, or set SIDELOCK_SOCKET to its socket";
    case ECONNREFUSED:
        return "nothing listens there; start sidelockd, or set SIDELOCK_SOCKET to its socket";
    case EACCES:
    case EPERM:
        return "permission denied; run in the socket's group, or widen sidelockd's --socket-mode";
    case EAGAIN:
        return "it accepts no more connections; it may be frozen or at its limit";
    case EMFILE:
    case ENFILE:
        return "this process has no free file descriptor; raise its limit";
    default:
        return strerror(error);
    }
}

/* Anybody can make the per-user socket's path in /tmp, and would then grant any lock. */
static bool is_this_users(int socket)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
}

int socket_connect(const struct socket_path *path, struct socket_fault *fault)
{
    /* A sidecar that started after this process may have made the default directory since. */
    static const struct socket_path standard = {.address = {AF_UNIX, SOCKET_DEFAULT}};
    if (path->per_user && access(SOCKET_DEFAULT, F_OK) == 0) {
        path = &standard;
    }

    const char *cause = NULL;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || connect(fd, (const struct sockaddr *)&path->address, sizeof path->address) != 0) {
        fault->forbidden = errno == EACCES || errno == EPERM;
        cause = remedy_for(errno);
    } else if (path->per_user && !is_this_users(fd)) {
        fault->forbidden = true;
        cause = "another user listens there; remove the socket, or set SIDELOCK_SOCKET";
    } else {
        return fd;
    }
    (void)snprintf(fault->message, sizeof fault->message, "cannot reach the sidecar at %s: %s",
                   path->address.sun_path, cause);
    descriptor_close(&fd);
    return -1;
}

void descriptor_close(int *descriptor)
{
    if (*descriptor >= 0) {
        close(*descriptor);
        *descriptor = -1;
    }
}

enum socket_input socket_read(int socket, struct buffer *in)
{
    uint8_t *room = buffer_reserve(in, READ_SIZE);
    if (!room) {
        return SOCKET_NO_MEMORY;
    }
    ssize_t size = recv(socket, room, READ_SIZE, MSG_DONTWAIT);
    if (size > 0) {
        buffer_commit(in, (size_t)size);
        return size == READ_SIZE ? SOCKET_MORE : SOCKET_DRAINED;
    }
    return size == 0 || errno == ECONNRESET ? SOCKET_CLOSED : SOCKET_DRAINED;
}
