/* How the sidecars on the roster compare with this one. */
#ifndef SIDELOCK_DOCTOR_CENSUS_H
#define SIDELOCK_DOCTOR_CENSUS_H

#include "sidecar/store/store.h"

enum {
    CENSUS_TEXT_SIZE = STORE_IDENTITY_SIZE_MAX + 128
};

/* The pods that have something in common, and a description of the first. */
struct census_group {
    size_t count;
    char example[CENSUS_TEXT_SIZE];
};

/* All zeroes is a roster that has not been read. */
struct census {
    bool taken;
    char error[REDIS_MESSAGE_SIZE]; /* why not, if that is known */
    size_t running;
    bool has_old_version;
    struct census_group other_version, other_settings, never_settling, allowing_eviction;
};

void census_take(struct census *census, const struct store_roster *roster,
                 const struct store_config *ours);

#endif
