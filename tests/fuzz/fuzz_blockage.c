/* The blockages that a search reads from Redis. */
#include "sidecar/deadlock/blockage.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct text rest = fuzz_text(data, size);
    for (struct blockage read; blockage_read(&read, &rest);) {
        MUST(lies_within(read.owner, fuzz_text(data, size)) && read.wait_count <= GRAPH_WAITS_MAX);
        char room[BLOCKAGE_SIZE_MAX];
        struct text written = blockage_write(&read, room);
        struct blockage again;
        MUST(blockage_read(&again, &written) && written.size == 0);
        MUST(again.key == read.key && again.wait_count == read.wait_count);
    }
    return 0;
}
