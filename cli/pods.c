/* pods: the sidecars that use this Redis. */
#include <stdio.h>
#include <stdlib.h>

#include "cli/commands.h"
#include "cli/json.h"
#include "cli/output.h"
#include "cli/table.h"
#include "cli/words.h"

static void add_flags(struct table *table, const sidelock_pod_report *pod)
{
    const char *flags[3];
    size_t count = 0;
    if (pod->allow_eviction) {
        flags[count++] = "--allow-eviction";
    }
    if (pod->trust_provider) {
        flags[count++] = "--trust-provider";
    }
    if (pod->redisson) {
        flags[count++] = "--redisson";
    }
    char *joined = words_join(flags, count, " ");
    table_add(table, "%s", joined);
    free(joined);
}

static void add_pod(struct table *table, const sidelock_pod_report *pod)
{
    table_add(table, "%s%s", pod->identity, pod->is_self ? " (this one)" : "");
    table_add(table, "%s", words_pod_state(pod->state));
    table_add(table, "%s", pod->version);
    table_add(table, "%s", words_duration(pod->ttl_ms).text);
    table_add(table, "%s", words_duration(pod->settle_ms).text);
    table_add(table, "%s%s", words_duration(pod->heard_ago_ms).text,
              pod->heard_ago_ms < 0 ? "" : " ago");
    add_flags(table, pod);
}

static void print_pods(const sidelock_pods_report *report)
{
    static const char *const headings[] = {"POD",    "STATE", "VERSION", "TTL",
                                           "SETTLE", "HEARD", "FLAGS",   NULL};
    struct table table = table_new(headings);
    size_t awaited = 0;
    bool has_old_version = false;
    for (size_t i = 0; i < report->pod_count; i++) {
        add_pod(&table, report->pods[i]);
        awaited += report->pods[i]->state == SIDELOCK_POD_AWAITED;
        has_old_version |= report->pods[i]->is_old_version;
    }
    table_finish(&table);
    if (report->pod_total > report->pod_count) {
        printf("(%zu more)\n", report->pod_total - report->pod_count);
    }
    if (awaited > 0) {
        printf("\nA roll call waits for %zu of them.\n", awaited);
    }
    if (has_old_version) {
        puts("\nVersion 0.1 answers no roll call, so each pause lasts the whole --settle.\n"
             "Once its last sidecar has gone, run: sidelock pods --forget-0.1");
    }
}

int command_pods(sidelock *handle, const struct arguments *arguments)
{
    sidelock_pods_report *report;
    sidelock_result result = arguments->forget_old_version
                                 ? sidelock_forget_old_version(handle, &report)
                                 : sidelock_pods(handle, &report);
    if (result != SIDELOCK_OK) {
        return output_failure(result);
    }
    (arguments->json ? json_print_pods : print_pods)(report);
    sidelock_free(report);
    return EXIT_SUCCESS;
}
