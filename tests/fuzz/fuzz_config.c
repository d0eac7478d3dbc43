/* The sidecar's command line, with a NUL between arguments. */
#include "sidecar/core/core.h"
#include "sidecar/process/config.h"
#include "tests/fuzz/fuzz.h"

enum {
    WORDS_MAX = 80
};

static void check(const struct config *config)
{
    const struct store_config *store = &config->store;
    MUST(store->ttl >= CORE_TTL_MIN && (store->settle == 0 || store->settle >= store->ttl));
    MUST(config->dev == (store->redis.url_count == 0) && store->redis.url_count <= URLS_MAX);
    MUST(!store->redlock || store->redis.url_count >= 3);
    MUST(store->redisson == (*store->prefix == '\0'));
    MUST(strlen(store->prefix) <= STORE_PREFIX_SIZE_MAX);
    MUST(strlen(store->identity) <= STORE_IDENTITY_SIZE_MAX && is_utf8(text_of(store->identity)));
    MUST(config->dev || !config->listen.port);
    for (size_t i = 0; i < config->groups.count; i++) {
        struct text prefix = config->groups.prefixes[i];
        MUST(prefix.size > 0 && prefix.size <= GROUP_PREFIX_SIZE_MAX && is_utf8(prefix));
        MUST(strcspn(prefix.data, "\"\\\n") == prefix.size);
    }
    MUST(config->socket_mode <= 0777 && (config->socket_mode & 0200));
}

/* Nearly every input is refused or asks for help, which would fill the log. */
static enum config_outcome read_quietly(struct config *config, char **argv)
{
    static FILE *nowhere;
    nowhere = nowhere ? nowhere : must_allocate(fopen("/dev/null", "w"));
    FILE *out = stdout, *errors = stderr;
    stdout = stderr = nowhere;
    enum config_outcome outcome = config_read(config, argv);
    stdout = out;
    stderr = errors;
    return outcome;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *argv[WORDS_MAX + 1] = {"sidelockd"};
    size_t count = 1;
    for (size_t at = 0; at < size && count < WORDS_MAX; at += strlen(argv[count++]) + 1) {
        argv[count] = fuzz_string(data + at, size - at);
    }
    struct config config;
    if (read_quietly(&config, argv) == CONFIG_SERVE) {
        check(&config);
        config_free(&config);
    }
    while (--count > 0) {
        free(argv[count]);
    }
    return 0;
}
