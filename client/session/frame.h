/* The sidecar's bytes, cut into frames. */
#ifndef SIDELOCK_CLIENT_SESSION_FRAME_H
#define SIDELOCK_CLIENT_SESSION_FRAME_H

#include "common/arena.h"
#include "common/ttrpc.h"

#define FRAME_UNPACKED_SIZE_MAX (16 * (size_t)TTRPC_DATA_MAX)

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

struct frame frame_peek(const struct buffer *in);

/* Frees what the arena held, and unpacks the frame's payload into it. NULL if that is malformed,
 * or, with errno set to ENOMEM, without memory. A session's messages are too small to need any. */
void *frame_unpack(struct arena *arena, const ProtobufCMessageDescriptor *type,
                   const struct frame *frame);

#endif
