#include "tests/simulation/database.h"

#include "common/name.h"

#include <stdlib.h>

/* Large enough for tokens to have as many digits as real ones. */
#define EPOCH_US INT64_C(1800000000000000)

/* The promises allow for a clock that gains a hundredth. */
#define GAIN_MAX 9

static const char *const names[NAMES] = {"a", "b", "c"};

struct text database_name(unsigned name)
{
    return (struct text){names[name], 1};
}

unsigned database_name_number(struct text name)
{
    return (unsigned)(name.data[name.size - 1] - 'a');
}

nanos database_shortest(nanos duration)
{
    return duration - duration / 1000 * GAIN_MAX - MILLISECOND;
}

static int64_t now_us(const struct database *database)
{
    return EPOCH_US + database->schedule->now * (1000 + database->gain) / 1000 / MICROSECOND;
}

/* When Redis's clock has passed that millisecond. */
static nanos moment_after(const struct database *database, int64_t milliseconds)
{
    return clock_max((milliseconds + 1) * 1000 - EPOCH_US, 0) * MICROSECOND * 1000 /
           (1000 + database->gain);
}

static struct hash *find(struct database *database, const char *key)
{
    return keyspace_find(&database->keyspace, key, now_us(database) / 1000);
}

/* Reads the layout of docs/redis-layout.md. */
static void summarize(struct database *database, unsigned name)
{
    const struct hash *hash = find(database, names[name]);
    REQUIRE(database->schedule, hash->size == 0 || hash->expires_ms != NEVER, "nothing left",
            "the key of %s has no expiry", names[name]);
    struct lock_summary *lock = &database->locks[name];
    *lock = (struct lock_summary){
        .exclusive = !hash_get(hash, "capacity"),
        .expires_at = hash->size > 0 ? moment_after(database, hash->expires_ms) : NEVER};
    for (const struct field *field = hash->fields; field < hash->fields + hash->size; field++) {
        if (!strchr(field->name, ':')) {
            continue;
        }
        unsigned pod = (unsigned)(strtoull(field->name, NULL, 16) % PODS_MAX);
        int64_t ends_ms = lock->exclusive ? NEVER : strtoll(field->value, NULL, 10);
        nanos end = moment_after(database, clock_min(ends_ms, hash->expires_ms));
        const char *state = lock->exclusive ? hash_get(hash, "state") : field->value;
        lock->kept_until[pod] = clock_max(lock->kept_until[pod], end);
        if (!state || !strstr(state, "gone")) {
            lock->held_until[pod] = clock_max(lock->held_until[pod], end);
        }
    }
}

static void boot(struct database *database)
{
    hash_set(&database->keyspace, find(database, NAME_RESERVED), "since", "0");
    for (unsigned name = 0; name < NAMES; name++) {
        summarize(database, name);
    }
}

void database_start(struct database *database)
{
    database->keyspace.schedule = database->snapshot.schedule = database->schedule;
    database->gain = random_percent(database->schedule, 50) ? GAIN_MAX : 0;
    boot(database);
}

static void published(void *argument, const char *channel, const char *message)
{
    const struct database *database = argument;
    if (strstr(channel, "revoked")) {
        database->events->revoked(database->context, database_name_number(text_of(message)));
    } else {
        const char *only = strchr(channel, '@');
        database->events->published(database->context, database_name_number(text_of(channel)),
                                    only ? strtoull(only + 1, NULL, 16) : 0, message);
    }
}

struct store_result database_run(struct database *database, struct caller caller,
                                 const struct store_op *op)
{
    unsigned name = database_name_number(op->name);
    nanos kept_until = database->locks[name].kept_until[op->id.instance % PODS_MAX];
    if (database->locks[name].expires_at <= database->schedule->now) {
        database->expired_at[name] = database->locks[name].expires_at;
    }
    const struct command_context context = {&database->keyspace, now_us(database), published,
                                            database};
    struct store_result result = protocol_run(database->script, &context, caller, *op);
    database->write_backs += op->verb == STORE_RENEW && result.outcome == STORE_GRANTED &&
                             kept_until < database->schedule->now;
    summarize(database, name);
    return result;
}

void database_save(struct database *database)
{
    database->snapshot = database->keyspace;
}

void database_restart(struct database *database, enum database_memory memory, nanos up_at)
{
    if (memory == DATABASE_EMPTY) {
        database->keyspace = (struct keyspace){.schedule = database->schedule};
    } else if (memory == DATABASE_SNAPSHOT) {
        database->keyspace = database->snapshot;
    }
    if (memory != DATABASE_WHOLE) {
        database->forgot_at = database->schedule->now;
    }
    database->run++;
    database->up_at = up_at;
    database->settled_at = up_at + database_shortest(database->ttl);
    boot(database);
}

bool database_is_empty(struct database *database)
{
    for (unsigned name = 0; name < NAMES; name++) {
        if (find(database, names[name])->size > 0) {
            return false;
        }
    }
    return true;
}
