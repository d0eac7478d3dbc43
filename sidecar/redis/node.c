#include "sidecar/redis/node.h"

#include <unistd.h>

#include "sidecar/process/log.h"
#include "sidecar/process/must.h"
#include "sidecar/redis/dial.h"
#include "sidecar/redis/look.h"
#include "sidecar/redis/reply.h"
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
    ev_timer_stop(node->profile->loop, &node->timer);
    stop_scout(node);
    node->events->closing(node);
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
    if (!node->is_placeholder) {
        timer_set(node->profile->loop, &node->timer, pause);
    }
    if (state != before) {
        node->events->failed(node);
    }
}

void node_fail(struct redis_node *node, const char *error)
{
    end_attempt(node, REDIS_NODE_DOWN, error);
}

static void on_broken(void *context, const char *why)
{
    struct redis_node *node = context;
    if (node->is_placeholder) {
        close_links(node); /* its only use was to find a Cluster */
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

void node_drop_replica(struct redis_node *node, const char *why)
{
    node->found_replica = true;
    node_drop(node, why);
}

void node_accept(struct redis_node *node)
{
    bool flapping = node->was_ready && node->failures > 1 && node->state == REDIS_NODE_CONNECTING;
    if (!flapping && !node->found_replica) {
        announce(node);
    }
    bool is_again = node->was_ready;
    node->was_ready = true;
    node->found_replica = false;
    node->state = REDIS_NODE_READY;
    timer_set(node->profile->loop, &node->timer, PROBATION);
    node->events->accepted(node, is_again);
}

static void on_role(void *argument, const redisReply *reply)
{
    struct redis_node *node = argument;
    if (reply) {
        node->events->identified(node, text_of(""), reply_text(reply_at(reply, 0)));
    }
}

static void on_slots(void *argument, const redisReply *reply)
{
    struct redis_node *node = argument;
    if (reply && reply->type == REDIS_REPLY_ARRAY && !node->is_in_cluster) {
        node->events->identified(node, text_of("cluster"), text_of(""));
    } else if (reply) {
        LINK_ASK(node->link, on_role, node, "ROLE");
    }
}

/* No ACL can deny HELLO, but proxies and rename-command can take it away. */
static void on_hello(void *argument, const redisReply *reply)
{
    struct redis_node *node = argument;
    if (reply_count(reply) > 0) {
        node->events->identified(node, reply_text(reply_field(reply, "mode")),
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
    node->link = link_open(node->profile, endpoint,
                           (struct link_events){.broken = on_broken, .context = node});
    LINK_ASK(node->link, on_hello, node, "HELLO", "2");
    timer_set(node->profile->loop, &node->timer, RETRY_WHILE_AWAY);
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
    node->scout = dial_start(node->profile->loop, &node->endpoint, NULL, node->profile->timeout,
                             on_scouted, node);
    timer_set(node->profile->loop, &node->timer, RETRY_WHILE_AWAY);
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
    timer_set(node->profile->loop, &node->timer, RETRY_WHILE_AWAY);
}

void node_not_found(struct redis_node *node, const char *error)
{
    if (!node->link) {
        node_fail(node, error);
    }
}

void node_connect(struct redis_node *node)
{
    if (!node->link) {
        connect_to(node, &node->endpoint);
    }
}

void node_start(struct redis_node *node)
{
    node->events->due(node);
}

void node_make_placeholder(struct redis_node *node)
{
    node->is_placeholder = true;
    node->first_slot = -1;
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

struct redis_node *node_new(struct redis *redis, const struct node_events *events,
                            const struct link_profile *profile, const struct endpoint *endpoint)
{
    struct redis_node *node = must_allocate(calloc(1, sizeof *node));
    node->redis = redis;
    node->events = events;
    node->profile = profile;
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
        node->events->stopped(node);
    }
}

void node_free(struct redis_node *node)
{
    node->events->removed(node);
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
