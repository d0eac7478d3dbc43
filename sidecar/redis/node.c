#include "sidecar/redis/node.h"

#include <unistd.h>

#include "sidecar/process/log.h"
#include "sidecar/process/must.h"
#include "sidecar/redis/cluster.h"
#include "sidecar/redis/dial.h"
#include "sidecar/redis/look.h"
#include "sidecar/redis/pubsub.h"
#include "sidecar/redis/reply.h"
#include "sidecar/redis/sentinel_query.h"
#include "sidecar/redis/timer.h"

/* A link that breaks sooner than this counts as a failed attempt, so that a server that accepts
 * connections and then drops or refuses them meets the same back-off as one that is down. */
#define PROBATION SECOND

/* The longest pause between attempts at a server that is away. Such attempts cost it nothing, and
 * every lock waits for the one that succeeds. */
#define RETRY_WHILE_AWAY (250 * MILLISECOND)

enum {
    /* For this many attempts a replica counts as a primary that is away: it may be promoted. */
    ATTEMPTS_AT_A_REPLICA = 120
};

static void report_change(struct redis_node *node)
{
    struct redis *redis = node->redis;
    if (redis->cluster && node->state != REDIS_NODE_READY && node != redis->home) {
        cluster_refresh(redis->cluster);
    }
    redis->events.changed(redis->events.context, node);
}

static void announce(struct redis_node *node)
{
    if (!node->announced) {
        log_info("connected to Redis at %s", node->address.text);
        node->announced = true;
    }
}

/* Sets the error, and logs it unless it is only the last one again. */
static void set_error(struct redis_node *node, const char *error)
{
    snprintf(node->error, sizeof node->error, "%s", error);
    text_repair_utf8(node->error, strlen(node->error));
    if (node->announced || strcmp(node->logged, node->error) != 0) {
        log_warning("%s", node->error);
        memcpy(node->logged, node->error, sizeof node->logged);
    }
    node->announced = false;
}

static void stop_scout(struct redis_node *node)
{
    dial_free(node->scout);
    node->scout = NULL;
}

/* The state must have left READY, so that the callbacks which this runs send nothing more. */
static void close_links(struct redis_node *node)
{
    ev_timer_stop(node->redis->loop, &node->timer);
    stop_scout(node);
    pubsub_detach(node);
    link_free(&node->link);
    link_free(&node->aside);
    looks_abandon(node);
}

/* Only a server that answers and turns us away is left alone for up to a second. */
static nanos count_failure(struct redis_node *node)
{
    bool promotable = node->found_replica && node->failures < ATTEMPTS_AT_A_REPLICA;
    unsigned earlier = node->failures++;
    if (node->link && link_was_answered(node->link) && !promotable) {
        return timer_backoff(node->refusals++, SECOND);
    }
    return timer_backoff(earlier, RETRY_WHILE_AWAY);
}

static void end_attempt(struct redis_node *node, enum redis_node_state state, const char *error)
{
    enum redis_node_state before = node->state;
    node->state = state;
    set_error(node, error);
    nanos pause = count_failure(node);
    close_links(node);
    if (node != node->redis->home || !node->redis->cluster) {
        timer_set(node->redis->loop, &node->timer, pause);
    }
    if (state != before) {
        report_change(node);
    }
}

void node_fail(struct redis_node *node, const char *error)
{
    end_attempt(node, REDIS_NODE_DOWN, error);
}

static void on_broken(void *context, const char *why)
{
    struct redis_node *node = context;
    if (node == node->redis->home && node->redis->cluster) {
        close_links(node); /* its only use was to find that out */
        return;
    }
    char error[REDIS_MESSAGE_SIZE];
    snprintf(error, sizeof error, "Redis at %s: %s", node->address.text, why);
    bool refused_again = node->found_replica && node->failures > 0;
    bool hopeful = node->state == REDIS_NODE_READY && !refused_again;
    end_attempt(node, hopeful ? REDIS_NODE_CONNECTING : REDIS_NODE_DOWN, error);
}

void node_drop(struct redis_node *node, const char *why)
{
    if (node->link) {
        link_fail(node->link, "%s", why);
    }
}

void node_drop_replica(struct redis_node *node)
{
    bool plain = redis_topology(node->redis) == REDIS_SINGLE;
    node->found_replica = true;
    node_drop(node, plain ? "it is a replica (READONLY); give --redis the primary's address, or a "
                            "redis+sentinel:// URL"
                          : "it is a replica now (READONLY); looking for the primary");
}

static void become_ready(struct redis_node *node)
{
    bool flapping = node->was_ready && node->failures > 1 && node->state == REDIS_NODE_CONNECTING;
    if (!flapping && !node->found_replica) {
        announce(node);
    }
    node->redis->reconnects += node->was_ready;
    node->was_ready = true;
    node->found_replica = false;
    node->state = REDIS_NODE_READY;
    timer_set(node->redis->loop, &node->timer, PROBATION);
    pubsub_reconsider(node->redis->pubsub);
    report_change(node);
}

/* Where the server would not say what it is, `mode` or `role` is empty. */
static void take_identity(struct redis_node *node, struct text mode, struct text role)
{
    struct redis *redis = node->redis;
    if (text_equal(mode, text_of("sentinel")) || text_equal(role, text_of("sentinel"))) {
        node_drop(node, "it is a Sentinel; write redis+sentinel://host:port/name");
    } else if (text_equal(mode, text_of("cluster")) && redis_topology(redis) == REDIS_SINGLE) {
        if (node->was_ready) {
            node_drop(node, "it has become part of a Cluster; restart the sidecar");
        } else {
            node_drop(node, "it is a Cluster's seed");
            redis->cluster = cluster_new(redis);
        }
    } else if (text_equal(role, text_of("replica")) || text_equal(role, text_of("slave"))) {
        node_drop_replica(node);
    } else if (redis->cluster && text_equal(mode, text_of("standalone"))) {
        node_drop(node, "it is no longer part of a Cluster; looking for the primary");
    } else {
        become_ready(node);
    }
}

static void on_role(void *argument, const redisReply *reply)
{
    if (reply) {
        take_identity(argument, text_of(""), reply_text(reply_at(reply, 0)));
    }
}

static void on_slots(void *argument, const redisReply *reply)
{
    struct redis_node *node = argument;
    if (reply && reply->type == REDIS_REPLY_ARRAY && !node->redis->cluster) {
        take_identity(node, text_of("cluster"), text_of(""));
    } else if (reply) {
        LINK_ASK(node->link, on_role, node, "ROLE");
    }
}

/* No ACL can deny HELLO, but proxies and rename-command can take it away. */
static void on_hello(void *argument, const redisReply *reply)
{
    struct redis_node *node = argument;
    if (reply_count(reply) > 0) {
        take_identity(node, reply_text(reply_field(reply, "mode")),
                      reply_text(reply_field(reply, "role")));
    } else if (reply) {
        LINK_ASK(node->link, on_slots, node, "CLUSTER", "SLOTS");
    }
}

static void connect_to(struct redis_node *node, const struct endpoint *endpoint)
{
    MUST(!node->link);
    stop_scout(node);
    node->endpoint = *endpoint;
    node->address = endpoint_format(endpoint);
    node->link = link_open(&node->redis->server_profile, endpoint,
                           (struct link_events){.broken = on_broken, .context = node});
    LINK_ASK(node->link, on_hello, node, "HELLO", "2");
    timer_set(node->redis->loop, &node->timer, RETRY_WHILE_AWAY);
}

static void on_scouted(void *argument, const struct dial_result *result)
{
    struct redis_node *node = argument;
    stop_scout(node);
    if (result->fd < 0) {
        return;
    }
    close(result->fd);
    if (link_is_dialing(node->link)) {
        link_free(&node->link);
        connect_to(node, &node->endpoint);
    }
}

/* The kernel repeats a connection request that is not answered only after a second or more, and
 * never asks whether the name has moved. The attempt itself is left to run, as it may be just slow.
 */
static void send_scout(struct redis_node *node)
{
    stop_scout(node);
    node->scout = dial_start(node->redis->loop, &node->endpoint, NULL,
                             node->redis->server_profile.timeout, on_scouted, node);
    timer_set(node->redis->loop, &node->timer, RETRY_WHILE_AWAY);
}

/* An attempt at a primary that hangs lasts a whole timeout, so the Sentinels are asked again while
 * it runs. */
void node_found(struct redis_node *node, const struct endpoint *endpoint, long long epoch)
{
    if (node->state == REDIS_NODE_READY) {
        return;
    }
    if (!endpoint_equal(endpoint, &node->endpoint)) {
        link_free(&node->link);
        node->refusals = 0;
    }
    if (!node->link) {
        connect_to(node, endpoint);
    }
    node->named_in_epoch = epoch;
    timer_set(node->redis->loop, &node->timer, RETRY_WHILE_AWAY);
}

void node_not_found(struct redis_node *node, const char *error)
{
    if (!node->link) {
        node_fail(node, error);
    }
}

void node_start(struct redis_node *node)
{
    if (node->redis->sentinels) {
        sentinel_query_find(node);
    } else if (!node->link) {
        connect_to(node, &node->endpoint);
    }
}

static void on_timer(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    struct redis_node *node = timer->data;
    if (node->state == REDIS_NODE_READY) {
        node->failures = node->refusals = 0;
        announce(node);
        return;
    }
    if (node->link && link_is_dialing(node->link)) {
        send_scout(node);
    }
    node_start(node);
}

struct redis_node *node_new(struct redis *redis, const struct endpoint *endpoint)
{
    struct redis_node *node = must_allocate(calloc(1, sizeof *node));
    node->redis = redis;
    node->endpoint = *endpoint;
    node->address = endpoint_format(endpoint);
    node->state = REDIS_NODE_CONNECTING;
    snprintf(node->error, sizeof node->error, "Redis at %s has not answered yet",
             node->address.text);
    list_init(&node->looks);
    timer_init(&node->timer, on_timer, node);
    return node;
}

void node_stop(struct redis_node *node)
{
    bool was_down = node->state == REDIS_NODE_DOWN;
    node->state = REDIS_NODE_DOWN;
    snprintf(node->error, sizeof node->error, "Redis at %s is no longer in use",
             node->address.text);
    close_links(node);
    if (!was_down) {
        node->redis->events.changed(node->redis->events.context, node);
    }
}

void node_free(struct redis_node *node)
{
    node->redis->events.removed(node->redis->events.context, node);
    free(node);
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
    return node->address.text;
}

int redis_node_first_slot(const struct redis_node *node)
{
    return node->first_slot;
}

void **redis_node_data(struct redis_node *node)
{
    return &node->data;
}

void redis_send(struct redis_node *node, size_t count, const struct text *words,
                redis_reply_fn *answered, void *argument)
{
    MUST(node->state == REDIS_NODE_READY);
    link_send(node->link, count, words, answered, argument);
}

void redis_reconnect(struct redis_node *node, const char *why)
{
    if (node->link) {
        link_flush(node->link);
    }
    node_drop(node, why);
}

static void on_aside_broken(void *context, const char *why)
{
    struct redis_node *node = context;
    log_debug("second connection to Redis at %s: %s", node->address.text, why);
    link_free(&node->aside);
}

void redis_send_aside(struct redis_node *node, size_t count, const struct text *words,
                      redis_reply_fn *answered, void *argument)
{
    MUST(node->state == REDIS_NODE_READY);
    if (!node->aside) {
        node->aside = link_open_beside(
            node->link, (struct link_events){.broken = on_aside_broken, .context = node});
    }
    link_send(node->aside, count, words, answered, argument);
}
