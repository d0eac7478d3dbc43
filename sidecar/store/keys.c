#include "sidecar/store/keys.h"

#include <stdlib.h>

static struct text written(const char *start, const char *end)
{
    return (struct text){start, (size_t)(end - start)};
}

char *keys_put_number(char *out, uint64_t number)
{
    char digits[20];
    size_t at = sizeof digits;
    do {
        digits[--at] = (char)('0' + number % 10);
        number /= 10;
    } while (number > 0);
    return mempcpy(out, digits + at, sizeof digits - at);
}

struct text keys_lock(const struct store_config *config, struct text name, char *out)
{
    return written(out, mempcpy(stpcpy(out, config->prefix), name.data, name.size));
}

struct text keys_state(const struct store_config *config, const struct redis *redis, uint16_t slot,
                       char *out)
{
    char *end = stpcpy(stpcpy(out, config->prefix), NAME_RESERVED);
    if (redis_topology(redis) == REDIS_CLUSTER) {
        end = stpcpy(stpcpy(stpcpy(end, "{"), redis_slot_tag(slot)), "}");
    }
    return written(out, end);
}

struct text keys_cluster_only(const struct store_config *config, const struct redis *redis,
                              uint16_t slot, const char *ending, char *out)
{
    char *end = out + keys_state(config, redis, slot, out).size;
    return written(out, redis_topology(redis) == REDIS_CLUSTER ? stpcpy(end, ending) : end);
}

struct text keys_channel_prefix(const struct store_config *config, const struct redis *redis,
                                uint16_t slot, char *out)
{
    char *end = out + keys_state(config, redis, slot, out).size;
    return written(out, stpcpy(keys_put_number(end, (uint64_t)redis_database(redis)), ":"));
}

struct text keys_notice_channel(const struct store_config *config, const struct redis *redis,
                                char *out)
{
    char *end = stpcpy(stpcpy(out, config->prefix), NAME_RESERVED "roster");
    return written(out, keys_put_number(end, (uint64_t)redis_database(redis)));
}

struct text keys_revoked_channel(const struct store_config *config, char *out)
{
    return written(out, stpcpy(stpcpy(out, config->prefix), NAME_RESERVED "revoked"));
}

struct text keys_id(struct grant_id id, char *out)
{
    for (int i = 0; i < 16; i++) {
        out[i] = "0123456789abcdef"[(id.instance >> (60 - 4 * i)) & 15];
    }
    out[16] = ':';
    return written(out, keys_put_number(out + 17, id.serial));
}

bool keys_read_id(struct text text, struct grant_id *id)
{
    char given[ID_SIZE_MAX + 1] = {0};
    memcpy(given, text.data, text.size < ID_SIZE_MAX ? text.size : ID_SIZE_MAX);
    char *end;
    id->instance = strtoull(given, &end, 16);
    id->serial = *end == ':' ? strtoull(end + 1, NULL, 10) : 0;
    char written[ID_SIZE_MAX + 1];
    return text_equal(keys_id(*id, written), text);
}
