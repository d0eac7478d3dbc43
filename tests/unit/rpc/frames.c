#include "tests/unit/rpc/frames.h"

#include <endian.h>

#include "common/ttrpc.h"
#include "sidecar/process/must.h"

void put_bytes(struct peer *peer, const void *data, size_t size)
{
    MUST(buffer_append(&peer->sending, data, size));
}

static void put_number(struct peer *peer, uint32_t number)
{
    number = htobe32(number);
    put_bytes(peer, &number, sizeof number);
}

static Sidelock__V1__InspectRequest request_for(const char *name)
{
    Sidelock__V1__InspectRequest request = SIDELOCK__V1__INSPECT_REQUEST__INIT;
    request.name = wire_from_text(text_of(name));
    return request;
}

void put_ttrpc_frame(struct peer *peer, uint32_t stream, uint8_t type, uint8_t flags,
                     struct text data)
{
    put_number(peer, (uint32_t)data.size);
    put_number(peer, stream);
    put_bytes(peer, (uint8_t[]){type, flags}, 2);
    put_bytes(peer, data.data, data.size);
}

void put_ttrpc_call(struct peer *peer, uint32_t stream, const char *method, const char *name)
{
    Sidelock__V1__InspectRequest request = request_for(name);
    MUST(ttrpc_write_request(&peer->sending, stream, 0, RIG_SERVICE, method, &request.base));
}

void put_http2_frame(struct peer *peer, uint32_t stream, uint8_t type, uint8_t flags,
                     struct text data)
{
    put_number(peer, (uint32_t)data.size << 8 | type);
    put_bytes(peer, &flags, 1);
    put_number(peer, stream);
    put_bytes(peer, data.data, data.size);
}

void put_http2_number(struct peer *peer, uint32_t stream, uint8_t type, uint32_t number)
{
    number = htobe32(number);
    put_http2_frame(peer, stream, type, 0, (struct text){(const char *)&number, sizeof number});
}

void put_http2_preface(struct peer *peer, bool stingy)
{
    put_bytes(peer, NGHTTP2_CLIENT_MAGIC, NGHTTP2_CLIENT_MAGIC_LEN);
    put_http2_frame(peer, 0, NGHTTP2_SETTINGS, 0,
                    stingy ? BYTES("") : BYTES("\0\4\x7f\xff\xff\xff"));
    put_http2_number(peer, 0, NGHTTP2_WINDOW_UPDATE, INT32_MAX - NGHTTP2_INITIAL_WINDOW_SIZE);
}

/* HPACK's plainest form: a literal name and value, each under 127 bytes. */
static char *add_header(char *at, const char *name, const char *value)
{
    return at + sprintf(at, "%c%c%s%c%s", 0, (int)strlen(name), name, (int)strlen(value), value);
}

void put_grpc_headers(struct peer *peer, uint32_t stream, const char *method, const char *timeout)
{
    char path[64];
    snprintf(path, sizeof path, "/" RIG_SERVICE "/%s", method);
    char block[256];
    char *at = add_header(block, ":method", "POST");
    at = add_header(at, ":path", path);
    at = add_header(at, "content-type", "application/grpc");
    at = timeout ? add_header(at, "grpc-timeout", timeout) : at;
    put_http2_frame(peer, stream, NGHTTP2_HEADERS, NGHTTP2_FLAG_END_HEADERS,
                    (struct text){block, (size_t)(at - block)});
}

void put_grpc_call(struct peer *peer, uint32_t stream, const char *method, const char *name)
{
    put_grpc_headers(peer, stream, method, NULL);
    Sidelock__V1__InspectRequest request = request_for(name);
    uint8_t message[128] = {0};
    MUST(strlen(name) < 100);
    message[4] = (uint8_t)protobuf_c_message_pack(&request.base, message + 5);
    put_http2_frame(peer, stream, NGHTTP2_DATA, NGHTTP2_FLAG_END_STREAM,
                    (struct text){(const char *)message, 5U + message[4]});
}
