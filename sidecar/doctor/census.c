#include "sidecar/doctor/census.h"

#include <stdio.h>

#include "common/duration.h"

static void count_in(struct census_group *group, const struct store_pod *pod)
{
    if (group->count++ > 0) {
        return;
    }
    snprintf(group->example, sizeof group->example,
             "%.*s (version %.*s, --ttl %s --settle %s%s%s%s)", TEXT_ARGS(pod->identity),
             TEXT_ARGS(pod->version), duration_format(pod->ttl).text,
             duration_format(pod->settle).text, pod->allow_eviction ? " --allow-eviction" : "",
             pod->trust_provider ? " --trust-provider" : "", pod->redisson ? " --redisson" : "");
}

/* The roster keeps whole milliseconds. */
static bool same_duration(nanos a, nanos b)
{
    return a - b < MILLISECOND && b - a < MILLISECOND;
}

static bool has_our_settings(const struct store_pod *pod, const struct store_config *ours)
{
    return same_duration(pod->ttl, ours->ttl) && same_duration(pod->settle, ours->settle) &&
           pod->allow_eviction == ours->allow_eviction &&
           pod->trust_provider == ours->trust_provider && pod->redisson == ours->redisson;
}

static void compare(struct census *census, const struct store_pod *pod,
                    const struct store_config *ours)
{
    if (!text_equal(pod->version, text_of(SIDELOCK_VERSION))) {
        count_in(&census->other_version, pod);
    }
    if (!has_our_settings(pod, ours)) {
        count_in(&census->other_settings, pod);
    }
    if (pod->settle == 0) {
        count_in(&census->never_settling, pod);
    }
    if (pod->allow_eviction) {
        count_in(&census->allowing_eviction, pod);
    }
}

void census_take(struct census *census, const struct store_roster *roster,
                 const struct store_config *ours)
{
    if (roster->error) {
        snprintf(census->error, sizeof census->error, "%s", roster->error);
        return;
    }
    census->taken = true;
    for (size_t i = 0; i < roster->count; i++) {
        const struct store_pod *pod = &roster->pods[i];
        census->has_old_version |= pod->is_old_version;
        if (pod->state != STORE_POD_GONE && pod->ttl > 0) {
            census->running++;
            compare(census, pod, ours);
        }
    }
}
