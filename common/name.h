/* What a lock may be called, and the other bounds of a request that both ends check. */
#ifndef SIDELOCK_COMMON_NAME_H
#define SIDELOCK_COMMON_NAME_H

#include "common/clock.h"
#include "common/text.h"

enum {
    NAME_SIZE_MAX = 1024,
    NAMES_PER_LEASE_MAX = 64,
    LABEL_SIZE_MAX = 256, /* an owner or a client */
    VALUE_SIZE_MAX = 1024,
    PERMITS_MAX = 100000,
};

/* How long a call waits for one answer from Redis: a try, a release, an inspection. */
#define ANSWER_TIME_LIMIT SECOND

/* Begins the names of Sidelock's own keys and channels. */
#define NAME_RESERVED "__sidelock__"

/* NULL for a usable name, or else a static message with the cause and the remedy. */
const char *name_fault(struct text name);

/* The same for a lease's value. */
const char *value_fault(struct text value);

#endif
