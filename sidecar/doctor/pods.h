/* The findings about the other sidecars. */
#ifndef SIDELOCK_DOCTOR_PODS_H
#define SIDELOCK_DOCTOR_PODS_H

#include "sidecar/doctor/report.h"

enum {
    PODS_FINDINGS = 4
};

void pods_report(struct report *report);

#endif
