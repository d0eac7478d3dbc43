/* The headers of gRPC over HTTP/2, as in gRPC's PROTOCOL-HTTP2.md. No I/O. */
#ifndef SIDELOCK_RPC_GRPC_HEADERS_H
#define SIDELOCK_RPC_GRPC_HEADERS_H

#include "sidecar/rpc/rpc.h"

/* What matters in a request's headers. All zeroes before the first one. */
struct grpc_request {
    bool is_post, is_grpc, names_compression;
    bool has_path, has_timeout;
    nanos timeout;
    const char *fault; /* static, or NULL */
    size_t path_size;
    char path[160]; /* cut to fit: no method's is nearly so long */
};

void grpc_request_add(struct grpc_request *request, struct text name, struct text value);

/* Splits "/service/method". A path of another shape gives names that no method has. */
void grpc_request_route(const struct grpc_request *request, struct text *service,
                        struct text *method);

/* Reads a grpc-timeout, or returns false. One too long to count is still short of NEVER. */
bool grpc_timeout_parse(struct text value, nanos *timeout);

/* Writes a grpc-message, and returns its size. `out` needs room for 3 * message.size bytes. */
size_t grpc_message_encode(struct text message, char *out);

#endif
