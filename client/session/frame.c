#include "client/session/frame.h"

struct frame frame_peek(const struct buffer *in)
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

void *frame_unpack(struct arena *arena, const ProtobufCMessageDescriptor *type,
                   const struct frame *frame)
{
    struct text payload = frame->response.payload;
    arena_reset(arena);
    return protobuf_c_message_unpack(type, &arena->allocator, payload.size,
                                     (const uint8_t *)payload.data);
}
