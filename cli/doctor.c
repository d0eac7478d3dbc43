/* doctor: shows the sidecar's diagnosis of its Redis. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/json.h"
#include "cli/output.h"
#include "cli/table.h"
#include "cli/words.h"

static size_t count_findings(const sidelock_diagnosis *diagnosis, sidelock_severity severity)
{
    size_t count = 0;
    for (size_t i = 0; i < diagnosis->finding_count; i++) {
        count += diagnosis->findings[i]->severity == severity;
    }
    return count;
}

static bool has_new_remedy(const sidelock_diagnosis *diagnosis, size_t index)
{
    const char *remedy = diagnosis->findings[index]->remedy;
    for (size_t i = 0; i < index; i++) {
        if (strcmp(diagnosis->findings[i]->remedy, remedy) == 0) {
            return false;
        }
    }
    return *remedy != '\0';
}

static void print_remedies(const sidelock_diagnosis *diagnosis)
{
    const char *heading = "\nWhat to do:\n";
    for (size_t i = 0; i < diagnosis->finding_count; i++) {
        const sidelock_finding *finding = diagnosis->findings[i];
        if (has_new_remedy(diagnosis, i)) {
            fputs(heading, stdout);
            heading = "";
            output_line("  %s: %s", finding->subject, finding->remedy);
        }
    }
}

static bool is_settling(const sidelock_diagnosis *diagnosis)
{
    bool settling = false;
    for (size_t i = 0; i < diagnosis->finding_count; i++) {
        const sidelock_finding *finding = diagnosis->findings[i];
        settling |= strcmp(finding->subject, "state") == 0 &&
                    finding->severity == SIDELOCK_SEVERITY_WARNING;
    }
    return settling;
}

static const char *verdict(const sidelock_diagnosis *diagnosis)
{
    if (count_findings(diagnosis, SIDELOCK_SEVERITY_FAILURE) > 0) {
        return "Locks do not work on this set-up.";
    }
    if (is_settling(diagnosis)) {
        return "Grants are paused until Redis has settled.";
    }
    if (count_findings(diagnosis, SIDELOCK_SEVERITY_WARNING) > 0) {
        return "Locks work, but see the warnings.";
    }
    return "Locks work, and every promise holds.";
}

static void print_diagnosis(const sidelock_diagnosis *diagnosis)
{
    static const char *const headings[] = {"RESULT", "SUBJECT", "FINDING", NULL};
    struct table table = table_new(headings);
    for (size_t i = 0; i < diagnosis->finding_count; i++) {
        const sidelock_finding *finding = diagnosis->findings[i];
        table_add(&table, "%s", words_severity(finding->severity));
        table_add(&table, "%s", finding->subject);
        table_add(&table, "%s", finding->detail);
    }
    table_finish(&table);
    print_remedies(diagnosis);
    printf("\n%s\n", verdict(diagnosis));
}

int command_doctor(sidelock *handle, const struct arguments *arguments)
{
    sidelock_diagnosis *diagnosis;
    sidelock_result result = sidelock_diagnose(handle, &diagnosis);
    if (result != SIDELOCK_OK) {
        return output_failure(result);
    }
    (arguments->json ? json_print_diagnosis : print_diagnosis)(diagnosis);
    bool works = count_findings(diagnosis, SIDELOCK_SEVERITY_FAILURE) == 0;
    sidelock_free(diagnosis);
    return works ? EXIT_SUCCESS : EXIT_FAILURE;
}
