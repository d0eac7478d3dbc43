#include "common/ttrpc.h"

#include <endian.h>

/* The envelopes are read and written in place. protobuf-c would copy the payload out of each
 * request and need a second buffer for each reply, on every call. */

enum wire_type {
    VARINT = 0,
    FIXED64 = 1,
    DELIMITED = 2,
    FIXED32 = 5,
};

#define TAG(number, type) ((number) << 3 | (type))

enum {
    ENVELOPE_OVERHEAD = 40, /* at least the tags and lengths of any envelope */
};

struct field {
    uint64_t tag, value;
    struct text bytes;
};

static bool read_varint(struct text *data, uint64_t *value)
{
    *value = 0;
    for (unsigned shift = 0; shift < 64 && data->size > 0; shift += 7) {
        uint8_t byte = (uint8_t)*data->data++;
        data->size--;
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) {
            return true;
        }
    }
    return false;
}

static bool read_field(struct text *data, struct field *field)
{
    if (!read_varint(data, &field->tag) || field->tag >> 3 == 0) {
        return false;
    }
    uint64_t size = 0;
    switch (field->tag & 7) {
    case VARINT:
        return read_varint(data, &field->value);
    case FIXED64:
        size = 8;
        break;
    case FIXED32:
        size = 4;
        break;
    case DELIMITED:
        if (!read_varint(data, &size)) {
            return false;
        }
        break;
    default:
        return false;
    }
    if (size > data->size) {
        return false;
    }
    field->bytes = (struct text){data->data, size};
    data->data += size;
    data->size -= size;
    return true;
}

struct ttrpc_header ttrpc_read_header(const uint8_t bytes[TTRPC_HEADER_SIZE])
{
    uint32_t words[2];
    memcpy(words, bytes, sizeof words);
    return (struct ttrpc_header){be32toh(words[0]), be32toh(words[1]), bytes[8], bytes[9]};
}

bool ttrpc_read_request(struct text data, struct ttrpc_request *request)
{
    *request = (struct ttrpc_request){text_of(""), text_of(""), text_of(""), 0};
    for (struct field field = {0}; data.size > 0;) {
        if (!read_field(&data, &field)) {
            return false;
        }
        if (field.tag == TAG(1, DELIMITED)) {
            request->service = field.bytes;
        } else if (field.tag == TAG(2, DELIMITED)) {
            request->method = field.bytes;
        } else if (field.tag == TAG(3, DELIMITED)) {
            request->payload = field.bytes;
        } else if (field.tag == TAG(4, VARINT)) {
            request->timeout = (nanos)field.value;
        }
    }
    return true;
}

static bool read_status(struct text data, struct ttrpc_response *response)
{
    for (struct field field = {0}; data.size > 0;) {
        if (!read_field(&data, &field)) {
            return false;
        }
        if (field.tag == TAG(1, VARINT)) {
            response->code = (int32_t)field.value;
        } else if (field.tag == TAG(2, DELIMITED)) {
            response->message = field.bytes;
        }
    }
    return true;
}

bool ttrpc_read_response(struct text data, struct ttrpc_response *response)
{
    *response = (struct ttrpc_response){RPC_OK, text_of(""), text_of("")};
    for (struct field field = {0}; data.size > 0;) {
        if (!read_field(&data, &field) ||
            (field.tag == TAG(1, DELIMITED) && !read_status(field.bytes, response))) {
            return false;
        }
        if (field.tag == TAG(2, DELIMITED)) {
            response->payload = field.bytes;
        }
    }
    return true;
}

static uint8_t *put_varint(uint8_t *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7) {
        *at++ = (uint8_t)(value | 0x80);
    }
    *at++ = (uint8_t)value;
    return at;
}

static uint8_t *put_number(uint8_t *at, int tag, uint64_t value)
{
    *at = (uint8_t)tag;
    return put_varint(at + 1, value);
}

static uint8_t *put_text(uint8_t *at, int number, struct text text)
{
    return mempcpy(put_number(at, TAG(number, DELIMITED), text.size), text.data, text.size);
}

static uint8_t *put_message(uint8_t *at, int number, const ProtobufCMessage *message, size_t size)
{
    at = put_number(at, TAG(number, DELIMITED), size);
    return at + protobuf_c_message_pack(message, at);
}

/* Returns where the frame's data goes. */
static uint8_t *begin_frame(struct buffer *out, size_t contents)
{
    uint8_t *frame = buffer_reserve(out, TTRPC_HEADER_SIZE + ENVELOPE_OVERHEAD + contents);
    return frame ? frame + TTRPC_HEADER_SIZE : NULL;
}

static bool end_frame(struct buffer *out, const uint8_t *end, uint32_t stream, uint8_t type,
                      uint8_t flags)
{
    uint8_t *frame = out->memory + out->end;
    size_t size = (size_t)(end - frame);
    uint32_t words[2] = {htobe32((uint32_t)(size - TTRPC_HEADER_SIZE)), htobe32(stream)};
    memcpy(frame, words, sizeof words);
    frame[8] = type;
    frame[9] = flags;
    buffer_commit(out, size);
    return true;
}

bool ttrpc_write_request(struct buffer *out, uint32_t stream, uint8_t flags, const char *service,
                         const char *method, const ProtobufCMessage *payload)
{
    struct text service_name = text_of(service);
    struct text method_name = text_of(method);
    size_t size = protobuf_c_message_get_packed_size(payload);
    uint8_t *at = begin_frame(out, service_name.size + method_name.size + size);
    if (!at) {
        return false;
    }
    at = put_text(put_text(at, 1, service_name), 2, method_name);
    return end_frame(out, put_message(at, 3, payload, size), stream, TTRPC_REQUEST, flags);
}

bool ttrpc_write_response(struct buffer *out, uint32_t stream, const ProtobufCMessage *payload)
{
    size_t size = protobuf_c_message_get_packed_size(payload);
    uint8_t *at = begin_frame(out, size);
    return at && end_frame(out, put_message(at, 2, payload, size), stream, TTRPC_RESPONSE, 0);
}

bool ttrpc_write_error(struct buffer *out, uint32_t stream, enum rpc_code code, struct text message)
{
    uint8_t *at = begin_frame(out, message.size);
    if (!at) {
        return false;
    }
    uint8_t head[ENVELOPE_OVERHEAD];
    uint8_t *head_end = put_number(head, TAG(1, VARINT), code);
    head_end = put_number(head_end, TAG(2, DELIMITED), message.size);
    size_t head_size = (size_t)(head_end - head);
    at = mempcpy(put_number(at, TAG(1, DELIMITED), head_size + message.size), head, head_size);
    return end_frame(out, mempcpy(at, message.data, message.size), stream, TTRPC_RESPONSE, 0);
}

bool ttrpc_write_data(struct buffer *out, uint32_t stream, uint8_t flags,
                      const ProtobufCMessage *payload)
{
    uint8_t *at = begin_frame(out, payload ? protobuf_c_message_get_packed_size(payload) : 0);
    return at && end_frame(out, at + (payload ? protobuf_c_message_pack(payload, at) : 0), stream,
                           TTRPC_DATA, flags);
}
