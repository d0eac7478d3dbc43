/* ttrpc's Request and Response. */
#include "common/ttrpc.h"
#include "tests/fuzz/fuzz.h"

static void check_round_trip(struct text message)
{
    struct buffer out = {0};
    MUST(ttrpc_write_error(&out, 1, RPC_ABORTED, message));
    struct ttrpc_header header = ttrpc_read_header(buffer_data(&out));
    MUST(header.size == buffer_size(&out) - TTRPC_HEADER_SIZE);
    struct ttrpc_response read;
    MUST(ttrpc_read_response(fuzz_text(buffer_data(&out) + TTRPC_HEADER_SIZE, header.size), &read));
    MUST(read.code == RPC_ABORTED && text_equal(read.message, message));
    buffer_free(&out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct text input = fuzz_text(data, size);
    struct ttrpc_request request;
    if (ttrpc_read_request(input, &request)) {
        MUST(lies_within(request.service, input) && lies_within(request.method, input) &&
             lies_within(request.payload, input));
    }
    struct ttrpc_response response;
    if (ttrpc_read_response(input, &response)) {
        MUST(lies_within(response.message, input) && lies_within(response.payload, input));
    }
    check_round_trip(input);
    return 0;
}
