/* What every connection to the sidecar needs: connecting, and cutting its input into frames. */
#ifndef SIDELOCK_CLIENT_TRANSPORT_H
#define SIDELOCK_CLIENT_TRANSPORT_H

#include "client/outcome.h"
#include "common/arena.h"
#include "common/name.h"
#include "common/socket_path.h"

/* What a call allows the sidecar, beyond the time in which that promises an answer. */
#define ANSWER_SLACK (500 * MILLISECOND)
#define ANSWER_PATIENCE (ANSWER_TIME_LIMIT + ANSWER_SLACK)

#define SIDECAR_SILENT "the sidecar did not answer in time; it may be frozen or short of CPU"
#define SIDECAR_GONE "the sidecar closed the connection; it may have stopped or restarted"
#define SIDECAR_GARBLED "the sidecar's answer is malformed; check that the socket is sidelockd's"

struct transport_fault {
    bool forbidden; /* waiting will not cure it */
    char message[OUTCOME_MESSAGE_SIZE];
};

/* Never blocks. Returns a non-blocking socket, or -1 and the cause with its remedy. */
int transport_connect(const struct socket_path *path, struct transport_fault *fault);

/* Closes `*descriptor` unless it is -1, and makes it -1. */
void transport_close(int *descriptor);

enum transport_input {
    TRANSPORT_DRAINED, /* all that had arrived is read */
    TRANSPORT_MORE,
    TRANSPORT_CLOSED,
    TRANSPORT_NO_MEMORY,
};

/* Reads once, without blocking. */
enum transport_input transport_read(int socket, struct buffer *in);

enum frame_kind {
    FRAME_INCOMPLETE,
    FRAME_MALFORMED,
    FRAME_UNKNOWN,  /* to be skipped */
    FRAME_MESSAGE,  /* one of a stream, in `response.payload` */
    FRAME_RESPONSE, /* the end of a call or a stream */
};

/* It points into the buffer: consume `size` bytes when done with it. */
struct frame {
    enum frame_kind kind;
    uint32_t stream;
    size_t size;
    struct ttrpc_response response;
};

struct frame transport_peek(const struct buffer *in);

void transport_arena_init(struct arena *arena);

/* Frees what the arena held, and unpacks the frame's payload into it. NULL if that is malformed,
 * or, with errno set to ENOMEM, without memory. A session's messages are too small to need any. */
void *transport_unpack(struct arena *arena, const ProtobufCMessageDescriptor *type,
                       const struct frame *frame);

#endif
