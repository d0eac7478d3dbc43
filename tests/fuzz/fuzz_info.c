/* INFO. */
#include "sidecar/store/info.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct info info = {0};
    info_read(&info, fuzz_text(data, size));
    MUST(info.uptime >= 0 && info.replicas >= 0);
    MUST(memchr(info.run_id, '\0', sizeof info.run_id) &&
         memchr(info.promotion, '\0', sizeof info.promotion) &&
         memchr(info.eviction_policy, '\0', sizeof info.eviction_policy));

    /* Whatever came before, what the store relies on is still read. */
    char *longer;
    int longer_size = asprintf(&longer, "%.*s\r\nuptime_in_seconds:3\r\nrole:slave\r\n%s",
                               TEXT_ARGS(fuzz_text(data, size)),
                               "maxmemory:1\r\nmaxmemory_policy:allkeys-lru\r\n");
    MUST(longer_size > 0);
    info_read(&info, text_of(longer));
    MUST(info.uptime == 2 * SECOND && info.replica && info_evicts(&info));
    free(longer);
    return 0;
}
