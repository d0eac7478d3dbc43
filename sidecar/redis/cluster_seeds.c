#include "sidecar/redis/cluster_seeds.h"

#include "sidecar/process/must.h"
#include "sidecar/redis/reply.h"
#include "sidecar/redis/timer.h"

/* How long the first map waits for slower seeds, which might show that it is the wrong one. */
#define VETTING (250 * MILLISECOND)

enum {
    SHARDED_PUBSUB_SINCE = 7
};

struct seed {
    struct cluster_seeds *seeds;
    const struct endpoint *endpoint;
    struct link *link;
    bool vetted; /* it was asked before the Cluster was in use, so disagreeing is fatal */
    bool standalone, sharded_pubsub;
    char error[REDIS_MESSAGE_SIZE]; /* of its last attempt, or "" */
};

struct cluster_seeds {
    struct redis *redis;
    struct cluster_seed_events events;
    struct cluster_map *first; /* what later seeds are compared with */
    struct cluster_map *held;  /* the same, until it is passed on */
    const struct seed *first_seed;
    ev_timer vetting;
    bool in_use, refused;
    size_t count;
    struct seed all[];
};

static void refuse(struct seed *seed, const char *fault)
{
    struct cluster_seeds *seeds = seed->seeds;
    if (seeds->refused) {
        return;
    }
    seeds->refused = true;
    char message[REDIS_MESSAGE_SIZE];
    snprintf(message, sizeof message,
             "the servers given to --redis are not one Cluster: %s %s; name one deployment, or add "
             "--redlock for independent servers that vote",
             endpoint_format(seed->endpoint).text, fault);
    seeds->events.failed(seeds->events.context, message);
    seeds->redis->events.refused(seeds->redis->events.context, message);
}

static void pass_on_first(struct cluster_seeds *seeds)
{
    ev_timer_stop(seeds->redis->loop, &seeds->vetting);
    if (seeds->held && !seeds->refused) {
        struct cluster_map *map = seeds->held;
        seeds->held = NULL;
        seeds->in_use = true;
        seeds->events.found(seeds->events.context, map, seeds->first_seed->sharded_pubsub);
    }
}

static void on_vetting_over(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    pass_on_first(timer->data);
}

static void take_map(struct seed *seed, struct cluster_map *map, const redisReply *reply)
{
    struct cluster_seeds *seeds = seed->seeds;
    if (!seed->vetted) {
        seeds->events.found(seeds->events.context, map, seed->sharded_pubsub);
    } else if (!seeds->first) {
        seeds->first = map;
        seeds->held = cluster_map_parse(reply, seed->endpoint);
        seeds->first_seed = seed;
        timer_set(seeds->redis->loop, &seeds->vetting, VETTING);
    } else {
        if (!cluster_map_related(map, seeds->first)) {
            refuse(seed, "belongs to another one");
        }
        cluster_map_free(map);
    }
}

static void on_slots(void *argument, const redisReply *reply)
{
    struct seed *seed = argument;
    if (!reply) {
        return;
    }
    const char *error = reply_error(reply);
    struct cluster_map *map = cluster_map_parse(reply, seed->endpoint);
    if (map) {
        take_map(seed, map, reply);
        link_fail(seed->link, "%s", "");
    } else if (seed->standalone || (error && strstr(error, "cluster support disabled"))) {
        if (seed->vetted && seed->seeds->count > 1) {
            refuse(seed, "is not in cluster mode");
        }
        link_fail(seed->link, "it is no longer in cluster mode; restart the sidecar");
    } else if (error) {
        link_fail(seed->link, "it refused CLUSTER SLOTS (%s); a Cluster needs that command", error);
    } else {
        link_fail(seed->link, "its Cluster has no slots assigned; finish creating it");
    }
}

static void on_hello(void *argument, const redisReply *reply)
{
    struct seed *seed = argument;
    struct text version = reply_text(reply_field(reply, "version"));
    seed->sharded_pubsub = reply_digits(reply_split(&version, '.')) >= SHARDED_PUBSUB_SINCE;
    seed->standalone = reply_count(reply) > 0 && !reply_is(reply_field(reply, "mode"), "cluster");
}

/* Each attempt ends here; after a success, with an empty reason. */
static void on_ended(void *context, const char *why)
{
    struct seed *seed = context;
    struct cluster_seeds *seeds = seed->seeds;
    seed->error[0] = '\0';
    if (*why) {
        snprintf(seed->error, sizeof seed->error, "Redis at %s: %s",
                 endpoint_format(seed->endpoint).text, why);
    }
    link_free(&seed->link);
    bool all_ended = true;
    bool all_failed = true;
    for (size_t i = 0; i < seeds->count; i++) {
        all_ended &= !seeds->all[i].link;
        all_failed &= seeds->all[i].error[0] != '\0';
    }
    if (all_failed && !seeds->refused) {
        seeds->events.failed(seeds->events.context, seeds->all[0].error);
    } else if (all_ended) {
        pass_on_first(seeds);
    }
}

void cluster_seeds_ask(struct cluster_seeds *seeds)
{
    for (size_t i = 0; i < seeds->count && !seeds->refused; i++) {
        struct seed *seed = &seeds->all[i];
        if (!seed->link) {
            seed->vetted = !seeds->in_use;
            seed->link = link_open(&seeds->redis->server_profile, seed->endpoint,
                                   (struct link_events){.broken = on_ended, .context = seed});
            LINK_ASK(seed->link, on_hello, seed, "HELLO", "2");
            LINK_ASK(seed->link, on_slots, seed, "CLUSTER", "SLOTS");
        }
    }
}

struct cluster_seeds *cluster_seeds_new(struct redis *redis, struct cluster_seed_events events)
{
    size_t count = redis->url.host_count;
    struct cluster_seeds *seeds =
        must_allocate(calloc(1, sizeof *seeds + count * sizeof(struct seed)));
    seeds->redis = redis;
    seeds->events = events;
    seeds->count = count;
    timer_init(&seeds->vetting, on_vetting_over, seeds);
    for (size_t i = 0; i < count; i++) {
        seeds->all[i].seeds = seeds;
        seeds->all[i].endpoint = &redis->url.hosts[i];
    }
    return seeds;
}

void cluster_seeds_free(struct cluster_seeds *seeds)
{
    for (size_t i = 0; i < seeds->count; i++) {
        link_free(&seeds->all[i].link);
    }
    ev_timer_stop(seeds->redis->loop, &seeds->vetting);
    cluster_map_free(seeds->first);
    cluster_map_free(seeds->held);
    free(seeds);
}
