/* How long waits and leases took, by the groups of names that the operator lists. */
#ifndef SIDELOCK_HISTORY_GROUPS_H
#define SIDELOCK_HISTORY_GROUPS_H

#include "sidecar/core/core.h"
#include "sidecar/core/histogram.h"

enum {
    GROUPS_MAX = 32,
    GROUP_PREFIX_SIZE_MAX = 128,
};

/* The prefixes differ. Each is printable UTF-8 that a label needs no escape for, and not empty. */
struct group_list {
    struct text prefixes[GROUPS_MAX];
    size_t count;
};

/* All but `list` starts as zeroes. A histogram has the index of its prefix, and the one after those
 * is for all other names. */
struct groups {
    const struct group_list *list;
    struct histogram waits[GROUPS_MAX + 1], holds[GROUPS_MAX + 1];
};

/* It counts once, for the longest prefix that any of its names has. */
void groups_add(struct groups *groups, const struct core_record *record);

#endif
