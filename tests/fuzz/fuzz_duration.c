/* Durations as people type them, and as they are printed. */
#include "common/duration.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = fuzz_string(data, size);
    nanos duration;
    if (!duration_parse(text, &duration)) {
        nanos again;
        MUST(duration >= 0 && !duration_parse(duration_format(duration).text, &again));
        MUST(llabs(again - duration) <= duration / 40 + MICROSECOND);
    }
    free(text);
    return 0;
}
