/* The vote is a model: voters that a pod can reach always name the true primary. The connection
 * that follows it is like any other. */
#include "sidecar/process/must.h"
#include "sidecar/redis/reply.h"
#include "tests/simulation/network/node.h"

struct look {
    struct list place; /* among its node's, until it is answered */
    struct redis_node *node;
    struct host *host;
    struct link *link;
    redis_looked_fn *answered;
    void *argument;
    size_t count;
    struct text words[];
};

static bool answers(const struct host *host, const struct server *server)
{
    return server_is_up(server) && host->loop.schedule->now >= server->frozen_until &&
           !host_is_cut_from(host, server);
}

bool sentinels_answer(const struct host *host)
{
    return host->loop.schedule->now >= host->deployment->sentinels_down_until &&
           !host_is_cut_from(host, NULL);
}

static enum redis_look_outcome vote(const struct redis_node *node)
{
    const struct host *host = node->redis->host;
    struct deployment *deployment = host->deployment;
    const struct server *server = link_server(node->link);
    bool replaced = server->shard->primary != server;
    if (deployment->topology == TOPOLOGY_SENTINEL) {
        if (!sentinels_answer(host)) {
            return REDIS_LOOK_FAILED;
        }
        return replaced ? REDIS_LOOK_REPLACED : REDIS_LOOK_ARRIVED;
    }
    if (deployment->topology != TOPOLOGY_CLUSTER) {
        return REDIS_LOOK_ARRIVED;
    }
    unsigned voters = 0;
    unsigned votes = 0;
    for (unsigned i = 0; i < deployment->shard_count; i++) {
        const struct server *primary = deployment->shards[i].primary;
        bool is_voter = slot_map_first_of(&deployment->map, primary);
        voters += is_voter;
        votes += is_voter && answers(host, primary);
    }
    if (replaced) {
        return votes > 0 ? REDIS_LOOK_REPLACED : REDIS_LOOK_FAILED;
    }
    return 2 * votes > voters ? REDIS_LOOK_ARRIVED : REDIS_LOOK_FAILED;
}

static void finish(struct look *look, struct redis_look result)
{
    if (!list_empty(&look->place)) {
        list_remove(&look->place);
        link_close(&look->link);
        look->answered(look->argument, &result);
    }
}

static void broken(void *look, const char *why)
{
    finish(look, (struct redis_look){REDIS_LOOK_FAILED, .why_not = why});
}

static void arrived(void *look, const redisReply *reply)
{
    if (reply_error(reply)) {
        broken(look, reply->str);
    } else if (reply) {
        finish(look, (struct redis_look){REDIS_LOOK_ARRIVED, .reply = reply});
    }
}

static void count_votes(void *argument)
{
    struct look *look = argument;
    if (list_empty(&look->place) || !loop_enter(&look->host->loop, count_votes, look)) {
        return;
    }
    struct redis_node *node = look->node;
    enum redis_look_outcome outcome = vote(node);
    if (outcome != REDIS_LOOK_ARRIVED) {
        if (node->server && outcome == REDIS_LOOK_REPLACED) {
            routes_adopt(node->redis, node->server->shard->primary);
        }
        finish(look, (struct redis_look){outcome, .why_not = "no majority names it"});
        return;
    }
    look->link = link_new(look->host, node_resolve(node), node->redis->timeout,
                          (struct link_events){.broken = broken, .context = look});
    link_ask(look->link, look->count, look->words, arrived, look);
}

void redis_look(struct redis_node *node, size_t count, const struct text *words,
                redis_looked_fn *answered, void *argument)
{
    MUST(node->state == REDIS_NODE_READY);
    struct host *host = node->redis->host;
    struct schedule *schedule = host->loop.schedule;
    struct look *look = schedule_allocate(schedule, sizeof *look + count * sizeof *words);
    *look = (struct look){
        .node = node, .host = host, .answered = answered, .argument = argument, .count = count};
    for (size_t i = 0; i < count; i++) {
        look->words[i] = schedule_keep(schedule, words[i]);
    }
    list_append(&node->looks, &look->place);
    schedule_after(schedule, 2 * host->weather->latency, count_votes, look);
}

void looks_abandon(struct redis_node *node)
{
    while (!list_empty(&node->looks)) {
        broken(CONTAINER_OF(node->looks.next, struct look, place), "the connection was lost");
    }
}
