/* ttrpc frames and their envelopes, as in containerd's PROTOCOL.md. No I/O. */
#ifndef SIDELOCK_COMMON_TTRPC_H
#define SIDELOCK_COMMON_TTRPC_H

#include "common/buffer.h"
#include "common/wire.h"

enum {
    TTRPC_HEADER_SIZE = 10,
    TTRPC_DATA_MAX = 4 * 1024 * 1024,
};

enum ttrpc_type {
    TTRPC_REQUEST = 1,
    TTRPC_RESPONSE = 2,
    TTRPC_DATA = 3,
};

enum ttrpc_flag {
    TTRPC_REMOTE_CLOSED = 0x1,
    TTRPC_REMOTE_OPEN = 0x2,
    TTRPC_NO_DATA = 0x4,
};

struct ttrpc_header {
    uint32_t size; /* of the data that follows */
    uint32_t stream;
    uint8_t type, flags;
};

/* The texts of an envelope point into the frame that it was read from. */
struct ttrpc_request {
    struct text service, method, payload;
    nanos timeout; /* 0 for none; negative if already past */
};

struct ttrpc_response {
    int32_t code;
    struct text message, payload;
};

struct ttrpc_header ttrpc_read_header(const uint8_t bytes[TTRPC_HEADER_SIZE]);

/* False if the envelope is malformed. */
bool ttrpc_read_request(struct text data, struct ttrpc_request *request);
bool ttrpc_read_response(struct text data, struct ttrpc_response *response);

/* Each appends one whole frame, or returns false without memory and appends nothing. */
bool ttrpc_write_request(struct buffer *out, uint32_t stream, uint8_t flags, const char *service,
                         const char *method, const ProtobufCMessage *payload);
bool ttrpc_write_response(struct buffer *out, uint32_t stream, const ProtobufCMessage *payload);
bool ttrpc_write_error(struct buffer *out, uint32_t stream, enum rpc_code code,
                       struct text message);
/* A NULL payload needs TTRPC_NO_DATA in the flags. */
bool ttrpc_write_data(struct buffer *out, uint32_t stream, uint8_t flags,
                      const ProtobufCMessage *payload);

#endif
