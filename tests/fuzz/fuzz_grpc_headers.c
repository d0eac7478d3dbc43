/* grpc-timeout, :path, content-type and grpc-message. */
#include "sidecar/rpc/grpc_headers.h"
#include "tests/fuzz/fuzz.h"

static void check_encoding(struct text message)
{
    char *encoded = must_allocate(malloc(3 * message.size + 1));
    size_t size = grpc_message_encode(message, encoded);
    size_t decoded = 0;
    for (size_t at = 0; at < size; at++) {
        char byte = encoded[at];
        MUST(byte >= ' ' && byte <= '~');
        if (byte == '%') {
            byte = (char)strtol((char[]){encoded[at + 1], encoded[at + 2], '\0'}, NULL, 16);
            at += 2;
        }
        MUST(byte == message.data[decoded++]);
    }
    MUST(decoded == message.size);
    free(encoded);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct text value = fuzz_text(data, size);
    struct grpc_request request = {0};
    grpc_request_add(&request, text_of("grpc-timeout"), value);
    grpc_request_add(&request, text_of("content-type"), value);
    grpc_request_add(&request, text_of(":path"), value);
    MUST(request.has_timeout ? request.timeout >= 0 && request.timeout < NEVER : !!request.fault);

    struct text path = {request.path, request.path_size};
    struct text service;
    struct text method;
    grpc_request_route(&request, &service, &method);
    MUST(lies_within(service, path) && lies_within(method, path));
    check_encoding(value);
    return 0;
}
