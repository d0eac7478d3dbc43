/* The forms of --redis. */
#include "sidecar/redis/url.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = fuzz_string(data, size);
    struct url url;
    if (!url_parse(text, &url)) {
        MUST(url.host_count >= 1 && url.host_count <= URL_HOSTS_MAX && url.database >= 0);

        /* The description is the same whatever the credentials are, so it cannot hold them. */
        struct url anonymous = url;
        anonymous.user = anonymous.password = NULL;
        anonymous.sentinel_user = anonymous.sentinel_password = NULL;
        char *described[] = {url_describe(&url), url_describe(&anonymous)};
        MUST(strcmp(described[0], described[1]) == 0);
        free(described[0]);
        free(described[1]);
    }
    url_free(&url);
    free(text);
    return 0;
}
