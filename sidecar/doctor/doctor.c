#include "sidecar/doctor/doctor.h"

#include "common/duration.h"
#include "common/name.h"
#include "sidecar/doctor/permissions.h"
#include "sidecar/doctor/pods.h"
#include "sidecar/doctor/visibility.h"
#include "sidecar/process/must.h"
#include "sidecar/trust/timing.h"

enum {
    /* The first three are the topology, the state and settling. */
    GENERAL_FINDINGS = 3 + VISIBILITY_FINDINGS + PURPOSE_COUNT + PODS_FINDINGS,
    FINDINGS_PER_SERVER = 6,
};

static bool can_grant(const struct patient *patient, const struct store_config *config)
{
    return patient_is_examined(patient) && !patient->write_error && !patient->failed_look &&
           !(patient->denied & permissions_for(PURPOSE_LOCKING)) &&
           !visibility_is_refused(patient, config);
}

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
        report_say(report, SEVERITY_OK, "topology", "",
                   "redlock: any %zu of %zu servers grant a lock", count / 2 + 1, count);
    } else {
        report_say(report, SEVERITY_OK, "topology", "", "%s: %zu primar%s, by way of %s",
                   status->topology, count, count == 1 ? "y" : "ies", status->address);
    }
}

static void report_state(const struct report *report, const struct store_status *status)
{
    if (status->state == STORE_READY) {
        report_say(report, SEVERITY_OK, "state", "", "ready");
    } else if (status->state == STORE_SETTLING) {
        report_say(report, SEVERITY_WARNING, "state", "wait", "%s", status->message);
    } else {
        report_relay(report, SEVERITY_FAILURE, "state", status->message,
                     "check --redis, the server and the network");
    }
}

static void report_settling(struct report *report)
{
    const struct store_config *config = report->config;
    if (config->settle == 0) {
        report_weakness(report, WEAKNESS_NO_SETTLING);
        report_say(
            report, SEVERITY_WARNING, "settling", "outside development, leave out --settle 0",
            "off: a new or restarted primary grants at once, even locks that are still held");
    } else {
        report_say(
            report, SEVERITY_OK, "settling", "",
            "after a restart or failover, grants wait for every pod, for %s at most; the TTL is %s",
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

/* A call needs one round trip, and a look several. */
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
                 replicas, report_plural(replicas));
    }
    report_say(report, SEVERITY_OK, "server", "", "%s: %s, round trip %.2f ms", patient->address,
               about, clock_seconds(patient->round_trip) * 1000);
    if (patient->version && is_too_old(patient->version)) {
        report_say(report, SEVERITY_WARNING, "version", "upgrade it",
                   "%s is older than 6.2, the oldest that Sidelock is tested on", patient->address);
    }
    if (patient->round_trip > round_trip_max(report->config)) {
        report_say(report, SEVERITY_WARNING, "round trip",
                   "use a nearer or less busy Redis, or a longer --ttl",
                   "%s takes more than %s, so calls may fail and leases be lost", patient->address,
                   duration_format(round_trip_max(report->config)).text);
    }
}

static void report_server(struct report *report, const struct patient *patient)
{
    static const char usual_remedy[] = "check the server and the network";
    char message[REPORT_TEXT_SIZE];
    if (patient->round_trip > 0) {
        report_examined(report, patient);
    }
    if (!patient_is_examined(patient)) {
        report->weaknesses |= (unsigned)(report->if_out == SEVERITY_FAILURE) << WEAKNESS_UNEXAMINED;
        const char *why = patient->unreached ? patient->unreached : "it did not answer in time";
        bool named = strstr(why, patient->address);
        snprintf(message, sizeof message, "%s%s%s", named ? "" : patient->address,
                 named ? "" : ": ", why);
        report_relay(report, report->if_out, "server", message, usual_remedy);
    }
    if (patient->failed_look) {
        report_relay(report, report->if_out, "look", patient->failed_look, usual_remedy);
    }
    if (patient->write_error) {
        snprintf(message, sizeof message, "%s: %s", patient->address, patient->write_error);
        report_relay(report, report->if_out, "writes", message, usual_remedy);
    }
}

struct state_list {
    const struct report *report;
    size_t room; /* as a Cluster may have grown since the survey began */
};

static void report_server_state(void *argument, const struct store_primary *primary)
{
    struct state_list *list = argument;
    if (list->room == 0) {
        return;
    }
    list->room--;
    char message[REPORT_TEXT_SIZE];
    bool named = strstr(primary->message, primary->address);
    snprintf(message, sizeof message, "%s%s%s", named ? "" : primary->address, named ? "" : ": ",
             primary->state == STORE_READY ? "ready" : primary->message);
    if (primary->state == STORE_READY) {
        report_say(list->report, SEVERITY_OK, "server state", "", "%s", message);
    } else {
        /* Whether that stops locks is for the state of the whole to say. */
        report_relay(list->report, SEVERITY_WARNING, "server state", message,
                     "restart no other server until this one is ready");
    }
}

/* --- Permissions --- */

static void report_denial(struct report *report, enum purpose purpose, uint32_t missing)
{
    static const struct {
        const char *consequence;
        unsigned weaknesses;
    } purposes[PURPOSE_COUNT] = {
        [PURPOSE_LOCKING] = {"locks fail", 0},
        [PURPOSE_CHECKING] = {"a restart or eviction cannot be noticed", 0},
        [PURPOSE_WAKING] = {"waiters wake only when a lease runs out", 1U << WEAKNESS_NO_MESSAGES},
        [PURPOSE_LISTING] = {"`sidelock list` fails", 0},
    };
    char rules[REPORT_TEXT_SIZE] = "";
    FILE *out = must_allocate(fmemopen(rules, sizeof rules - 1, "w"));
    permissions_print(out, missing, report->config);
    fclose(out);
    char remedy[REPORT_TEXT_SIZE];
    snprintf(remedy, sizeof remedy, "undo any rename-command, and add to the user's ACL:%s", rules);
    report->weaknesses |= purposes[purpose].weaknesses;
    report_say(report, purpose == PURPOSE_LOCKING ? report->if_out : SEVERITY_WARNING,
               "permissions", remedy, "without%s, %s", rules, purposes[purpose].consequence);
}

static void report_permissions(struct report *report)
{
    uint32_t missing = 0;
    bool examined = false;
    for (size_t i = 0; i < report->survey->count; i++) {
        missing |= report->survey->patients[i].denied;
        examined |= patient_is_examined(&report->survey->patients[i]);
    }
    if (examined && !missing) {
        report_say(report, SEVERITY_OK, "permissions", "", "all that this set-up needs");
    }
    for (enum purpose purpose = 0; purpose < PURPOSE_COUNT; purpose++) {
        if (missing & permissions_for(purpose)) {
            report_denial(report, purpose, missing & permissions_for(purpose));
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
    report.if_out = outage(&report);
    report_topology(&report, status);
    report_state(&report, status);
    for (size_t i = 0; i < survey->count; i++) {
        report_server(&report, &survey->patients[i]);
    }
    if (survey->count > 1) {
        store_each_primary(survey->store, report_server_state,
                           &(struct state_list){&report, survey->count});
    }
    report_settling(&report);
    visibility_report(&report);
    report_permissions(&report);
    pods_report(&report);
    promises_report(report.weaknesses, found, argument);
}
