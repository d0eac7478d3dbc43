#include "sidecar/doctor/pods.h"

static void report_group(const struct report *report, const struct census_group *group,
                         const char *trait, const char *remedy)
{
    if (group->count > 0) {
        report_say(report, SEVERITY_WARNING, "pods", remedy, "%zu of %zu ha%s %s%s %s",
                   group->count, report->survey->fleet.running, group->count == 1 ? "s" : "ve",
                   trait, group->count == 1 ? ":" : ", such as", group->example);
    }
}

void pods_report(struct report *report)
{
    const struct census *fleet = &report->survey->fleet;
    if (!fleet->taken) {
        report_weakness(report, WEAKNESS_UNEXAMINED);
        report_say(report, SEVERITY_WARNING, "pods", "run this again when Redis answers",
                   "the roster cannot be read: %s",
                   fleet->error[0] ? fleet->error : "Redis did not answer in time");
        return;
    }
    if (fleet->other_version.count + fleet->other_settings.count == 0 && !fleet->has_old_version) {
        report_say(report, SEVERITY_OK, "pods", "", "%zu on the roster%s", fleet->running,
                   fleet->running > 1 ? ", all with this version and these settings" : "");
    }
    report_group(report, &fleet->other_version, "another version than " SIDELOCK_VERSION,
                 "finish the rollout; `sidelock pods` lists them");
    report_group(report, &fleet->other_settings, "other settings than this one",
                 "give all pods the same settings; `sidelock pods` lists them");
    if (fleet->never_settling.count > 0 && report->config->settle != 0) {
        report_weakness(report, WEAKNESS_NO_SETTLING);
        report_group(report, &fleet->never_settling, "settling turned off",
                     "outside development, leave out --settle 0 in every pod");
    }
    if (fleet->has_old_version) {
        report_weakness(report, WEAKNESS_OLD_VERSION);
        report_say(report, SEVERITY_WARNING, "pods",
                   "once its last sidecar has gone, run `sidelock pods --forget-0.1`",
                   "version 0.1 has used this Redis and answers no roll call, so each pause lasts "
                   "the whole --settle");
    }
}
