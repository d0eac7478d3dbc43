/* Asks each primary about itself, and tries each command that locks need, changing no data. It
 * also reads the roster. */
#ifndef SIDELOCK_DOCTOR_SURVEY_H
#define SIDELOCK_DOCTOR_SURVEY_H

#include "common/arena.h"
#include "sidecar/doctor/census.h"
#include "sidecar/store/info.h"
#include "sidecar/store/store.h"

/* What is known of one primary so far. */
struct patient {
    struct survey *survey;
    struct redis *redis;
    struct redis_node *node; /* valid only while it answers */
    const char *address;
    unsigned pending;      /* questions that it has not answered */
    const char *unreached; /* why some never will be answered, or NULL */
    nanos asked_at, round_trip;
    const char *product, *version; /* NULL if it does not say */
    struct info info;
    bool refuses_info, ran_script, redirected;
    long long evicted;       /* keys, as a script sees it; -1 if it cannot */
    uint32_t denied;         /* permissions */
    const char *write_error; /* of a script or its write, other than a denial; or NULL */
    const char *failed_look; /* why a look from outside did not arrive, or NULL */
};

struct survey {
    struct store *store;
    const struct store_config *config;
    struct arena *arena;
    struct patient *patients;
    size_t count;
    struct census fleet;
    unsigned pending;
    void (*finished)(void *argument);
    void *argument;
};

/* `finished` is called once, when Redis has answered or the links have broken, perhaps before this
 * returns. The survey and the arena must last until then. It may be read at any time. */
void survey_begin(struct survey *survey, struct store *store, const struct store_config *config,
                  struct arena *arena, void (*finished)(void *argument), void *argument);

static inline bool patient_is_examined(const struct patient *patient)
{
    return !patient->unreached && patient->pending == 0;
}

#endif
