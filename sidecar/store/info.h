/* The few facts that the store reads from INFO. Managed services leave some of them out. */
#ifndef SIDELOCK_STORE_INFO_H
#define SIDELOCK_STORE_INFO_H

#include "common/clock.h"
#include "common/text.h"

enum {
    INFO_ID_SIZE = 41
};

/* All zeroes is a primary of which nothing is known. */
struct info {
    char run_id[INFO_ID_SIZE];
    char promotion[INFO_ID_SIZE]; /* the replication id that it gave up when promoted, or "" */
    nanos uptime;                 /* at least this */
    bool has_replication_id;
    bool replica;
    int replicas; /* those that have finished their first sync */
    bool memory_unlimited;
    char eviction_policy[32];
};

/* Adds what one reply says. */
void info_read(struct info *info, struct text reply);

enum info_identity {
    INFO_IDENTITY_SHOWN,  /* a restart or a promotion changes what it says */
    INFO_IDENTITY_ABSENT, /* it has no run id, so each new connection may lead to other data */
    /* It has a run id of zero, or one without a replication id, as a provider's proxy gives. Such a
     * proxy can change servers under an open connection. */
    INFO_IDENTITY_MASKED,
};

/* From the sections "server" and "replication". */
enum info_identity info_identity(const struct info *info);

/* Whether the server may delete keys when it is full. */
bool info_evicts(const struct info *info);

#endif
