/* A slot moves as redis-cli moves it: key by key, and then the receiver hears first that it is
 * done. A move is never abandoned, so no failover comes during one. */
#include "tests/simulation/faults/strikes.h"
#include "tests/simulation/probe.h"

struct move {
    struct fleet *fleet;
    struct slot *slot;
    bool comes_back, takes_all;
};

static void take_step(void *argument);

static void plan_step(struct move *move)
{
    struct fleet *fleet = move->fleet;
    struct schedule *schedule = &fleet->schedule;
    nanos longest =
        fleet->run == RUN_STORM && fleet_is_stormy(fleet) && random_percent(schedule, 30)
            ? fleet->ttl / 4
            : 10 * MILLISECOND;
    schedule_after(schedule, random_duration(schedule, 100 * MICROSECOND, longest), take_step,
                   move);
}

static void begin(struct move *move, struct server *importer)
{
    struct slot *slot = move->slot;
    TRACE(&move->fleet->schedule, "FAULT: slot %u begins to move from redis %u to redis %u",
          slot->number, slot->owner->number, importer->number);
    slot->importer = importer;
    slot->owner->shard->busy = importer->shard->busy = true;
    move->fleet->undisturbed_until = NEVER;
    plan_step(move);
}

/* False if none is left. A key takes its remaining time along, not its moment of expiry. */
static bool move_key(struct move *move)
{
    struct server *from = move->slot->owner;
    struct server *to = move->slot->importer;
    keyspace_expire(&from->keyspace, server_now_us(from) / 1000);
    size_t first = random_below(&move->fleet->schedule, KEYS_MAX);
    for (size_t i = 0; i < from->keyspace.count; i++) {
        struct hash *hash = &from->keyspace.hashes[(first + i) % from->keyspace.count];
        if (hash->size > 0 && hash->slot == move->slot->number) {
            TRACE(&move->fleet->schedule, "%s moves to redis %u", hash->key.data, to->number);
            if (hash->expires_ms != NEVER) {
                hash->expires_ms += server_now_us(to) / 1000 - server_now_us(from) / 1000;
            }
            keyspace_put(&to->keyspace, hash);
            hash->size = 0;
            deployment_forget(&move->fleet->deployment);
            return true;
        }
    }
    return false;
}

static void accept_slot(struct move *move)
{
    struct deployment *deployment = &move->fleet->deployment;
    struct server *importer = move->slot->importer;
    TRACE(deployment->schedule, "redis %u takes slot %u", importer->number, move->slot->number);
    move->slot->accepted = true;
    if (importer->config_epoch != deployment->config_epoch) {
        importer->config_epoch = ++deployment->config_epoch;
    }
}

static void finish(struct move *move)
{
    struct fleet *fleet = move->fleet;
    struct slot *slot = move->slot;
    struct server *from = slot->owner;
    TRACE(&fleet->schedule, "redis %u gives up slot %u", from->number, slot->number);
    *slot = (struct slot){.number = slot->number, .owner = slot->importer};
    from->shard->busy = slot->owner->shard->busy = false;
    drop_foreign_keys(from);
    server_end_subscriptions(from);
    deployment_forget(&fleet->deployment);
    if (move->comes_back) {
        move->comes_back = false;
        begin(move, from);
    } else if (move->takes_all && slot_map_first_of(&fleet->deployment.map, from)) {
        move->slot = slot_map_first_of(&fleet->deployment.map, from);
        begin(move, slot->owner);
    } else {
        probe_recovery(fleet, fleet->schedule.now + RECOVERY);
    }
}

static nanos answers_at(const struct server *server)
{
    return clock_max(server->started_at, server->frozen_until);
}

static void take_step(void *argument)
{
    struct move *move = argument;
    const struct slot *slot = move->slot;
    if (put_off(move->fleet, clock_max(answers_at(slot->owner), answers_at(slot->importer)),
                take_step, move)) {
        return;
    }
    if (slot->accepted) {
        finish(move);
        return;
    }
    if (!move_key(move)) {
        accept_slot(move);
    }
    plan_step(move);
}

/* Mostly a lock's slot, or else one that holds a record. */
static struct slot *some_slot(struct fleet *fleet)
{
    struct slot_map *map = &fleet->deployment.map;
    unsigned slot = redis_key_slot(
        fleet->deployment.lock_keys[random_below(&fleet->schedule, fleet->name_count)]);
    if (random_percent(&fleet->schedule, 35)) {
        const struct keyspace *keyspace = &some_shard(fleet)->primary->keyspace;
        for (const struct hash *hash = keyspace->hashes; hash < keyspace->hashes + keyspace->count;
             hash++) {
            slot = hash->size > 0 && strstr(hash->key.data, "}record") ? hash->slot : slot;
        }
    }
    return &map->slots[slot_map_find(map, slot)];
}

static bool move_elsewhere(struct fleet *fleet, struct slot *slot)
{
    struct deployment *deployment = &fleet->deployment;
    struct shard *from = slot->owner->shard;
    uint64_t distance = 1 + random_below(&fleet->schedule, deployment->shard_count - 1);
    struct shard *to =
        &deployment
             ->shards[((uint64_t)(from - deployment->shards) + distance) % deployment->shard_count];
    if (from->busy || to->busy) {
        return false;
    }
    struct move *move = schedule_allocate(&fleet->schedule, sizeof *move);
    uint64_t lot = random_below(&fleet->schedule, 10);
    *move = (struct move){fleet, slot, .comes_back = lot < 3, .takes_all = lot == 3};
    begin(move, to->primary);
    return true;
}

bool move_slot(struct fleet *fleet)
{
    return fleet->deployment.topology == TOPOLOGY_CLUSTER &&
           move_elsewhere(fleet, some_slot(fleet));
}

bool move_slot_of(struct fleet *fleet, unsigned name)
{
    struct slot_map *map = &fleet->deployment.map;
    return move_elsewhere(
        fleet, &map->slots[slot_map_find(map, redis_key_slot(fleet->deployment.lock_keys[name]))]);
}
