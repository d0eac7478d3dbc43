/* Subscriptions have a connection of their own beside each node's, so commands may overtake them.
 */
#include "sidecar/process/later.h"
#include "sidecar/process/must.h"
#include "sidecar/redis/reply.h"
#include "sidecar/redis/timer.h"
#include "tests/simulation/network/node.h"

struct redis_subscription {
    struct list place; /* in no list once it has ended */
    struct redis *redis;
    struct text name;
    bool sharded;
    struct redis_node *node; /* where it was asked for, or NULL */
    bool in_force;
    redis_message_fn *received;
    void *argument;
};

static struct redis_subscription *subscription_at(struct list *place)
{
    return CONTAINER_OF(place, struct redis_subscription, place);
}

static bool is_sharded(const struct redis_subscription *subscription)
{
    return subscription->sharded && redis_sharded_pubsub(subscription->redis);
}

static void place_later(struct redis_subscription *subscription)
{
    struct redis *redis = subscription->redis;
    subscription->node = NULL;
    subscription->in_force = false;
    if (!ev_is_active(&redis->resubscribe)) {
        timer_set(&redis->host->loop, &redis->resubscribe,
                  timer_backoff(redis->subscribe_failures++, SECOND));
    }
}

void subscriptions_detach(struct redis_node *node)
{
    link_close(&node->subscriber);
    LIST_EACH (place, &node->redis->subscriptions) {
        if (subscription_at(place)->node == node) {
            place_later(subscription_at(place));
        }
    }
}

static void broken(void *node, const char *why)
{
    (void)why;
    subscriptions_detach(node);
}

/* Any callback may end any subscription, so each is taken off a list of our own in its turn. */
static void pushed(void *context, struct text channel, const struct text *message)
{
    struct redis_node *node = context;
    struct list untold;
    list_init(&untold);
    list_splice(&untold, &node->redis->subscriptions);
    for (struct list *place; (place = list_pop(&untold));) {
        struct redis_subscription *subscription = subscription_at(place);
        list_append(&node->redis->subscriptions, place);
        if (subscription->node == node && subscription->in_force &&
            text_equal(subscription->name, channel)) {
            message ? subscription->received(subscription->argument, message)
                    : place_later(subscription);
        }
    }
}

static void subscribed(void *argument, const redisReply *reply)
{
    struct redis_subscription *subscription = argument;
    if (!reply || list_empty(&subscription->place)) {
        return;
    }
    struct redis *redis = subscription->redis;
    if (reply_error(reply)) {
        redis_note_error(subscription->node, reply->str);
        redis->subscribe_failures = 1;
        place_later(subscription);
    } else {
        redis->subscribe_failures = 0;
        subscription->in_force = true;
        subscription->received(subscription->argument, NULL);
    }
}

/* NULL if none that would do is ready. */
static struct redis_node *choose_node(const struct redis_subscription *subscription)
{
    struct redis *redis = subscription->redis;
    struct redis_node *node = redis_route(redis, redis_key_slot(subscription->name));
    for (size_t i = 0; i < redis->node_count && !is_sharded(subscription); i++) {
        node = node->state == REDIS_NODE_READY ? node : redis->nodes[i];
    }
    return node->state == REDIS_NODE_READY ? node : NULL;
}

static void place_all(struct redis *redis)
{
    LIST_EACH (place, &redis->subscriptions) {
        struct redis_subscription *subscription = subscription_at(place);
        struct redis_node *node = subscription->node ? NULL : choose_node(subscription);
        if (!node) {
            continue;
        }
        if (!node->subscriber) {
            node->subscriber = link_new(redis->host, link_server(node->link), redis->timeout,
                                        (struct link_events){broken, pushed, node});
        }
        subscription->node = node;
        const struct text words[] = {text_of(is_sharded(subscription) ? "SSUBSCRIBE" : "SUBSCRIBE"),
                                     subscription->name};
        link_ask(node->subscriber, 2, words, subscribed, subscription);
    }
}

static void review(struct ev_loop *loop, ev_idle *later, int events)
{
    (void)loop, (void)events;
    place_all(later->data);
}

static void resubscribe(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    place_all(timer->data);
}

void subscriptions_review(struct redis *redis)
{
    later_schedule(&redis->host->loop, &redis->review);
}

struct redis_subscription *redis_subscribe(struct redis *redis, struct text name, bool sharded,
                                           redis_message_fn *received, void *argument)
{
    struct schedule *schedule = redis->host->loop.schedule;
    struct redis_subscription *subscription = schedule_allocate(schedule, sizeof *subscription);
    *subscription = (struct redis_subscription){.redis = redis,
                                                .name = schedule_keep(schedule, name),
                                                .sharded = sharded,
                                                .received = received,
                                                .argument = argument};
    list_append(&redis->subscriptions, &subscription->place);
    subscriptions_review(redis);
    return subscription;
}

void redis_unsubscribe(struct redis_subscription *subscription)
{
    list_remove(&subscription->place);
    if (subscription->node) {
        const struct text words[] = {
            text_of(is_sharded(subscription) ? "SUNSUBSCRIBE" : "UNSUBSCRIBE"), subscription->name};
        link_ask(subscription->node->subscriber, 2, words, NULL, NULL);
    }
}

void subscriptions_init(struct redis *redis)
{
    list_init(&redis->subscriptions);
    later_init(&redis->review, review, redis);
    timer_init(&redis->resubscribe, resubscribe, redis);
}

void subscriptions_end(struct redis *redis)
{
    MUST(list_empty(&redis->subscriptions));
    later_cancel(&redis->host->loop, &redis->review);
    ev_timer_stop(&redis->host->loop, &redis->resubscribe);
}
