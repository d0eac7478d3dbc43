#include "client/transport.h"

#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    READ_SIZE = 32 * 1024,
    UNPACKED_SIZE_MAX = 16 * TTRPC_DATA_MAX,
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

int transport_connect(const struct socket_path *path, struct transport_fault *fault)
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
    transport_close(&fd);
    return -1;
}

void transport_close(int *descriptor)
{
    if (*descriptor >= 0) {
        close(*descriptor);
        *descriptor = -1;
    }
}

enum transport_input transport_read(int socket, struct buffer *in)
{
    uint8_t *room = buffer_reserve(in, READ_SIZE);
    if (!room) {
        return TRANSPORT_NO_MEMORY;
    }
    ssize_t size = recv(socket, room, READ_SIZE, MSG_DONTWAIT);
    if (size > 0) {
        buffer_commit(in, (size_t)size);
        return size == READ_SIZE ? TRANSPORT_MORE : TRANSPORT_DRAINED;
    }
    return size == 0 || errno == ECONNRESET ? TRANSPORT_CLOSED : TRANSPORT_DRAINED;
}

struct frame transport_peek(const struct buffer *in)
{
    struct frame frame = {.kind = FRAME_INCOMPLETE};
    if (buffer_size(in) < TTRPC_HEADER_SIZE) {
        return frame;
    }
    struct ttrpc_header header = ttrpc_read_header(buffer_data(in));
    if (header.size > TTRPC_DATA_MAX) {
        frame.kind = FRAME_MALFORMED;
        return frame;
    }
    frame.size = TTRPC_HEADER_SIZE + (size_t)header.size;
    if (buffer_size(in) < frame.size) {
        return frame;
    }
    struct text data = {(const char *)buffer_data(in) + TTRPC_HEADER_SIZE, header.size};
    frame.stream = header.stream;
    frame.response = (struct ttrpc_response){RPC_OK, text_of(""), data};
    if (header.type == TTRPC_RESPONSE) {
        frame.kind = ttrpc_read_response(data, &frame.response) ? FRAME_RESPONSE : FRAME_MALFORMED;
    } else if (header.type != TTRPC_DATA) {
        frame.kind = FRAME_UNKNOWN;
    } else if (!(header.flags & TTRPC_NO_DATA)) {
        frame.kind = FRAME_MESSAGE;
    } else {
        frame.kind = header.flags & TTRPC_REMOTE_CLOSED ? FRAME_RESPONSE : FRAME_UNKNOWN;
    }
    return frame;
}

void transport_arena_init(struct arena *arena)
{
    arena_init(arena, UNPACKED_SIZE_MAX);
}

void *transport_unpack(struct arena *arena, const ProtobufCMessageDescriptor *type,
                       const struct frame *frame)
{
    struct text payload = frame->response.payload;
    arena_reset(arena);
    return protobuf_c_message_unpack(type, &arena->allocator, payload.size,
                                     (const uint8_t *)payload.data);
}
