/* Says what a survey found, which promises hold on that set-up, and what to do about the rest. */
#ifndef SIDELOCK_DOCTOR_DOCTOR_H
#define SIDELOCK_DOCTOR_DOCTOR_H

#include "sidecar/doctor/survey.h"

enum severity {
    SEVERITY_OK,
    SEVERITY_WARNING, /* a promise is weakened, or grants are paused */
    SEVERITY_FAILURE, /* locks do not work */
};

/* Valid only during the callback. The texts may hold whatever Redis sent. */
struct finding {
    enum severity severity;
    const char *subject, *detail;
    const char *remedy; /* "" if all is well */
};

typedef void finding_fn(void *argument, const struct finding *finding);

/* The most findings that doctor_report gives. */
size_t doctor_findings_max(const struct survey *survey);

/* Gives the findings in reading order. What the survey still waits for counts as unanswered. */
void doctor_report(const struct survey *survey, const struct store_status *status,
                   finding_fn *found, void *argument);

#endif
