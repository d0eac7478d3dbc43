/* Deadlocks, as Inspect and the log give them. */
#ifndef SIDELOCK_SERVICE_DEADLOCKS_H
#define SIDELOCK_SERVICE_DEADLOCKS_H

#include "sidecar/service/inquiry.h"
#include "sidecar/service/messages.h"

struct inspection {
    struct inquiry inquiry;
    Sidelock__V1__InspectResponse response;
};

/* Adds the deadlock that a holder of `name` is in, if any, to the response, and then sends it. */
void deadlocks_inspect(struct inspection *inspection, struct text name);

/* As core_events.deadlocked. */
void deadlocks_log(void *context, const struct deadlock_step *steps, size_t count);

#endif
