#include "tests/simulation/network/node.h"

#include "sidecar/process/log.h"
#include "sidecar/process/must.h"
#include "sidecar/redis/reply.h"
#include "sidecar/redis/timer.h"

/* A link that breaks sooner than this counts as a failed attempt. */
#define PROBATION SECOND
#define RETRY_WHILE_AWAY (250 * MILLISECOND)

static struct ev_loop *loop_of(const struct redis_node *node)
{
    return &node->redis->host->loop;
}

struct server *node_resolve(const struct redis_node *node)
{
    return node->server ? node->server : node->redis->shard->primary;
}

static void leave_state(struct redis_node *node, enum redis_node_state state, const char *why)
{
    struct redis *redis = node->redis;
    enum redis_node_state before = node->state;
    node->state = state;
    snprintf(node->error, sizeof node->error, "Redis at %s: %s", redis_node_address(node), why);
    ev_timer_stop(loop_of(node), &node->timer);
    subscriptions_detach(node);
    link_close(&node->link);
    looks_abandon(node);
    if (state != before) {
        redis->events.changed(redis->events.context, node);
    }
}

static void broken(void *context, const char *why)
{
    struct redis_node *node = context;
    bool hopeful = node->state == REDIS_NODE_READY && !(node->found_replica && node->failures > 0);
    log_warning("Redis at %s: %s", redis_node_address(node), why);
    leave_state(node, hopeful ? REDIS_NODE_CONNECTING : REDIS_NODE_DOWN, why);
    timer_set(loop_of(node), &node->timer, timer_backoff(node->failures++, RETRY_WHILE_AWAY));
    if (node->server) {
        routes_refresh(node->redis);
    }
}

static void drop_replica(struct redis_node *node)
{
    node->found_replica = true;
    if (node->link) {
        link_give_up(node->link, "it is a replica");
    }
}

static void greeted(void *argument, const redisReply *reply)
{
    struct redis_node *node = argument;
    struct redis *redis = node->redis;
    if (reply && !reply_is(reply, "master")) {
        drop_replica(node);
    } else if (reply) {
        log_info("connected to redis %u", link_server(node->link)->number);
        redis->reconnects += node->was_ready;
        node->was_ready = true;
        node->found_replica = false;
        node->state = REDIS_NODE_READY;
        timer_set(loop_of(node), &node->timer, PROBATION);
        subscriptions_review(redis);
        redis->events.changed(redis->events.context, node);
    }
}

void node_start(struct redis_node *node)
{
    struct redis *redis = node->redis;
    node->link = link_new(redis->host, node_resolve(node), redis->timeout,
                          (struct link_events){.broken = broken, .context = node});
    if (redis_topology(redis) == REDIS_SENTINEL && !sentinels_answer(redis->host)) {
        link_give_up(node->link, "the Sentinels do not answer");
    } else {
        link_ask(node->link, 1, &(struct text){"ROLE", 4}, greeted, node);
    }
}

static void timer_fired(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    struct redis_node *node = timer->data;
    if (node->state == REDIS_NODE_READY) {
        node->failures = 0;
    } else {
        node_start(node);
    }
}

struct redis_node *node_new(struct redis *redis, struct server *server)
{
    struct redis_node *node = must_allocate(malloc(sizeof *node));
    *node = (struct redis_node){.redis = redis,
                                .server = server,
                                .state = REDIS_NODE_CONNECTING,
                                .error = "Redis has not answered yet"};
    list_init(&node->looks);
    timer_init(&node->timer, timer_fired, node);
    return node;
}

void node_end(struct redis_node *node)
{
    leave_state(node, REDIS_NODE_DOWN, "it is no longer in use");
    node->redis->events.removed(node->redis->events.context, node);
    free(node);
}

struct redis_node *redis_note_error(struct redis_node *node, const char *error)
{
    if (text_starts_with(text_of(error), text_of("MOVED ")) ||
        text_starts_with(text_of(error), text_of("ASK "))) {
        return routes_redirect(node->redis, error);
    }
    if (strstr(error, "READONLY")) {
        drop_replica(node);
    } else if (text_starts_with(text_of(error), text_of("CLUSTERDOWN"))) {
        routes_refresh(node->redis);
    }
    return NULL;
}

void redis_reconnect(struct redis_node *node, const char *why)
{
    MUST(node->state == REDIS_NODE_READY);
    link_give_up(node->link, why);
}

void redis_send(struct redis_node *node, size_t count, const struct text *words,
                redis_reply_fn *answered, void *argument)
{
    MUST(node->state == REDIS_NODE_READY);
    link_ask(node->link, count, words, answered, argument);
}

enum redis_node_state redis_node_state(const struct redis_node *node)
{
    return node->state;
}

const char *redis_node_error(const struct redis_node *node)
{
    return node->error;
}

const char *redis_node_address(const struct redis_node *node)
{
    return node->server ? node->server->address : redis_describe(node->redis);
}

void **redis_node_data(struct redis_node *node)
{
    return &node->data;
}
