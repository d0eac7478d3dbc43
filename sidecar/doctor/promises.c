#include "sidecar/doctor/promises.h"

#include <stdio.h>

/* A primary may grant without knowing what another granted. */
#define FORGETFUL                                                                                  \
    (1U << WEAKNESS_UNEXAMINED | 1U << WEAKNESS_NO_SETTLING | 1U << WEAKNESS_HIDDEN_FAILOVER |     \
     1U << WEAKNESS_OLD_VERSION)
/* A lock may be granted while it is held. */
#define UNSAFE (FORGETFUL | 1U << WEAKNESS_EVICTION | 1U << WEAKNESS_HIDDEN_EVICTION)

static const struct {
    const char *subject;
    unsigned weakened_by;
} promises[PROMISE_COUNT] = {
    {"promise: one holder", UNSAFE},
    {"promise: the holder hears first", UNSAFE},
    {"promise: tokens rise", FORGETFUL},
    {"promise: only the owner releases", 0},
    {"promise: no orphans", 0},
    {"promise: no starvation", 1U << WEAKNESS_UNEXAMINED | 1U << WEAKNESS_NO_MESSAGES},
    {"promise: calls end on time", 0},
    {"promise: nothing left, nothing touched", 0},
    {"promise: no needless pause",
     1U << WEAKNESS_UNEXAMINED | 1U << WEAKNESS_OLD_VERSION | 1U << WEAKNESS_NO_MESSAGES},
};

static const struct {
    const char *detail, *remedy;
} weaknesses_told[WEAKNESS_COUNT] = {
    [WEAKNESS_UNEXAMINED] = {"unknown while Redis cannot be examined",
                             "run this again when Redis answers"},
    [WEAKNESS_NO_SETTLING] = {"not across a restart or failover of Redis",
                              "leave out --settle 0 and --dev"},
    [WEAKNESS_HIDDEN_FAILOVER] = {"only if a failover loses no writes, or breaks every connection",
                                  "use a Redis that shows run_id and master_replid in INFO"},
    [WEAKNESS_EVICTION] = {"not when Redis is full", "leave out --allow-eviction"},
    [WEAKNESS_HIDDEN_EVICTION] = {"only if Redis never evicts",
                                  "make sure that maxmemory-policy is noeviction"},
    [WEAKNESS_OLD_VERSION] = {"not in every case while version 0.1 may be running",
                              "upgrade every sidecar, and run `sidelock pods --forget-0.1`"},
    [WEAKNESS_NO_MESSAGES] = {"not while pods hear of no release or roll call",
                              "allow the missing commands and channels"},
};

static void append(char list[REDIS_MESSAGE_SIZE], const char *item)
{
    size_t used = strlen(list);
    snprintf(list + used, REDIS_MESSAGE_SIZE - used, "%s%s", used ? "; " : "", item);
}

void promises_report(unsigned weaknesses, finding_fn *found, void *argument)
{
    for (size_t i = 0; i < PROMISE_COUNT; i++) {
        unsigned against = weaknesses & promises[i].weakened_by;
        char detail[REDIS_MESSAGE_SIZE] = "";
        char remedy[REDIS_MESSAGE_SIZE] = "";
        for (unsigned weakness = 0; weakness < WEAKNESS_COUNT; weakness++) {
            if (against & 1U << weakness) {
                append(detail, weaknesses_told[weakness].detail);
                append(remedy, weaknesses_told[weakness].remedy);
            }
        }
        found(argument, &(struct finding){against ? SEVERITY_WARNING : SEVERITY_OK,
                                          promises[i].subject, against ? detail : "holds", remedy});
    }
}
