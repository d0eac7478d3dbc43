/* The writing half of link.h. */
#include <errno.h>
#include <sys/socket.h>

#include "client/handle.h"

enum {
    SMALL_OUTPUT_MAX = 2048,
    OUTPUT_WINDOW = 64 * 1024,
    /* So that a caller who writes for the others gets back to its own work. */
    WRITES_PER_TURN = 8,
};

bool link_has_room(const struct link *link)
{
    return link->state == LINK_OPEN && buffer_size(&link->out) < OUTPUT_WINDOW;
}

uint32_t link_next_stream(struct link *link)
{
    link->last_stream = (link->last_stream == UINT32_MAX ? SESSION_STREAM : link->last_stream) + 2;
    return link->last_stream;
}

bool link_write(sidelock *sl, uint32_t stream, const char *method, const ProtobufCMessage *request)
{
    return ttrpc_write_request(&sl->link.out, stream, 0, WIRE_SERVICE, method, request);
}

bool link_output_is_small(const struct link *link)
{
    return buffer_size(&link->out) > 0 && buffer_size(&link->out) < SMALL_OUTPUT_MAX;
}

/* Makes `sending` the next bytes to write. False if there are none. */
static bool take_output(sidelock *sl)
{
    struct link *link = &sl->link;
    if (buffer_size(&link->sending) == 0) {
        calls_send_queued(sl);
        struct buffer empty = link->sending;
        link->sending = link->out;
        link->out = empty;
        link->unhurried = 0;
    }
    return buffer_size(&link->sending) > 0;
}

/* False if the socket is full. */
static bool send_once(sidelock *sl)
{
    struct link *link = &sl->link;
    int socket = link->socket;
    const uint8_t *data = buffer_data(&link->sending);
    size_t size = buffer_size(&link->sending);

    /* The write wakes the sidecar, which may take this core: others must not wait for that. */
    handle_unlock(sl);
    ssize_t sent = send(socket, data, size, MSG_DONTWAIT | MSG_NOSIGNAL);
    bool peer_gone = sent < 0 && (errno == EPIPE || errno == ECONNRESET);
    handle_lock(sl);

    /* When the peer is gone, the reader disconnects, after the answers that came before. */
    if (peer_gone || link->retired_socket >= 0) {
        transport_close(&link->retired_socket);
        sent = (ssize_t)size;
    }
    if (sent > 0) {
        buffer_consume(&link->sending, (size_t)sent);
    }
    return sent == (ssize_t)size;
}

void link_flush(sidelock *sl)
{
    struct link *link = &sl->link;
    sl->events.deferring = false;
    if (link->writing || link->congested) {
        return;
    }
    link->writing = true;
    for (int writes = 0; take_output(sl); writes++) {
        if (writes == WRITES_PER_TURN || !send_once(sl)) {
            link->congested = true;
            keeper_update_interest(sl);
            break;
        }
    }
    link->writing = false;
}
