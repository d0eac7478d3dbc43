/* Which promises a set-up's weaknesses take away. */
#ifndef SIDELOCK_DOCTOR_PROMISES_H
#define SIDELOCK_DOCTOR_PROMISES_H

#include "sidecar/doctor/doctor.h"

enum {
    PROMISE_COUNT = 9
};

/* From the gravest. A set of them is a mask of 1 << weakness. */
enum weakness {
    WEAKNESS_UNEXAMINED,
    WEAKNESS_NO_SETTLING,
    WEAKNESS_HIDDEN_FAILOVER,
    WEAKNESS_EVICTION,
    WEAKNESS_HIDDEN_EVICTION,
    WEAKNESS_OLD_VERSION,
    WEAKNESS_NO_MESSAGES,
    WEAKNESS_COUNT,
};

/* Gives one finding for each promise. */
void promises_report(unsigned weaknesses, finding_fn *found, void *argument);

#endif
