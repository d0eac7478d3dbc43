/* A diagnosis while it is being written: what the files behind doctor.h share. */
#ifndef SIDELOCK_DOCTOR_REPORT_H
#define SIDELOCK_DOCTOR_REPORT_H

#include "sidecar/doctor/doctor.h"
#include "sidecar/doctor/promises.h"

enum {
    REPORT_TEXT_SIZE = 2048
};

struct report {
    const struct survey *survey;
    const struct store_config *config;
    /* How grave it is that one server cannot grant: under Redlock the others may outvote it. */
    enum severity if_out;
    unsigned weaknesses;
    finding_fn *found;
    void *argument;
};

/* Gives a finding, whose detail is formatted. */
void report_say(const struct report *report, enum severity severity, const char *subject,
                const char *remedy, const char *format, ...) __attribute__((format(printf, 5, 6)));

/* Gives a message of another layer, which reads "cause; remedy" or has the cause alone. */
void report_relay(const struct report *report, enum severity severity, const char *subject,
                  const char *message, const char *usual_remedy);

static inline void report_weakness(struct report *report, enum weakness weakness)
{
    report->weaknesses |= 1U << weakness;
}

static inline const char *report_plural(size_t count)
{
    return count == 1 ? "" : "s";
}

#endif
