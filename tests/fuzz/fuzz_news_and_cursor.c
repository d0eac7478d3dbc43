/* What sidecars publish about a lock, and List's page tokens. Both readers are static. */
#include "sidecar/store/listener.c" /* NOLINT(bugprone-suspicious-include) */
#include "sidecar/store/scan.c"     /* NOLINT(bugprone-suspicious-include) */
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct text input = fuzz_text(data, size);
    uint64_t serial = 0;
    enum store_news news = read_change(input, 5, &serial);
    MUST((news == STORE_NEWS_CHANGED) == !memmem(data, size, "0000000000000005:", 17));
    MUST(news != STORE_NEWS_CHANGED || serial == 0);

    struct hand_over hand_over;
    MUST(!read_hand_over(input, &hand_over) || (hand_over.token > 0 && data[0] == 'g'));

    struct position at;
    if (read_cursor(input, &at)) {
        char written[STORE_CURSOR_SIZE * 2];
        snprintf(written, sizeof written, "%llu-%llu-%llu-%llu-%llu", at.server, at.node,
                 at.skipped, at.cursor, at.stride);
        struct position again;
        MUST(read_cursor(text_of(written), &again) && memcmp(&at, &again, sizeof at) == 0);
    }
    return 0;
}
