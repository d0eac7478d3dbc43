#include "sidecar/doctor/permissions.h"

#include "common/name.h"
#include "sidecar/store/answer.h"

enum {
    KEYS,
    CHANNELS,
    FIRST_COMMAND,
};

static const struct {
    const char *command;
    enum purpose purpose;
} table[] = {
    [KEYS] = {NULL, PURPOSE_LOCKING},   [CHANNELS] = {NULL, PURPOSE_WAKING},
    {"eval", PURPOSE_LOCKING},          {"evalsha", PURPOSE_LOCKING},
    {"time", PURPOSE_LOCKING},          {"exists", PURPOSE_LOCKING},
    {"del", PURPOSE_LOCKING},           {"pttl", PURPOSE_LOCKING},
    {"pexpire", PURPOSE_LOCKING},       {"hset", PURPOSE_LOCKING},
    {"hdel", PURPOSE_LOCKING},          {"hmget", PURPOSE_LOCKING},
    {"hexists", PURPOSE_LOCKING},       {"hlen", PURPOSE_LOCKING},
    {"hgetall", PURPOSE_LOCKING},       {"hscan", PURPOSE_LOCKING},
    {"cluster|nodes", PURPOSE_LOCKING}, {"asking", PURPOSE_LOCKING},
    {"info", PURPOSE_CHECKING},         {"publish", PURPOSE_WAKING},
    {"subscribe", PURPOSE_WAKING},      {"unsubscribe", PURPOSE_WAKING},
    {"spublish", PURPOSE_WAKING},       {"ssubscribe", PURPOSE_WAKING},
    {"sunsubscribe", PURPOSE_WAKING},   {"scan", PURPOSE_LISTING},
};

#define TABLE_SIZE (sizeof table / sizeof *table)

uint32_t permissions_denied_by(const char *command, const char *error)
{
    if (!answer_is_denial(error)) {
        return 0;
    }
    if (strstr(error, "to access") || strstr(error, "can't access") ||
        strstr(error, "can't publish")) {
        return 1U << (strstr(error, " channel") ? CHANNELS : KEYS);
    }
    for (size_t i = FIRST_COMMAND; i < TABLE_SIZE; i++) {
        if (strcmp(table[i].command, command) == 0) {
            return 1U << i;
        }
    }
    return 0;
}

uint32_t permissions_for(enum purpose purpose)
{
    uint32_t permissions = 0;
    for (size_t i = 0; i < TABLE_SIZE; i++) {
        permissions |= (uint32_t)(table[i].purpose == purpose) << i;
    }
    return permissions;
}

static void print_pattern(FILE *out, char kind, const char *prefix, const char *rest)
{
    fprintf(out, " %c", kind);
    for (const char *at = prefix; *at; at++) {
        if (*at == ' ') {
            fputc('?', out); /* a rule cannot hold a space */
        } else {
            fprintf(out, "%s%c", strchr("*?[]\\", *at) ? "\\" : "", *at);
        }
    }
    fprintf(out, "%s*", rest);
}

void permissions_print(FILE *out, uint32_t permissions, const struct store_config *config)
{
    if (permissions & 1U << KEYS) {
        print_pattern(out, '~', config->prefix, "");
    }
    if (permissions & 1U << CHANNELS) {
        print_pattern(out, '&', config->prefix, NAME_RESERVED);
        fputs(config->redisson ? " &redisson_lock__channel:* &redisson_rwlock:*" : "", out);
    }
    for (size_t i = FIRST_COMMAND; i < TABLE_SIZE; i++) {
        if (permissions & 1U << i) {
            fprintf(out, " +%s", table[i].command);
        }
    }
}
