#include "sidecar/doctor/doctor.h"

#include <stdarg.h>

#include "common/duration.h"
#include "common/name.h"
#include "sidecar/doctor/permissions.h"
#include "sidecar/doctor/promises.h"
#include "sidecar/process/must.h"
#include "sidecar/trust/timing.h"

enum {
    TEXT_SIZE = 2048,
    GENERAL_FINDINGS = 4 + PURPOSE_COUNT, /* topology, state, settling, eviction, permissions */
    FINDINGS_PER_SERVER = 5,
};

struct report {
    const struct survey *survey;
    const struct store_config *config;
    unsigned weaknesses;
    finding_fn *found;
    void *argument;
};

__attribute__((format(printf, 5, 6))) static void say(const struct report *report,
                                                      enum severity severity, const char *subject,
                                                      const char *remedy, const char *format, ...)
{
    char detail[TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(detail, sizeof detail, format, arguments);
    va_end(arguments);
    report->found(report->argument, &(struct finding){severity, subject, detail, remedy});
}

/* The other layers' messages read "cause; remedy", or give the cause alone. */
static void relay(const struct report *report, enum severity severity, const char *subject,
                  const char *message, const char *usual_remedy)
{
    const char *split = strstr(message, "; ");
    int size = (int)(split ? (size_t)(split - message) : strlen(message));
    say(report, severity, subject, split ? split + 2 : usual_remedy, "%.*s", size, message);
}

static const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

static bool can_grant(const struct patient *patient, const struct store_config *config)
{
    return patient_is_examined(patient) && !patient->write_error && !patient->unconfirmed &&
           !(patient->denied & permissions_for(PURPOSE_LOCKING)) &&
           (config->allow_eviction || !info_evicts(&patient->info));
}

/* How grave it is that one server cannot grant: under Redlock the others may outvote it. */
static enum severity outage(const struct report *report)
{
    size_t able = 0;
    for (size_t i = 0; i < report->survey->count; i++) {
        able += can_grant(&report->survey->patients[i], report->config);
    }
    bool outvoted = report->config->redlock && able > report->survey->count / 2;
    return outvoted ? SEVERITY_WARNING : SEVERITY_FAILURE;
}

/* --- The whole --- */

static void report_topology(struct report *report, const struct store_status *status)
{
    size_t count = report->survey->count;
    if (report->config->redlock) {
        report->weaknesses |= 1U << WEAKNESS_NO_QUEUE;
        say(report, SEVERITY_OK, "topology", "", "redlock: any %zu of %zu servers grant a lock",
            count / 2 + 1, count);
    } else {
        say(report, SEVERITY_OK, "topology", "", "%s: %zu primar%s, by way of %s", status->topology,
            count, count == 1 ? "y" : "ies", status->address);
    }
}

static void report_state(const struct report *report, const struct store_status *status)
{
    if (status->state == STORE_READY) {
        say(report, SEVERITY_OK, "state", "", "ready");
    } else if (status->state == STORE_SETTLING) {
        say(report, SEVERITY_WARNING, "state", "wait", "%s", status->message);
    } else {
        relay(report, SEVERITY_FAILURE, "state", status->message,
              "check --redis, the server and the network");
    }
}

static void report_settling(struct report *report)
{
    const struct store_config *config = report->config;
    if (config->settle == 0) {
        report->weaknesses |= 1U << WEAKNESS_NO_SETTLING;
        say(report, SEVERITY_WARNING, "settling", "outside development, leave out --settle 0",
            "off: a new or restarted primary grants at once, even locks that are still held");
    } else {
        say(report, SEVERITY_OK, "settling", "",
            "a new or restarted primary grants nothing for %s; the TTL is %s",
            duration_format(config->settle).text, duration_format(config->ttl).text);
    }
}

/* --- Each server --- */

static bool is_too_old(const char *version)
{
    char *rest;
    long major = strtol(version, &rest, 10);
    return major < 6 || (major == 6 && *rest == '.' && strtol(rest + 1, NULL, 10) < 2);
}

/* A call needs one round trip, and a proof three. */
static nanos round_trip_max(const struct store_config *config)
{
    return clock_min(ANSWER_TIME_LIMIT, trust_look_life(config->ttl)) / 4;
}

static void report_examined(const struct report *report, const struct patient *patient)
{
    size_t replicas = (size_t)patient->info.replicas;
    char about[REDIS_MESSAGE_SIZE] = "version unknown";
    if (patient->version) {
        snprintf(about, sizeof about, "%s %s, %zu replica%s", patient->product, patient->version,
                 replicas, plural(replicas));
    }
    say(report, SEVERITY_OK, "server", "", "%s: %s, round trip %.2f ms", patient->address, about,
        clock_seconds(patient->round_trip) * 1000);
    if (patient->version && is_too_old(patient->version)) {
        say(report, SEVERITY_WARNING, "version", "upgrade it",
            "%s is older than 6.2, the oldest that Sidelock is tested on", patient->address);
    }
    if (patient->round_trip > round_trip_max(report->config)) {
        say(report, SEVERITY_WARNING, "round trip",
            "use a nearer or less busy Redis, or a longer --ttl",
            "%s takes more than %s, so calls may fail and leases be lost", patient->address,
            duration_format(round_trip_max(report->config)).text);
    }
}

static void report_server(struct report *report, const struct patient *patient,
                          enum severity if_out)
{
    static const char look[] = "check the server and the network";
    char message[TEXT_SIZE];
    if (patient->round_trip > 0) {
        report_examined(report, patient);
    }
    if (patient_is_examined(patient) && patient->info.run_id[0] == '\0') {
        report->weaknesses |= 1U << WEAKNESS_NO_IDENTITY;
    }
    if (!patient_is_examined(patient)) {
        report->weaknesses |= (unsigned)(if_out == SEVERITY_FAILURE) << WEAKNESS_UNEXAMINED;
        const char *why = patient->unreached ? patient->unreached : "it did not answer in time";
        bool named = strstr(why, patient->address);
        snprintf(message, sizeof message, "%s%s%s", named ? "" : patient->address,
                 named ? "" : ": ", why);
        relay(report, if_out, "server", message, look);
    } else if (patient->unconfirmed) {
        snprintf(message, sizeof message, "%s cannot be confirmed as the primary: %s",
                 patient->address, patient->unconfirmed);
        relay(report, SEVERITY_WARNING, "failover", message, look);
    }
    if (patient->write_error) {
        snprintf(message, sizeof message, "%s: %s", patient->address, patient->write_error);
        relay(report, if_out, "writes", message, look);
    }
}

/* --- Eviction --- */

/* From best to worst. */
enum eviction {
    EVICTION_UNEXAMINED,
    EVICTION_NEVER,
    EVICTION_HIDDEN,
    EVICTION_POSSIBLE,
};

static enum eviction eviction_of(const struct patient *patient)
{
    const struct info *info = &patient->info;
    if (info->memory_unlimited || info->eviction_policy[0] != '\0') {
        return info_evicts(info) ? EVICTION_POSSIBLE : EVICTION_NEVER;
    }
    return patient_is_examined(patient) ? EVICTION_HIDDEN : EVICTION_UNEXAMINED;
}

static void report_eviction(struct report *report, enum severity if_out)
{
    const struct patient *worst = &report->survey->patients[0];
    for (size_t i = 1; i < report->survey->count; i++) {
        const struct patient *patient = &report->survey->patients[i];
        worst = eviction_of(patient) > eviction_of(worst) ? patient : worst;
    }
    const char *policy = worst->info.eviction_policy;
    bool allowed = report->config->allow_eviction;
    switch (eviction_of(worst)) {
    case EVICTION_UNEXAMINED:
        break;
    case EVICTION_NEVER:
        say(report, SEVERITY_OK, "eviction", "", "never: the policy is %s%s",
            *policy ? policy : "unknown",
            worst->info.memory_unlimited ? ", with no maxmemory" : "");
        break;
    case EVICTION_HIDDEN:
        report->weaknesses |= 1U << WEAKNESS_HIDDEN_POLICY;
        say(report, SEVERITY_WARNING, "eviction",
            "make sure, in the provider's settings, that maxmemory-policy is noeviction",
            "%s does not show its policy", worst->address);
        break;
    case EVICTION_POSSIBLE:
        report->weaknesses |= (unsigned)allowed << WEAKNESS_EVICTION;
        say(report, allowed ? SEVERITY_WARNING : if_out, "eviction",
            allowed
                ? "set maxmemory-policy to noeviction"
                : "set maxmemory-policy to noeviction, or accept the risk with --allow-eviction",
            "%s has the policy %s, and can delete a held lock when it is full", worst->address,
            policy);
        break;
    }
}

/* --- Permissions --- */

/* Without WAIT a primary that has replicas turns to its voters, if it has any. */
static uint32_t missed_by(const struct patient *patient)
{
    bool may_fail_over = patient->info.replicas > 0 || !patient->version;
    bool needs_wait = may_fail_over && redis_topology(patient->redis) == REDIS_SINGLE;
    return patient->denied & ~(needs_wait ? 0 : permissions_for(PURPOSE_PROVING));
}

static void report_denial(struct report *report, enum purpose purpose, uint32_t missing,
                          enum severity if_out)
{
    static const struct {
        const char *consequence;
        unsigned weaknesses;
    } purposes[PURPOSE_COUNT] = {
        [PURPOSE_LOCKING] = {"locks fail", 0},
        [PURPOSE_CHECKING] = {"a restart or eviction cannot be noticed", 0},
        [PURPOSE_PROVING] = {"a cut-off primary cannot be noticed", 1U << WEAKNESS_NO_PROOF},
        [PURPOSE_WAKING] = {"waiters wake only when a lease runs out", 1U << WEAKNESS_NO_MESSAGES},
        [PURPOSE_LISTING] = {"`sidelock list` fails", 0},
    };
    char rules[TEXT_SIZE] = "";
    FILE *out = must_allocate(fmemopen(rules, sizeof rules - 1, "w"));
    permissions_print(out, missing, report->config);
    fclose(out);
    char remedy[TEXT_SIZE];
    snprintf(remedy, sizeof remedy, "undo any rename-command, and add to the user's ACL:%s", rules);
    report->weaknesses |= purposes[purpose].weaknesses;
    say(report, purpose == PURPOSE_LOCKING ? if_out : SEVERITY_WARNING, "permissions", remedy,
        "without%s, %s", rules, purposes[purpose].consequence);
}

static void report_permissions(struct report *report, enum severity if_out)
{
    uint32_t missing = 0;
    bool examined = false;
    for (size_t i = 0; i < report->survey->count; i++) {
        missing |= missed_by(&report->survey->patients[i]);
        examined |= patient_is_examined(&report->survey->patients[i]);
    }
    if (examined && !missing) {
        say(report, SEVERITY_OK, "permissions", "", "all that this set-up needs");
    }
    for (enum purpose purpose = 0; purpose < PURPOSE_COUNT; purpose++) {
        if (missing & permissions_for(purpose)) {
            report_denial(report, purpose, missing & permissions_for(purpose), if_out);
        }
    }
}

size_t doctor_findings_max(const struct survey *survey)
{
    return GENERAL_FINDINGS + FINDINGS_PER_SERVER * survey->count + PROMISE_COUNT;
}

void doctor_report(const struct survey *survey, const struct store_status *status,
                   finding_fn *found, void *argument)
{
    struct report report = {
        .survey = survey,
        .config = survey->config,
        .found = found,
        .argument = argument,
    };
    enum severity if_out = outage(&report);
    report_topology(&report, status);
    report_state(&report, status);
    for (size_t i = 0; i < survey->count; i++) {
        report_server(&report, &survey->patients[i], if_out);
    }
    report_settling(&report);
    report_eviction(&report, if_out);
    report_permissions(&report, if_out);
    promises_report(report.weaknesses, found, argument);
}
