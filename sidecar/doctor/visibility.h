/* Whether the sidecar would notice that a server has forgotten locks: by a restart or failover, or
 * by evicting them. */
#ifndef SIDELOCK_DOCTOR_VISIBILITY_H
#define SIDELOCK_DOCTOR_VISIBILITY_H

#include "sidecar/doctor/report.h"

enum {
    VISIBILITY_FINDINGS = 2
};

/* Whether an examined server hides something that the settings do not accept. */
bool visibility_is_refused(const struct patient *patient, const struct store_config *config);

/* Speaks of the worst server, and says nothing if none has been examined. */
void visibility_report(struct report *report);

#endif
