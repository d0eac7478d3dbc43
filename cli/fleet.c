/* inspect, list, watch and revoke: the locks of the whole fleet, as Redis knows them. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/commands.h"
#include "cli/json.h"
#include "cli/listing.h"
#include "cli/output.h"
#include "cli/table.h"
#include "cli/words.h"

static const char *const headings[] = {"NAME", "MODE", "HOLDER",  "STATE",  "TOKEN", "HOLDS",
                                       "AGE",  "TTL",  "WAITING", "CLIENT", "VALUE", NULL};

static void add_holder(struct table *table, const sidelock_lock_report *lock,
                       const sidelock_holder_report *holder)
{
    table_add(table, "%s", holder->identity);
    table_add(table, "%s", lock->foreign ? "foreign" : words_holder_state(holder));
    table_add(table, "%s", words_token(holder->token).text);
    table_add(table, "%" PRIu32, holder->hold_count);
    table_add(table, "%s", words_duration(holder->age_ms).text);
    table_add(table, "%s", words_duration(holder->remaining_ttl_ms).text);
}

/* For the holders that the report only counts, or for a lock that has none. */
static void add_unlisted(struct table *table, size_t count)
{
    enum {
        OTHER_HOLDER_COLUMNS = 5
    };
    if (count > 0) {
        table_add(table, "(%zu more)", count);
    }
    for (int i = count > 0 ? 0 : -1; i < OTHER_HOLDER_COLUMNS; i++) {
        table_add(table, "%s", "");
    }
}

/* A row for each holder. The waiting pods are in the first. */
static void add_lock(struct table *table, const sidelock_lock_report *lock)
{
    size_t listed = lock->holder_count;
    size_t unlisted = lock->holder_total > listed ? lock->holder_total - listed : 0;
    size_t rows = listed + (unlisted > 0 || listed == 0);
    char *waiting = words_join(lock->waiting, lock->waiting_count, ", ");
    for (size_t row = 0; row < rows; row++) {
        table_add(table, "%s", lock->name);
        table_add(table, "%s", words_mode_with_permits(lock->mode, lock->permits).text);
        if (row < listed) {
            add_holder(table, lock, lock->holders[row]);
        } else {
            add_unlisted(table, unlisted);
        }
        table_add(table, "%s", row == 0 ? waiting : "");
        table_add(table, "%s", row < listed ? lock->holders[row]->client : "");
        table_add(table, "%s", row < listed ? lock->holders[row]->value : "");
    }
    free(waiting);
}

static void print_deadlock(const sidelock_lock_report *lock)
{
    static const char *const step_headings[] = {"HOLDS",  "WAITS-FOR", "HOLDER",
                                                "CLIENT", "OWNER",     NULL};
    putchar('\n');
    output_line("deadlock: each waits for what the next holds; `sidelock revoke NAME` breaks it");
    struct table table = table_new(step_headings);
    for (size_t i = 0; i < lock->deadlock_count; i++) {
        const sidelock_deadlock_step *step = lock->deadlock[i];
        table_add(&table, "%s", step->holds);
        table_add(&table, "%s", step->waits_for);
        table_add(&table, "%s", step->identity);
        table_add(&table, "%s", step->client);
        table_add(&table, "%s", step->owner);
    }
    table_finish(&table);
}

int command_inspect(sidelock *handle, const struct arguments *arguments)
{
    sidelock_lock_report *lock;
    sidelock_result result = sidelock_inspect(handle, arguments->operands[0], &lock);
    if (result != SIDELOCK_OK) {
        return output_failure(result);
    }
    if (arguments->json) {
        json_print_lock(lock);
    } else if (lock->holder_count == 0 && lock->waiting_count == 0) {
        output_line("%s is free", lock->name);
    } else {
        struct table table = table_new(headings);
        add_lock(&table, lock);
        table_finish(&table);
        if (lock->deadlock_count > 0) {
            print_deadlock(lock);
        }
    }
    sidelock_free(lock);
    return EXIT_SUCCESS;
}

static bool show_locks(void *context, const sidelock_list_report *part)
{
    struct listing *listing = context;
    if (!listing->has_begun && listing->as_json) {
        json_begin_list();
    } else if (!listing->has_begun) {
        listing->table = table_new(headings);
    }
    listing->has_begun = true;
    for (size_t i = 0; i < part->lock_count; i++, listing->count++) {
        if (listing->as_json) {
            json_add_lock(part->locks[i], listing->count == 0);
        } else {
            add_lock(&listing->table, part->locks[i]);
        }
    }
    return !ferror(stdout);
}

int command_list(sidelock *handle, const struct arguments *arguments)
{
    const char *prefix = arguments->operands[0];
    struct listing listing = {.as_json = arguments->json};
    sidelock_result result = sidelock_list_each(handle, prefix, show_locks, &listing);
    listing_end(&listing, result == SIDELOCK_OK);
    if (result != SIDELOCK_OK) {
        return output_failure(result);
    }
    if (listing.count == 0 && prefix && strchr(prefix, '*')) {
        output_say("the prefix is plain text, not a pattern; leave out the * and what follows it");
    }
    return EXIT_SUCCESS;
}

static void describe_holders(FILE *out, const sidelock_lock_report *lock)
{
    for (size_t i = 0; i < lock->holder_count; i++) {
        const sidelock_holder_report *holder = lock->holders[i];
        fprintf(out, "%s%s (", i == 0 ? ": " : ", ", holder->identity);
        if (lock->foreign) {
            fputs("foreign)", out);
        } else {
            fprintf(out, "%s, token %" PRIu64 "%s%s)", words_holder_state(holder), holder->token,
                    *holder->value ? ", value " : "", holder->value);
        }
    }
    if (lock->holder_total > lock->holder_count) {
        fprintf(out, " and %zu more", lock->holder_total - lock->holder_count);
    }
}

static void print_change(const sidelock_lock_report *lock)
{
    char *holders = NULL;
    size_t size;
    FILE *out = output_need(open_memstream(&holders, &size));
    describe_holders(out, lock);
    fclose(out);
    output_line("%s %s%s", words_moment(0).text,
                words_mode_with_permits(lock->mode, lock->permits).text,
                (char *)output_need(holders));
    free(holders);
}

static void print_outage(const char *cause)
{
    output_line("%s unavailable: %s", words_moment(0).text, cause);
}

int command_watch(sidelock *handle, const struct arguments *arguments)
{
    sidelock_watch *watch = NULL;
    sidelock_result result = sidelock_watch_open(handle, arguments->operands[0], &watch);
    bool in_outage = false;
    while (watch && (result == SIDELOCK_OK || result == SIDELOCK_UNAVAILABLE)) {
        sidelock_lock_report *lock;
        result = sidelock_watch_next(watch, SIDELOCK_FOREVER, &lock);
        if (lock) {
            (arguments->json ? json_print_lock : print_change)(lock);
        } else if (result == SIDELOCK_UNAVAILABLE && !in_outage) {
            (arguments->json ? json_print_unavailable : print_outage)(sidelock_last_error());
        }
        in_outage = !lock;
        sidelock_free(lock);
        output_flush();
    }
    int status = output_failure(result);
    sidelock_watch_close(watch);
    return status;
}

int command_revoke(sidelock *handle, const struct arguments *arguments)
{
    const char *name = arguments->operands[0];
    uint32_t count;
    sidelock_result result = sidelock_revoke(handle, name, arguments->if_token, &count);
    if (result != SIDELOCK_OK) {
        return output_failure(result);
    }
    if (arguments->json) {
        json_print_revoked(name, count);
    } else if (count > 0) {
        output_line("revoked %s from %" PRIu32 " holder%s", name, count, count == 1 ? "" : "s");
    } else if (arguments->if_token != 0) {
        output_say("nothing was revoked: no holder of '%s' has the token %" PRIu64, name,
                   arguments->if_token);
    } else {
        output_say("nothing was revoked: nobody holds '%s'", name);
    }
    return count > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
