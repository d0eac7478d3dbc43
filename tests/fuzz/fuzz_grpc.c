/* An HTTP/2 connection, and the gRPC messages in it. */
#include "tests/fuzz/conversation.h"
#include "tests/unit/rpc/frames.h"

static void check(const struct peer *peer, struct text sent)
{
    struct text reset = BYTES("\0\0\4\3");
    MUST(peer->rig->hung_up_without_deadline == 0 ||
         memmem(sent.data, sent.size, reset.data, reset.size));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    converse(BYTES(NGHTTP2_CLIENT_MAGIC "\0\0\0\4\0\0\0\0\0"), fuzz_text(data, size), check);
    return 0;
}
