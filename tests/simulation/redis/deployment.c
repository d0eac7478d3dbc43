#include "tests/simulation/redis/deployment.h"

#include "sidecar/process/must.h"
#include "tests/simulation/redis/server.h"

/* The promises allow for a clock that gains or loses a hundredth. */
#define GAIN_MAX 9

const char *const topology_names[TOPOLOGIES] = {"single", "sentinel", "cluster", "redlock"};

/* lua/record/slots.lua keeps a primary's record in the first slot of this order that it serves. */
static uint16_t record_slot(unsigned turn)
{
    return (uint16_t)(turn * 10127 % REDIS_SLOTS);
}

/* On a Cluster, all but the first share their slot with a record. */
struct text lock_name(unsigned name)
{
    static char names[NAMES][16] = {"a"};
    if (names[name][0] == '\0') {
        snprintf(names[name], sizeof names[name], "%c{%s}", 'a' + name,
                 redis_slot_tag(record_slot(name)));
    }
    return text_of(names[name]);
}

unsigned lock_number(struct text name)
{
    unsigned number = (unsigned)(name.data[0] - 'a');
    return number < NAMES ? number : NAMES;
}

nanos deployment_shortest(nanos duration)
{
    return duration - duration / 1000 * GAIN_MAX - MILLISECOND;
}

void deployment_forget(struct deployment *deployment)
{
    deployment->forgot_at = deployment->settles_from = deployment->schedule->now;
    deployment->changed_names = ~0U;
}

struct server *deployment_add_server(struct deployment *deployment, struct shard *shard)
{
    struct schedule *schedule = deployment->schedule;
    MUST(deployment->server_count < SERVERS_MAX);
    struct server *server = schedule_allocate(schedule, sizeof *server);
    server->deployment = deployment;
    server->shard = shard;
    server->number = deployment->server_count++;
    deployment->servers[server->number] = server;
    snprintf(server->address, sizeof server->address, "redis-%u:6379", server->number);
    server->keyspace.schedule = server->snapshot.schedule = schedule;
    server->map = &deployment->map;
    server->clock_gain = ((int64_t)random_below(schedule, 3) - 1) * GAIN_MAX;
    int64_t ahead_us = (int64_t)random_below(schedule, (uint64_t)deployment->skew + 1) / 1000;
    int64_t gained_us = (schedule->now - SCHEDULE_START) / MILLISECOND * server->clock_gain;
    server->clock_offset_us = ahead_us - gained_us + deployment->common_step / MICROSECOND;
    list_init(&server->clients);
    server_draw_identity(server);
    return server;
}

static int compare_slots(const void *a, const void *b)
{
    return (int)((const struct slot *)a)->number - (int)((const struct slot *)b)->number;
}

static void share_out_slots(struct deployment *deployment)
{
    struct slot *slots = deployment->map.slots;
    for (unsigned i = 0; i < SLOTS_SERVED; i++) {
        slots[i].number = i == 0 ? redis_key_slot(lock_name(0)) : record_slot(i);
    }
    qsort(slots, SLOTS_SERVED, sizeof *slots, compare_slots);
    for (unsigned i = 0; i < SLOTS_SERVED; i++) {
        slots[i].owner = deployment->shards[i * deployment->shard_count / SLOTS_SERVED].primary;
    }
    for (unsigned i = 0; i < deployment->shard_count; i++) {
        deployment->shards[i].primary->config_epoch = ++deployment->config_epoch;
    }
}

void deployment_start(struct deployment *deployment)
{
    struct schedule *schedule = deployment->schedule;
    bool cluster = deployment->topology == TOPOLOGY_CLUSTER;
    deployment->shard_count = 1;
    if (deployment->topology == TOPOLOGY_REDLOCK) {
        deployment->shard_count = random_percent(schedule, 70) ? 3 : 5;
    } else if (cluster) {
        deployment->shard_count = random_percent(schedule, 75) ? 2 : 3;
        deployment->sharded_pubsub = random_percent(schedule, 70);
    }
    deployment->prefix = cluster && random_percent(schedule, 20) ? "{a}:" : "";
    for (unsigned name = 0; name < NAMES; name++) {
        char key[32];
        snprintf(key, sizeof key, "%s%s", deployment->prefix, lock_name(name).data);
        deployment->lock_keys[name] = schedule_keep(schedule, text_of(key));
    }
    for (unsigned i = 0; i < deployment->shard_count; i++) {
        struct shard *shard = &deployment->shards[i];
        shard->deployment = deployment;
        shard->primary = deployment_add_server(deployment, shard);
        shard->primary->replicas = deployment->replicated;
    }
    if (cluster) {
        share_out_slots(deployment);
    }
    deployment->changed_names = ~0U;
}
