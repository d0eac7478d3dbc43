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
    bool replica;
    int replicas; /* those that have finished their first sync */
    bool memory_unlimited;
    char eviction_policy[32];
};

/* Adds what one reply says. */
void info_read(struct info *info, struct text reply);

/* Whether the server may delete keys when it is full. */
bool info_evicts(const struct info *info);

#endif
