#include "sidecar/doctor/visibility.h"

/* From best to worst. */
enum eviction {
    EVICTION_NEVER,
    EVICTION_WATCHED,
    EVICTION_HAPPENED,
    EVICTION_HIDDEN,
};

static enum eviction eviction_of(const struct patient *patient)
{
    const struct info *info = &patient->info;
    if (patient->evicted < 0) {
        return EVICTION_HIDDEN;
    }
    bool shows_policy = info->memory_unlimited || info->eviction_policy[0] != '\0';
    if (shows_policy && !info_evicts(info)) {
        return EVICTION_NEVER;
    }
    return patient->evicted > 0 ? EVICTION_HAPPENED : EVICTION_WATCHED;
}

/* A server that refuses INFO is likely to be a proxy, too. */
static enum info_identity identity_of(const struct patient *patient)
{
    return patient->refuses_info ? INFO_IDENTITY_MASKED : info_identity(&patient->info);
}

static bool accepts_masked_identity(const struct store_config *config)
{
    return config->trust_provider || config->settle == 0;
}

static bool accepts_hidden_eviction(const struct store_config *config)
{
    return config->trust_provider || config->allow_eviction;
}

bool visibility_is_refused(const struct patient *patient, const struct store_config *config)
{
    return (identity_of(patient) == INFO_IDENTITY_MASKED && !accepts_masked_identity(config)) ||
           (eviction_of(patient) == EVICTION_HIDDEN && !accepts_hidden_eviction(config));
}

static void report_identity(struct report *report, const struct patient *patient)
{
    bool accepted = accepts_masked_identity(report->config);
    switch (identity_of(patient)) {
    case INFO_IDENTITY_SHOWN:
        report_say(report, SEVERITY_OK, "identity", "", "a restart or failover shows in INFO");
        break;
    case INFO_IDENTITY_ABSENT:
        report_weakness(report, WEAKNESS_HIDDEN_FAILOVER);
        report_say(report, SEVERITY_WARNING, "identity",
                   "make sure that no proxy keeps connections open while the server changes",
                   "%s has no run_id, so a restart or failover is seen only by the connections "
                   "that it breaks",
                   patient->address);
        break;
    case INFO_IDENTITY_MASKED:
        report_weakness(report, WEAKNESS_HIDDEN_FAILOVER);
        report_say(report, accepted ? SEVERITY_WARNING : report->if_out, "identity",
                   accepted ? "ask the provider whether a failover can lose writes"
                            : "use a Redis that shows its identity, or accept the risk with "
                              "--trust-provider",
                   "%s %s, so a failover cannot be seen", patient->address,
                   patient->refuses_info ? "refuses INFO"
                                         : "shows no real run_id and replication id");
        break;
    }
}

static void report_hidden_eviction(struct report *report, const struct patient *patient)
{
    bool accepted = accepts_hidden_eviction(report->config);
    report_weakness(report, WEAKNESS_HIDDEN_EVICTION);
    report_say(report, accepted ? SEVERITY_WARNING : report->if_out, "eviction",
               accepted ? "make sure, in the provider's settings, that maxmemory-policy is "
                          "noeviction"
                        : "let scripts run INFO, or accept the risk with --trust-provider",
               "%s does not show evicted_keys to scripts, so an eviction cannot be seen",
               patient->address);
}

static void report_eviction(struct report *report, const struct patient *patient)
{
    static const char remedy[] = "set maxmemory-policy to noeviction, or give Redis more memory";
    const struct info *info = &patient->info;
    const char *policy = info->eviction_policy[0] ? info->eviction_policy : "unknown";
    enum eviction eviction = eviction_of(patient);
    if (eviction == EVICTION_HIDDEN) {
        report_hidden_eviction(report, patient);
    } else if (eviction == EVICTION_NEVER) {
        report_say(report, SEVERITY_OK, "eviction", "", "never: the policy is %s%s", policy,
                   info->memory_unlimited ? ", with no maxmemory" : "");
    } else if (report->config->allow_eviction || report->survey->fleet.allowing_eviction.count) {
        report_weakness(report, WEAKNESS_EVICTION);
        report_say(report, SEVERITY_WARNING, "eviction",
                   "leave out --allow-eviction in every pod, or set maxmemory-policy to noeviction",
                   "the policy of %s is %s, and pods with --allow-eviction do not notice when it "
                   "deletes a held lock",
                   patient->address, policy);
    } else if (eviction == EVICTION_HAPPENED) {
        report_say(report, SEVERITY_WARNING, "eviction", remedy,
                   "the policy of %s is %s, and it has evicted %lld key%s; each eviction pauses "
                   "grants, and a Redis that keeps evicting is refused",
                   patient->address, policy, patient->evicted,
                   report_plural((size_t)patient->evicted));
    } else {
        report_say(report, SEVERITY_OK, "eviction", "",
                   "none so far, and each grant checks that: the policy is %s", policy);
    }
}

void visibility_report(struct report *report)
{
    const struct patient *by_identity = NULL;
    const struct patient *by_eviction = NULL;
    for (size_t i = 0; i < report->survey->count; i++) {
        const struct patient *patient = &report->survey->patients[i];
        if (!patient_is_examined(patient)) {
            continue;
        }
        if (!by_identity || identity_of(patient) > identity_of(by_identity)) {
            by_identity = patient;
        }
        if (!patient->ran_script && !patient->redirected) {
            report_weakness(report, WEAKNESS_UNEXAMINED);
        }
        if (patient->ran_script &&
            (!by_eviction || eviction_of(patient) > eviction_of(by_eviction))) {
            by_eviction = patient;
        }
    }
    if (by_identity) {
        report_identity(report, by_identity);
    }
    if (by_eviction) {
        report_eviction(report, by_eviction);
    } else {
        report_weakness(report, WEAKNESS_UNEXAMINED);
    }
}
