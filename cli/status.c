/* status and health: the sidecar beside this process. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/json.h"
#include "cli/listing.h"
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
    table_add(table, "%s", lease->value);
}

static void print_totals(const sidelock_status_report *status)
{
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
}

static void show_lease(struct listing *listing, const sidelock_lease_report *lease)
{
    static const char *const headings[] = {"NAME",    "STATE", "MODE", "OWNER", "CLIENT",
                                           "HOLDS",   "TOKEN", "AGE",  "VALID", "RENEWALS",
                                           "WAITERS", "VALUE", NULL};
    bool is_first = listing->count++ == 0;
    if (listing->as_json) {
        json_add_lease(lease, is_first);
        return;
    }
    if (is_first) {
        putchar('\n');
        listing->table = table_new(headings);
    }
    add_lease(&listing->table, lease);
}

static bool show_part(void *context, const sidelock_status_report *part)
{
    struct listing *listing = context;
    if (!listing->has_begun) {
        listing->has_begun = true;
        (listing->as_json ? json_begin_status : print_totals)(part);
    }
    const size_t pointer_size = sizeof(const sidelock_lease_report *);
    const sidelock_lease_report **leases = output_need(calloc(part->lease_count + 1, pointer_size));
    for (size_t i = 0; i < part->lease_count; i++) {
        leases[i] = part->leases[i];
    }
    qsort(leases, part->lease_count, pointer_size, compare_leases);
    for (size_t i = 0; i < part->lease_count; i++) {
        show_lease(listing, leases[i]);
    }
    free(leases);
    return !ferror(stdout);
}

static sidelock_result show(sidelock *handle, bool as_json)
{
    struct listing listing = {.as_json = as_json};
    sidelock_result result = sidelock_status_each(handle, show_part, &listing);
    listing_end(&listing, result == SIDELOCK_OK);
    return result;
}

static _Noreturn void keep_showing(sidelock *handle, bool as_json)
{
    bool redraws = !as_json && isatty(STDOUT_FILENO);
    for (;;) {
        fputs(redraws ? CLEAR_SCREEN : "", stdout);
        sidelock_result result = show(handle, as_json);
        if (result != SIDELOCK_OK && as_json) {
            json_print_unavailable(sidelock_last_error());
        } else if (result != SIDELOCK_OK) {
            output_line("Sidecar  unavailable: %s", sidelock_last_error());
        }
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
    sidelock_result result = show(handle, arguments->json);
    return result == SIDELOCK_OK ? EXIT_SUCCESS : output_failure(result);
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
