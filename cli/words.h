/* The values of a report as words, for tables and JSON alike. */
#ifndef SIDELOCK_CLI_WORDS_H
#define SIDELOCK_CLI_WORDS_H

#include "client/sidelock.h"
#include "common/duration.h"

/* A value that a later sidecar added is "unknown". */
const char *words_mode(sidelock_mode mode);
const char *words_lease_state(sidelock_lease_state state);
const char *words_redis_state(sidelock_redis_state state);
const char *words_pod_state(sidelock_pod_state state);
const char *words_severity(sidelock_severity severity);

/* "held", "revoked", "gone" or "done". */
const char *words_holder_state(const sidelock_holder_report *holder);

struct phrase {
    char text[32];
};

/* "exclusive", "shared" or "permits:3". */
struct phrase words_mode_with_permits(sidelock_mode mode, uint32_t permits);

/* Empty for 0, which is no token. */
struct phrase words_token(uint64_t token);

/* The date and time in UTC that was so long ago. */
struct phrase words_moment(int64_t milliseconds_ago);

/* Empty for a duration that is not known. */
struct duration_text words_duration(int64_t milliseconds);

/* The items with `separator` between them, to be freed. */
char *words_join(const char *const *items, size_t count, const char *separator);

#endif
