/* The Sentinels that watch our primary: those of the URL, and all that any of them has named.
 *
 * A Sentinel is counted by its run id. It stays counted while it is unreachable, or else a cut-off
 * minority would come to look like the whole group. */
#ifndef SIDELOCK_REDIS_SENTINEL_GROUP_H
#define SIDELOCK_REDIS_SENTINEL_GROUP_H

#include "sidecar/redis/deployment.h"

enum {
    SENTINELS_MAX = 64,
    RUN_ID_SIZE = 41,
};

struct run_id {
    char text[RUN_ID_SIZE]; /* "" if unknown */
};

struct sentinel {
    struct sentinel_group *group;
    struct endpoint endpoint; /* nowhere if unknown */
    struct run_id id;
    struct link *link;
    char error[REDIS_MESSAGE_SIZE]; /* why its last link broke */
};

struct sentinel_group {
    struct redis *redis;
    /* Those of the URL come first, and keep their addresses. The rest may be vacant. */
    struct sentinel *all[SENTINELS_MAX];
    size_t count;
};

struct run_id run_id_of(const redisReply *reply);
/* False if either is unknown. */
bool run_id_equal(const struct run_id *a, const struct run_id *b);

struct sentinel_group *sentinel_group_new(struct redis *redis);
void sentinel_group_free(struct sentinel_group *group);

/* How many Sentinels there are, at least. */
unsigned sentinel_group_size(const struct sentinel_group *group);

/* Takes note of one that another has named. */
void sentinel_group_learn(struct sentinel_group *group, const struct run_id *id,
                          const struct endpoint *endpoint);

/* Takes note of who answered at this one's address. */
void sentinel_identify(struct sentinel *sentinel, const struct run_id *id);

/* Stops counting one that the group has dismissed. */
void sentinel_forget(struct sentinel *sentinel);

/* Its link, which is opened if need be; or NULL if it has no address. */
struct link *sentinel_link(struct sentinel *sentinel);

#endif
