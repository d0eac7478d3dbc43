/* What the sidecar needs to be allowed in Redis, and what fails without it. A set of permissions is
 * a mask of bits. docs/redis.md publishes the same list as an ACL. */
#ifndef SIDELOCK_DOCTOR_PERMISSIONS_H
#define SIDELOCK_DOCTOR_PERMISSIONS_H

#include <stdio.h>

#include "sidecar/store/store.h"

enum purpose {
    PURPOSE_LOCKING,
    PURPOSE_CHECKING, /* noticing restarts and eviction */
    PURPOSE_WAKING,
    PURPOSE_LISTING,
    PURPOSE_COUNT,
};

/* What an error of this command, named in lower case, shows to be missing; 0 if it is no denial. */
uint32_t permissions_denied_by(const char *command, const char *error);

uint32_t permissions_for(enum purpose purpose);

/* Writes them as ACL rules, each after a space. */
void permissions_print(FILE *out, uint32_t permissions, const struct store_config *config);

#endif
