#include "tests/simulation/faults/strikes.h"
#include "tests/simulation/probe.h"

struct shard *some_shard(struct fleet *fleet)
{
    struct deployment *deployment = &fleet->deployment;
    return &deployment->shards[random_below(&fleet->schedule, deployment->shard_count)];
}

/* Mostly a primary, and sometimes one that was or will be. */
static struct server *some_server(struct fleet *fleet)
{
    struct deployment *deployment = &fleet->deployment;
    if (fleet->run == RUN_STORM && random_percent(&fleet->schedule, 10)) {
        return deployment->servers[random_below(&fleet->schedule, deployment->server_count)];
    }
    return some_shard(fleet)->primary;
}

void save_snapshots(void *fleet)
{
    struct deployment *deployment = &((struct fleet *)fleet)->deployment;
    TRACE(deployment->schedule, "Redis saves a snapshot");
    for (unsigned i = 0; i < deployment->shard_count; i++) {
        struct server *server = deployment->shards[i].primary;
        keyspace_copy(&server->snapshot, &server->keyspace);
    }
}

void drop_foreign_keys(struct server *server)
{
    bool cluster = server->deployment->topology == TOPOLOGY_CLUSTER;
    for (size_t i = 0; cluster && i < server->keyspace.count; i++) {
        struct hash *hash = &server->keyspace.hashes[i];
        const struct slot *slot = &server->map->slots[slot_map_find(server->map, hash->slot)];
        if (hash->size > 0 && slot->owner->shard != server->shard && slot->importer != server) {
            hash->size = 0;
        }
    }
}

bool restart_server(struct fleet *fleet)
{
    static const char *const ways[] = {"empty", "from its snapshot", "whole"};
    struct schedule *schedule = &fleet->schedule;
    struct server *server = some_server(fleet);
    uint64_t way = random_below(schedule, 3);
    server->started_at = clock_max(server->started_at, some_end_of_outage(fleet));
    TRACE(schedule, "FAULT: redis %u restarts %s, at %.6f", server->number, ways[way],
          trace_time(server->started_at));
    server_drop_clients(server, fleet->run == RUN_STORM && random_percent(schedule, 20));
    server_draw_identity(server);
    server->scripts = 0;
    server->evicted_keys = 0;
    if (way == 0) {
        server->keyspace.count = 0;
    } else if (way == 1) {
        keyspace_copy(&server->keyspace, &server->snapshot);
        drop_foreign_keys(server);
    }
    if (way < 2) {
        deployment_forget(&fleet->deployment);
    }
    probe_recovery(fleet, server->started_at + RECOVERY);
    return true;
}

bool freeze_server(struct fleet *fleet)
{
    struct server *server = some_server(fleet);
    server->frozen_until = clock_max(server->frozen_until, some_end_in_storm(fleet));
    TRACE(&fleet->schedule, "FAULT: redis %u is frozen until %.6f", server->number,
          trace_time(server->frozen_until));
    return true;
}

bool flush_server(struct fleet *fleet)
{
    struct deployment *deployment = &fleet->deployment;
    struct server *chosen = some_server(fleet);
    bool everywhere = random_percent(&fleet->schedule, 30);
    for (unsigned i = 0; i < deployment->server_count; i++) {
        struct server *server = deployment->servers[i];
        if (server == chosen || (everywhere && server == server->shard->primary)) {
            TRACE(&fleet->schedule, "FAULT: redis %u is flushed", server->number);
            server->keyspace.count = 0;
        }
    }
    deployment_forget(deployment);
    probe_recovery(fleet, fleet->schedule.now + RECOVERY);
    return true;
}

bool flush_scripts(struct fleet *fleet)
{
    struct server *server = some_server(fleet);
    TRACE(&fleet->schedule, "FAULT: redis %u forgets its scripts", server->number);
    server->scripts = 0;
    return true;
}

/* Mostly a key with an expiry, as under volatile-lru. The memory limit is soon lifted again. */
bool evict_key(struct fleet *fleet)
{
    struct schedule *schedule = &fleet->schedule;
    struct server *server = some_server(fleet);
    struct keyspace *keyspace = &server->keyspace;
    bool any_key = random_percent(schedule, 20);
    keyspace_expire(keyspace, server_now_us(server) / 1000);
    size_t first = random_below(schedule, KEYS_MAX);
    for (size_t i = 0; i < keyspace->count && server_is_up(server); i++) {
        struct hash *hash = &keyspace->hashes[(first + i) % keyspace->count];
        if (hash->size > 0 && (any_key || hash->expires_ms != NEVER)) {
            TRACE(schedule, "FAULT: redis %u evicts %s", server->number, hash->key.data);
            hash->size = 0;
            server->evicted_keys++;
            server->evicts_until = some_end_of_outage(fleet);
            deployment_forget(&fleet->deployment);
            return true;
        }
    }
    return false;
}

void set_clock(struct fleet *fleet, struct server *server, nanos step)
{
    if (step > 0 && step <= fleet->ttl / 6) {
        fleet->may_be_displaced_until = fleet->schedule.now + fleet->ttl;
    }
    TRACE(server->deployment->schedule, "FAULT: the clock of redis %u steps by %+.6f",
          server->number, clock_seconds(step));
    keyspace_expire(&server->keyspace, server_now_us(server) / 1000);
    server->clock_offset_us += step / MICROSECOND;
    deployment_forget(server->deployment);
}

static nanos some_step(struct fleet *fleet)
{
    struct schedule *schedule = &fleet->schedule;
    return random_percent(schedule, 50)
               ? random_duration(schedule, fleet->ttl / 4, 3600 * SECOND)
               : random_duration(schedule, fleet->ttl / 500, 2 * fleet->ttl);
}

/* A small step can hide between two check-ins, so no settling shields the leases from it. It brings
 * the end of each key and of the wait nearer, and the leases' own margins must allow for that. They
 * do so for one step that is small beside their own TTL. */
bool step_clock_forward(struct fleet *fleet)
{
    struct deployment *deployment = &fleet->deployment;
    nanos step = some_step(fleet);
    nanos settles_from = deployment->settles_from;
    nanos shortest_ttl = fleet_has(fleet, FAULT_TTLS) ? fleet->ttl / 3 : fleet->ttl;
    set_clock(fleet, some_server(fleet), step);
    if (!deployment->has_stepped_ahead &&
        step <= clock_min(SECOND, shortest_ttl / 18) + shortest_ttl / 100) {
        deployment->settles_from = settles_from - step;
    }
    deployment->has_stepped_ahead = true;
    return true;
}

bool step_clock_back(struct fleet *fleet)
{
    nanos step = some_step(fleet);
    set_clock(fleet, some_server(fleet), -step);
    return true;
}
