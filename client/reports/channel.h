/* A connection without a session, for one report or one watch. Large pages and slow answers thus
 * never delay a lock, and closing it is the way to cancel a stream, which ttrpc otherwise lacks. */
#ifndef SIDELOCK_CLIENT_REPORTS_CHANNEL_H
#define SIDELOCK_CLIENT_REPORTS_CHANNEL_H

#include "client/session/frame.h"
#include "client/socket.h"
#include "client/thread.h"

/* Must not be moved once initialised. Every function that fails sets sidelock_last_error. */
struct channel {
    const struct socket_path *path;
    int socket; /* -1 until the first request, and after a failure of the connection */
    uint32_t stream;
    bool method_unknown; /* the sidecar has refused a call as one that it does not have */
    struct buffer in;
    struct arena arena;
};

/* OK or INVALID. */
sidelock_result channel_check_name(const char *name);

void channel_init(struct channel *channel, const struct socket_path *path);

/* Leaves the channel usable. */
void channel_close(struct channel *channel);

/* Connects if need be, and never blocks. `flags` are ttrpc's. */
sidelock_result channel_send(struct channel *channel, const char *method, uint8_t flags,
                             const ProtobufCMessage *request);

/* Waits for the answer, or the next message of a stream, which is valid until the channel's next
 * use. `*message` is NULL, with OK, at the deadline or once `interrupt` (a descriptor, or -1) is
 * readable. After any other result the connection is closed. */
sidelock_result channel_receive(struct channel *channel, const ProtobufCMessageDescriptor *type,
                                nanos deadline, int interrupt, void **message);

/* Sends a request, and waits for its answer for `patience`. */
sidelock_result channel_ask(struct channel *channel, const char *method,
                            const ProtobufCMessage *request, nanos patience, void **response);

#endif
