/* status and health: the sidecar beside this process. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/json.h"
#include "cli/output.h"
#include "cli/table.h"
#include "cli/words.h"

#define CLEAR_SCREEN "\033[H\033[2J"

/* By name; then holders, and the waiters in their order. */
static int compare_leases(const void *left, const void *right)
{
    const sidelock_lease_report *a = *(const sidelock_lease_report *const *)left;
    const sidelock_lease_report *b = *(const sidelock_lease_report *const *)right;
    int order = strcmp(a->name_count ? a->names[0] : "", b->name_count ? b->names[0] : "");
    if (order == 0) {
        order = (a->state == SIDELOCK_LEASE_WAITING) - (b->state == SIDELOCK_LEASE_WAITING);
    }
    return order != 0 ? order : (a->age_ms < b->age_ms) - (a->age_ms > b->age_ms);
}

static void add_lease(struct table *table, const sidelock_lease_report *lease)
{
    char *names = words_join(lease->names, lease->name_count, ", ");
    table_add(table, "%s", names);
    free(names);
    table_add(table, "%s", words_lease_state(lease->state));
    table_add(table, "%s", words_mode_with_permits(lease->mode, lease->permits).text);
    table_add(table, "%s", lease->owner);
    table_add(table, "%s", lease->client);
    table_add(table, "%" PRIu32, lease->hold_count);
    table_add(table, "%s", words_token(lease->token).text);
    table_add(table, "%s", words_duration(lease->age_ms).text);
    bool held = lease->state == SIDELOCK_LEASE_HELD;
    table_add(table, "%s", words_duration(held ? lease->valid_for_ms : -1).text);
    table_add(table, "%" PRIu32, lease->renewals);
    table_add(table, "%" PRIu32, lease->waiters);
}

static void print_status(const sidelock_status_report *status)
{
    static const char *const headings[] = {"NAME",   "STATE",    "MODE",    "OWNER",
                                           "CLIENT", "HOLDS",    "TOKEN",   "AGE",
                                           "VALID",  "RENEWALS", "WAITERS", NULL};
    const sidelock_redis_report *redis = status->redis;
    output_line("Sidecar  %s, version %s, TTL %s", status->identity, status->version,
                words_duration(status->ttl_ms).text);
    output_line("Redis    %s (%s, %s)%s%s", words_redis_state(redis->state), redis->topology,
                redis->address, *redis->message ? ": " : "", redis->message);
    for (size_t i = 0; redis->server_count > 1 && i < redis->server_count; i++) {
        const sidelock_server_report *server = redis->servers[i];
        output_line("Server   %s is %s%s%s", server->address, words_redis_state(server->state),
                    *server->message ? ": " : "", server->message);
    }
    output_line("Leases   %" PRIu32 " held and %" PRIu32 " waiting, in %" PRIu32 " session%s",
                status->held, status->waiting, status->sessions, status->sessions == 1 ? "" : "s");
    if (status->lease_count == 0) {
        return;
    }
    struct table table = table_new(headings);
    for (size_t i = 0; i < status->lease_count; i++) {
        add_lease(&table, status->leases[i]);
    }
    putchar('\n');
    table_finish(&table);
}

static void show(const sidelock_status_report *status, bool as_json)
{
    const size_t pointer_size = sizeof(const sidelock_lease_report *);
    const sidelock_lease_report **leases =
        output_need(calloc(status->lease_count + 1, pointer_size));
    for (size_t i = 0; i < status->lease_count; i++) {
        leases[i] = status->leases[i];
    }
    qsort(leases, status->lease_count, pointer_size, compare_leases);
    sidelock_status_report sorted = *status;
    sorted.leases = leases;
    (as_json ? json_print_status : print_status)(&sorted);
    free(leases);
}

static _Noreturn void keep_showing(sidelock *handle, bool as_json)
{
    bool redraws = !as_json && isatty(STDOUT_FILENO);
    for (;;) {
        sidelock_status_report *status;
        sidelock_result result = sidelock_status(handle, &status);
        fputs(redraws ? CLEAR_SCREEN : "", stdout);
        if (result == SIDELOCK_OK) {
            show(status, as_json);
        } else if (as_json) {
            json_print_unavailable(sidelock_last_error());
        } else {
            output_line("Sidecar  unavailable: %s", sidelock_last_error());
        }
        sidelock_free(status);
        fputs(as_json || redraws ? "" : "\n", stdout);
        output_flush();
        sleep(1);
    }
}

int command_status(sidelock *handle, const struct arguments *arguments)
{
    if (arguments->watch) {
        keep_showing(handle, arguments->json);
    }
    sidelock_status_report *status;
    sidelock_result result = sidelock_status(handle, &status);
    if (result != SIDELOCK_OK) {
        return output_failure(result);
    }
    show(status, arguments->json);
    sidelock_free(status);
    return EXIT_SUCCESS;
}

int command_health(sidelock *handle, const struct arguments *arguments)
{
    sidelock_status_report *status;
    sidelock_result result = sidelock_ping(handle, &status);
    if (result != SIDELOCK_OK) {
        return output_failure(result);
    }
    const sidelock_redis_report *redis = status->redis;
    bool healthy = !arguments->redis || redis->state == SIDELOCK_REDIS_READY;
    if (healthy) {
        puts("ok");
    } else {
        output_say("Redis is %s: %s", words_redis_state(redis->state), redis->message);
    }
    sidelock_free(status);
    return healthy ? EXIT_SUCCESS : EXIT_UNAVAILABLE;
}
