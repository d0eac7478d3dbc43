#include "sidecar/store/info.h"

#include <stdio.h>
#include <stdlib.h>

static bool is(struct text text, const char *word)
{
    return text_equal(text, text_of(word));
}

static void read_field(struct info *info, struct text name, const char *value)
{
    if (is(name, "run_id")) {
        snprintf(info->run_id, sizeof info->run_id, "%s", value);
    } else if (is(name, "master_replid")) {
        info->has_replication_id = value[strspn(value, "0")] != '\0';
    } else if (is(name, "master_replid2") && value[strspn(value, "0")] != '\0') {
        snprintf(info->promotion, sizeof info->promotion, "%s", value);
    } else if (is(name, "uptime_in_seconds")) {
        /* It is a difference of whole seconds, so it may be one too many. */
        info->uptime = (clock_min(clock_max(strtoll(value, NULL, 10), 1), INT32_MAX) - 1) * SECOND;
    } else if (is(name, "role")) {
        info->replica = strcmp(value, "master") != 0;
    } else if (text_starts_with(name, text_of("slave")) && strstr(value, "state=online")) {
        info->replicas++;
    } else if (is(name, "maxmemory")) {
        info->memory_unlimited = strcmp(value, "0") == 0;
    } else if (is(name, "maxmemory_policy")) {
        snprintf(info->eviction_policy, sizeof info->eviction_policy, "%s", value);
    }
}

void info_read(struct info *info, struct text reply)
{
    for (const char *end = reply.data + reply.size; reply.data < end;) {
        const char *line_end = memchr(reply.data, '\n', (size_t)(end - reply.data));
        line_end = line_end ? line_end : end;
        const char *colon = memchr(reply.data, ':', (size_t)(line_end - reply.data));
        if (colon) {
            char value[512];
            size_t size = (size_t)clock_min(line_end - colon - 1, sizeof value - 1);
            *(char *)mempcpy(value, colon + 1, size) = '\0';
            value[strcspn(value, "\r")] = '\0';
            read_field(info, (struct text){reply.data, (size_t)(colon - reply.data)}, value);
        }
        reply.data = line_end + (line_end < end);
    }
}

enum info_identity info_identity(const struct info *info)
{
    if (info->run_id[0] == '\0') {
        return INFO_IDENTITY_ABSENT;
    }
    bool is_zero = info->run_id[strspn(info->run_id, "0")] == '\0';
    return is_zero || !info->has_replication_id ? INFO_IDENTITY_MASKED : INFO_IDENTITY_SHOWN;
}

bool info_evicts(const struct info *info)
{
    return !info->memory_unlimited && info->eviction_policy[0] != '\0' &&
           strcmp(info->eviction_policy, "noeviction") != 0;
}
