/* A failover has up to four moments: replication stops, the replica is promoted, the name or the
 * vote follows, and the old primary becomes a replica. */
#include "tests/simulation/faults/strikes.h"
#include "tests/simulation/probe.h"

/* What becomes of the old primary at the promotion. */
enum fate {
    FATE_DIES,
    FATE_STEPS_DOWN,
    FATE_STAYS,
    FATE_STAYS_WITH_REPLICA,
};

struct failover {
    struct fleet *fleet;
    struct server *old, *successor;
    enum fate fate;
    struct keyspace replicated;
    char replid[SERVER_ID_SIZE];
    struct slot_map old_map;
};

static void demote(void *argument)
{
    const struct failover *failover = argument;
    struct server *old = failover->old;
    struct fleet *fleet = failover->fleet;
    TRACE(&fleet->schedule, "redis %u becomes a replica", old->number);
    old->is_replica = true;
    old->replicas = 0;
    old->map = &fleet->deployment.map;
    old->shard->retired = old;
    if (random_percent(&fleet->schedule, 50)) {
        server_drop_clients(old, false);
    }
    server_end_subscriptions(old);
}

/* It goes on as it was, perhaps with a pod that can reach nothing else. Only behind a name may that
 * last for ever. */
static void leave_behind(struct failover *failover)
{
    struct fleet *fleet = failover->fleet;
    struct schedule *schedule = &fleet->schedule;
    enum topology topology = fleet->deployment.topology;
    bool has_voters = topology == TOPOLOGY_SENTINEL || topology == TOPOLOGY_CLUSTER;
    failover->old->map = &failover->old_map;
    if (has_voters || random_percent(schedule, 30)) {
        schedule_at(schedule, some_end_in_storm(fleet), demote, failover);
    }
    struct pod *pod = fleet->run == RUN_STORM ? some_pod(fleet) : NULL;
    if (pod && random_percent(schedule, 40)) {
        cut_off(pod,
                (struct cut){.until = some_end_in_storm(fleet), .spared = cut_bit(failover->old)});
    }
}

static void move_name(void *argument)
{
    struct failover *failover = argument;
    struct fleet *fleet = failover->fleet;
    struct deployment *deployment = &fleet->deployment;
    struct shard *shard = failover->old->shard;
    TRACE(&fleet->schedule, "FAULT: redis %u takes the place of redis %u",
          failover->successor->number, failover->old->number);
    failover->old_map = deployment->map;
    for (struct slot *slot; (slot = slot_map_first_of(&deployment->map, failover->old));) {
        slot->owner = failover->successor;
    }
    failover->successor->config_epoch = ++deployment->config_epoch;
    shard->primary = failover->successor;
    shard->busy = false;
    deployment_forget(deployment);
    bool stays = failover->fate >= FATE_STAYS;
    if (stays) {
        leave_behind(failover);
    } else {
        server_end_subscriptions(failover->old);
    }
    probe_recovery(fleet, fleet->schedule.now + (stays ? 2 * RECOVERY : RECOVERY));
}

static struct server *choose_successor(struct failover *failover)
{
    struct deployment *deployment = &failover->fleet->deployment;
    struct shard *shard = failover->old->shard;
    struct server *retired = shard->retired;
    if (!retired || !server_is_up(retired) || random_percent(deployment->schedule, 30)) {
        return deployment_add_server(deployment, shard);
    }
    shard->retired = NULL;
    /* If it does not show who it is, nobody could see its data change under an open connection. */
    if (!deployment->shows_identity) {
        server_drop_clients(retired, false);
    }
    return retired;
}

static void promote(void *argument)
{
    struct failover *failover = argument;
    struct fleet *fleet = failover->fleet;
    struct schedule *schedule = &fleet->schedule;
    struct server *old = failover->old;
    struct server *successor = failover->successor = choose_successor(failover);
    TRACE(schedule, "FAULT: redis %u is promoted", successor->number);
    successor->is_replica = false;
    successor->replicas = random_percent(schedule, 50);
    server_draw_replid(successor, failover->replid);
    keyspace_copy(&successor->keyspace, &failover->replicated);
    drop_foreign_keys(successor);
    old->replicas = failover->fate == FATE_STAYS_WITH_REPLICA;

    /* A Cluster's replica takes the slots by the same vote that promotes it. */
    bool at_once = fleet->deployment.topology == TOPOLOGY_CLUSTER && failover->fate != FATE_DIES;
    nanos moves_at = at_once ? schedule->now : some_end_of_outage(fleet);
    if (failover->fate == FATE_DIES) {
        TRACE(schedule, "FAULT: redis %u dies", old->number);
        server_drop_clients(old, fleet->run == RUN_STORM && random_percent(schedule, 30));
        server_draw_identity(old);
        old->started_at = clock_max(moves_at, some_end_in_storm(fleet));
    }
    if (failover->fate < FATE_STAYS) {
        demote(failover);
    }
    schedule_at(schedule, moves_at, move_name, failover);
}

static struct failover *begin(struct fleet *fleet, enum fate fate)
{
    struct shard *shard = some_shard(fleet);
    struct deployment *deployment = &fleet->deployment;
    bool is_empty = deployment->topology == TOPOLOGY_CLUSTER &&
                    !slot_map_first_of(&deployment->map, shard->primary);
    if (shard->busy || is_empty || deployment->server_count + SHARDS_MAX > SERVERS_MAX) {
        return NULL;
    }
    shard->busy = true;
    fleet->undisturbed_until = NEVER;
    struct failover *failover = schedule_allocate(&fleet->schedule, sizeof *failover);
    failover->fleet = fleet;
    failover->old = shard->primary;
    failover->fate = fate;
    return failover;
}

static bool promote_replica(struct fleet *fleet, enum fate fate)
{
    struct schedule *schedule = &fleet->schedule;
    struct failover *failover = begin(fleet, fate);
    if (!failover) {
        return false;
    }
    struct server *old = failover->old;
    bool far_behind = random_percent(schedule, 20);
    TRACE(schedule, "FAULT: the replica of redis %u %s", old->number,
          far_behind ? "has only the last snapshot" : "hears no more");
    keyspace_copy(&failover->replicated, far_behind ? &old->snapshot : &old->keyspace);
    memcpy(failover->replid, old->replid, sizeof old->replid);
    old->replicas = fate == FATE_STAYS_WITH_REPLICA;
    schedule_at(schedule, random_percent(schedule, 30) ? schedule->now : some_end_of_outage(fleet),
                promote, failover);
    return true;
}

bool fail_over(struct fleet *fleet)
{
    return promote_replica(fleet,
                           random_percent(&fleet->schedule, 50) ? FATE_DIES : FATE_STEPS_DOWN);
}

bool leave_old_primary(struct fleet *fleet)
{
    return promote_replica(fleet, FATE_STAYS);
}

bool replace_replica(struct fleet *fleet)
{
    return promote_replica(fleet, FATE_STAYS_WITH_REPLICA);
}

bool repoint_name(struct fleet *fleet)
{
    struct deployment *deployment = &fleet->deployment;
    bool has_name =
        deployment->topology == TOPOLOGY_SINGLE || deployment->topology == TOPOLOGY_REDLOCK;
    struct failover *failover = has_name ? begin(fleet, FATE_STAYS) : NULL;
    if (failover) {
        failover->successor = deployment_add_server(deployment, failover->old->shard);
        move_name(failover);
    }
    return failover;
}

bool stop_sentinels(struct fleet *fleet)
{
    struct deployment *deployment = &fleet->deployment;
    if (deployment->topology != TOPOLOGY_SENTINEL) {
        return false;
    }
    deployment->sentinels_down_until = some_end_in_storm(fleet);
    TRACE(&fleet->schedule, "FAULT: the Sentinels are down until %.6f",
          trace_time(deployment->sentinels_down_until));
    return true;
}
