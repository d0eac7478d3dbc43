/* A ttrpc connection. */
#include "common/ttrpc.h"
#include "tests/fuzz/conversation.h"
#include "tests/unit/rpc/frames.h"

static void check(const struct peer *peer, struct text sent)
{
    (void)sent;
    MUST(peer->rig->hung_up_without_deadline == 0 && "no bytes can hang up a ttrpc call");

    const uint8_t *at = buffer_data(&peer->received);
    size_t left = buffer_size(&peer->received);
    while (left >= TTRPC_HEADER_SIZE) {
        struct ttrpc_header header = ttrpc_read_header(at);
        if (left - TTRPC_HEADER_SIZE < header.size) {
            break;
        }
        struct ttrpc_response response;
        MUST(header.type == TTRPC_DATA ||
             (header.type == TTRPC_RESPONSE &&
              ttrpc_read_response(fuzz_text(at + TTRPC_HEADER_SIZE, header.size), &response) &&
              is_utf8(response.message)));
        at += TTRPC_HEADER_SIZE + header.size;
        left -= TTRPC_HEADER_SIZE + header.size;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* An empty frame of no known type, which decides the protocol. */
    converse(BYTES("\0\0\0\0\0\0\0\0\0\0"), fuzz_text(data, size), check);
    return 0;
}
