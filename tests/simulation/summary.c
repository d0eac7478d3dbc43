#include "tests/simulation/summary.h"

#include "tests/simulation/values.h"

#include <stdlib.h>

/* When a closed exclusive lock opens, if that is before its key expires. */
static int64_t opening_of(const struct hash *hash)
{
    const struct text *opens = hash_get(hash, text_of("opens"));
    return opens ? strtoll(strchr(opens->data, ' '), NULL, 10) : NEVER;
}

static struct lock_summary read_key(struct server *server, unsigned name)
{
    const struct hash *hash = server_find(server, server->deployment->lock_keys[name]);
    REQUIRE(server->deployment->schedule, hash->size == 0 || hash->expires_ms != NEVER,
            "nothing left", "the key of %s has no expiry", hash->key.data);
    struct lock_summary lock = {
        .expires_at = hash->size > 0 ? server_moment_after(server, hash->expires_ms) : NEVER};
    bool exclusive = !hash_get(hash, text_of("capacity"));
    for (size_t i = 0; i < hash->size; i++) {
        const struct field *field = &hash->fields[i];
        if (!strchr(field->name.data, ':')) {
            continue;
        }
        unsigned pod = (unsigned)(strtoull(field->name.data, NULL, 16) % PODS_MAX);
        int64_t ends_ms = exclusive ? opening_of(hash) : strtoll(field->value.data, NULL, 10);
        nanos end = server_moment_after(server, clock_min(ends_ms, hash->expires_ms));
        const struct text *state = exclusive ? hash_get(hash, text_of("state")) : &field->value;
        lock.kept_until[pod] = clock_max(lock.kept_until[pod], end);
        lock.kept_alone_until[pod] = exclusive ? end : 0;
        if (!state || !strstr(state->data, "gone")) {
            lock.held_until[pod] = clock_max(lock.held_until[pod], end);
        }
    }
    return lock;
}

/* The latest moment that at least `needed` servers reach. */
static nanos reached_by(unsigned needed, const nanos moments[SHARDS_MAX])
{
    nanos latest = 0;
    for (unsigned i = 0; i < SHARDS_MAX; i++) {
        unsigned reaching = 0;
        for (unsigned j = 0; j < SHARDS_MAX; j++) {
            reaching += moments[j] >= moments[i];
        }
        latest = reaching >= needed ? clock_max(latest, moments[i]) : latest;
    }
    return latest;
}

static void refresh(struct fleet *fleet, unsigned name)
{
    const struct deployment *deployment = &fleet->deployment;
    struct lock_summary *lock = &fleet->locks[name];
    struct lock_summary on[SHARDS_MAX] = {0};
    if (lock->expires_at <= fleet->schedule.now) {
        lock->expired_at = lock->expires_at;
    }
    lock->expires_at = NEVER;
    for (unsigned i = 0; i < deployment->shard_count; i++) {
        struct server *primary = deployment->shards[i].primary;
        on[i] = read_key(primary, name);
        values_check(fleet, name, server_find(primary, deployment->lock_keys[name]));
        lock->expires_at = clock_min(lock->expires_at, on[i].expires_at);
    }
    unsigned needed =
        deployment->topology == TOPOLOGY_REDLOCK ? deployment->shard_count / 2 + 1 : 1;
    for (unsigned pod = 0; pod < PODS_MAX; pod++) {
        nanos before = lock->kept_until[pod];
#define OF_EACH(member)                                                                            \
    (nanos[SHARDS_MAX]){on[0].member, on[1].member, on[2].member, on[3].member, on[4].member}
        lock->kept_until[pod] = reached_by(needed, OF_EACH(kept_until[pod]));
        lock->kept_alone_until[pod] = reached_by(needed, OF_EACH(kept_alone_until[pod]));
        lock->lingers_until[pod] = reached_by(1, OF_EACH(kept_until[pod]));
        lock->held_until[pod] = reached_by(1, OF_EACH(held_until[pod]));
#undef OF_EACH
        if (before < fleet->schedule.now && lock->kept_until[pod] > fleet->schedule.now) {
            EACH_AUDITED_JOB (job, fleet) {
                fleet->tally->write_backs +=
                    job->app->pod->number == pod && job_has(job, name) && job_is_valid(job);
            }
        }
    }
}

void summaries_refresh(struct fleet *fleet)
{
    for (unsigned name = 0; name < NAMES; name++) {
        if (fleet->deployment.changed_names >> name & 1) {
            refresh(fleet, name);
        }
    }
    fleet->deployment.changed_names = 0;
}
