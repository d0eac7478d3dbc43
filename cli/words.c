#include "cli/words.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/output.h"

#define WORD_FOR(value, words) word_at(words, sizeof(words) / sizeof *(words), value)

static const char *word_at(const char *const *words, size_t count, size_t index)
{
    return index < count && words[index] ? words[index] : "unknown";
}

const char *words_mode(sidelock_mode mode)
{
    static const char *const words[] = {
        [SIDELOCK_MODE_NONE] = "free",
        [SIDELOCK_MODE_EXCLUSIVE] = "exclusive",
        [SIDELOCK_MODE_SHARED] = "shared",
        [SIDELOCK_MODE_PERMITS] = "permits",
    };
    return WORD_FOR(mode, words);
}

const char *words_lease_state(sidelock_lease_state state)
{
    static const char *const words[] = {
        [SIDELOCK_LEASE_WAITING] = "waiting",
        [SIDELOCK_LEASE_HELD] = "held",
        [SIDELOCK_LEASE_LOST] = "lost",
    };
    return WORD_FOR(state, words);
}

const char *words_redis_state(sidelock_redis_state state)
{
    static const char *const words[] = {
        [SIDELOCK_REDIS_READY] = "ready",
        [SIDELOCK_REDIS_CONNECTING] = "connecting",
        [SIDELOCK_REDIS_SETTLING] = "settling",
        [SIDELOCK_REDIS_UNAVAILABLE] = "unavailable",
    };
    return WORD_FOR(state, words);
}

const char *words_pod_state(sidelock_pod_state state)
{
    static const char *const words[] = {
        [SIDELOCK_POD_MEMBER] = "member",
        [SIDELOCK_POD_JOINING] = "joining",
        [SIDELOCK_POD_AWAITED] = "awaited",
        [SIDELOCK_POD_GONE] = "gone",
    };
    return WORD_FOR(state, words);
}

const char *words_severity(sidelock_severity severity)
{
    static const char *const words[] = {
        [SIDELOCK_SEVERITY_OK] = "ok",
        [SIDELOCK_SEVERITY_WARNING] = "warning",
        [SIDELOCK_SEVERITY_FAILURE] = "failure",
    };
    return WORD_FOR(severity, words);
}

const char *words_holder_state(const sidelock_holder_report *holder)
{
    if (holder->gone) {
        return holder->done ? "done" : "gone";
    }
    return holder->revoked ? "revoked" : "held";
}

struct phrase words_mode_with_permits(sidelock_mode mode, uint32_t permits)
{
    struct phrase phrase;
    if (mode == SIDELOCK_MODE_PERMITS) {
        snprintf(phrase.text, sizeof phrase.text, "%s:%" PRIu32, words_mode(mode), permits);
    } else {
        snprintf(phrase.text, sizeof phrase.text, "%s", words_mode(mode));
    }
    return phrase;
}

struct phrase words_token(uint64_t token)
{
    struct phrase phrase = {""};
    if (token != 0) {
        snprintf(phrase.text, sizeof phrase.text, "%" PRIu64, token);
    }
    return phrase;
}

struct phrase words_moment(int64_t milliseconds_ago)
{
    struct phrase phrase;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    time_t then = (now.tv_sec * 1000 + now.tv_nsec / MILLISECOND - milliseconds_ago) / 1000;
    struct tm utc;
    strftime(phrase.text, sizeof phrase.text, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&then, &utc));
    return phrase;
}

struct duration_text words_duration(int64_t milliseconds)
{
    if (milliseconds < 0) {
        return (struct duration_text){""};
    }
    return duration_format(clock_min(milliseconds, NEVER / MILLISECOND) * MILLISECOND);
}

char *words_join(const char *const *items, size_t count, const char *separator)
{
    size_t size = 1;
    for (size_t i = 0; i < count; i++) {
        size += strlen(items[i]) + strlen(separator);
    }
    char *joined = output_need(calloc(size, 1));
    char *end = joined;
    for (size_t i = 0; i < count; i++) {
        end = stpcpy(stpcpy(end, i > 0 ? separator : ""), items[i]);
    }
    return joined;
}
