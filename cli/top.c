/* top: the names that this sidecar's clients have lately waited for and held the most. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/commands.h"
#include "cli/json.h"
#include "cli/output.h"
#include "cli/table.h"
#include "cli/words.h"

/* Returns whether any figure may be too low. */
static bool print_names(const char *const *headings, const sidelock_top_name *const *names,
                        size_t count)
{
    bool has_doubt = false;
    struct table table = table_new(headings);
    for (size_t i = 0; i < count; i++) {
        const sidelock_top_name *each = names[i];
        const char *mark = each->doubt_ms > 0 ? "+" : "";
        has_doubt |= each->doubt_ms > 0;
        table_add(&table, "%s", each->name);
        table_add(&table, "%s%s", words_duration(each->total_ms).text, mark);
        table_add(&table, "%s", words_duration(each->longest_ms).text);
        table_add(&table, "%" PRIu64 "%s", each->count, mark);
        table_add(&table, "%" PRIu64, each->failed);
        table_add(&table, "%" PRIu32, each->ongoing);
    }
    putchar('\n');
    table_finish(&table);
    return has_doubt;
}

static void print_top(const sidelock_top_report *report)
{
    static const char *const waits[] = {"NAME",   "WAITED",  "LONGEST", "WAITS",
                                        "FAILED", "WAITING", NULL};
    static const char *const leases[] = {"NAME", "HELD",    "LONGEST", "LEASES",
                                         "LOST", "HOLDING", NULL};
    struct duration_text period = words_duration(report->period_ms);
    if (report->waited_count + report->held_count == 0) {
        printf("Nobody has asked this sidecar for a lock in the last %s.\n", period.text);
        return;
    }
    printf("What goes on in this sidecar, and what has ended in the last %s:\n", period.text);
    bool has_doubt = print_names(waits, report->waited, report->waited_count);
    has_doubt |= print_names(leases, report->held, report->held_count);
    if (has_doubt) {
        puts("\nA + means at least: there were too many names to count each exactly.");
    }
}

int command_top(sidelock *handle, const struct arguments *arguments)
{
    sidelock_top_report *report;
    sidelock_result result = sidelock_top(handle, arguments->limit, &report);
    if (result != SIDELOCK_OK) {
        return output_failure(result);
    }
    (arguments->json ? json_print_top : print_top)(report);
    sidelock_free(report);
    return EXIT_SUCCESS;
}
