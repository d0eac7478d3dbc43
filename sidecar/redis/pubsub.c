#include "sidecar/redis/pubsub.h"

#include <uthash.h>

#include "sidecar/process/later.h"
#include "sidecar/process/log.h"
#include "sidecar/process/must.h"
#include "sidecar/redis/deployment.h"
#include "sidecar/redis/reply.h"
#include "sidecar/redis/timer.h"

#define REFUSED_RETRY (5 * SECOND)

/* A channel has at most one command under way. */
enum channel_state {
    CHANNEL_UNPLACED,
    CHANNEL_JOINING,
    CHANNEL_JOINED,
    CHANNEL_LEAVING,
};

struct channel {
    UT_hash_handle hh;
    struct pubsub *pubsub;
    enum channel_state state;
    struct subscriber *subscriber; /* unless unplaced */
    struct list place;             /* in its subscriber's list, or in one of those that wait */
    struct list review;
    struct list newcomers, listeners; /* subscriptions, before and after they were told */
    bool sharded;
    size_t size;
    char name[];
};

struct redis_subscription {
    struct list link;
    struct channel *channel;
    redis_message_fn *received;
    void *argument;
};

struct subscriber {
    struct redis_node *node;
    struct link *link;
    struct list channels;
    nanos opened_at;
};

/* Channels that are tried again together. */
struct retry {
    struct list channels;
    ev_timer timer;
};

struct pubsub {
    struct redis *redis;
    struct channel *tables[2]; /* by `sharded`, as Redis keeps the two kinds apart */
    struct list to_review, homeless;
    ev_idle review;
    struct retry soon, refused;
    unsigned failures;
    bool refusal_logged;
};

static void request_review(struct channel *channel)
{
    struct pubsub *pubsub = channel->pubsub;
    if (list_empty(&channel->review)) {
        list_append(&pubsub->to_review, &channel->review);
    }
    later_schedule(pubsub->redis->loop, &pubsub->review);
}

static void release_all(struct list *waiting)
{
    for (struct list *link; (link = list_pop(waiting));) {
        request_review(CONTAINER_OF(link, struct channel, place));
    }
}

static void on_retry(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    struct retry *retry = timer->data;
    release_all(&retry->channels);
}

/* It is placed again when `retry` comes, or for NULL at once. */
static void unplace(struct channel *channel, struct retry *retry)
{
    struct pubsub *pubsub = channel->pubsub;
    channel->state = CHANNEL_UNPLACED;
    channel->subscriber = NULL;
    list_splice(&channel->newcomers, &channel->listeners);
    list_remove(&channel->place);
    request_review(channel);
    if (!retry) {
        return;
    }
    list_append(&retry->channels, &channel->place);
    if (!ev_is_active(&retry->timer)) {
        timer_set(pubsub->redis->loop, &retry->timer,
                  retry == &pubsub->refused ? REFUSED_RETRY
                                            : timer_backoff(pubsub->failures++, SECOND));
    }
}

/* Any callback may end any subscription, so each is taken off a list of our own in its turn. */
static void tell(struct channel *channel, struct list *subscriptions, const struct text *message)
{
    struct list untold;
    list_init(&untold);
    list_splice(&untold, subscriptions);
    for (struct list *link; (link = list_pop(&untold));) {
        struct redis_subscription *subscription =
            CONTAINER_OF(link, struct redis_subscription, link);
        list_append(&channel->listeners, link);
        subscription->received(subscription->argument, message);
    }
}

static struct channel *find_channel(struct pubsub *pubsub, struct text name, bool sharded)
{
    struct channel *channel;
    HASH_FIND(hh, pubsub->tables[sharded], name.data, name.size, channel);
    return channel;
}

static void free_channel(struct channel *channel)
{
    HASH_DEL(channel->pubsub->tables[channel->sharded], channel);
    list_remove(&channel->place);
    list_remove(&channel->review);
    free(channel);
}

/* --- Talking to Redis --- */

static struct text name_of(const struct channel *channel)
{
    return (struct text){channel->name, channel->size};
}

/* The command under way, in the spelling of its confirmation. */
static const char *verb_of(const struct channel *channel)
{
    if (channel->state == CHANNEL_JOINING) {
        return channel->sharded ? "ssubscribe" : "subscribe";
    }
    return channel->sharded ? "sunsubscribe" : "unsubscribe";
}

static bool confirms(const redisReply *reply, const struct channel *channel)
{
    return reply_is(reply_at(reply, 0), verb_of(channel)) &&
           text_equal(reply_text(reply_at(reply, 1)), name_of(channel));
}

static void take_refusal(struct channel *channel, const redisReply *reply)
{
    struct pubsub *pubsub = channel->pubsub;
    struct redis_node *node = channel->subscriber->node;
    bool moved = redis_note_error(node, reply->str);
    if (moved && pubsub->failures > 1) {
        pubsub->failures = 1; /* or each move would lengthen the pause after the next */
    }
    bool passing = moved || reply_error_starts(reply, "CLUSTERDOWN") ||
                   reply_error_starts(reply, "BUSY") || reply_error_starts(reply, "LOADING");
    if (!passing && !pubsub->refusal_logged) {
        pubsub->refusal_logged = true;
        log_warning("Redis at %s refused a subscription (%s), so waiters wake only when a lease "
                    "runs out; allow the commands and channels that `sidelock doctor` lists",
                    node->address.text, reply->str);
    }
    unplace(channel, passing ? &pubsub->soon : &pubsub->refused);
}

static void on_answer(void *argument, const redisReply *reply)
{
    struct channel *channel = argument;
    if (!reply) {
        return; /* its subscriber is being closed */
    }
    if (!reply_error(reply) && !confirms(reply, channel)) {
        link_fail(channel->subscriber->link, "its answers are out of step");
    } else if (channel->state == CHANNEL_LEAVING) {
        unplace(channel, NULL);
    } else if (reply_error(reply)) {
        take_refusal(channel, reply);
    } else {
        channel->state = CHANNEL_JOINED;
        tell(channel, &channel->newcomers, NULL);
        request_review(channel);
    }
}

static void send_command(struct channel *channel, enum channel_state state)
{
    channel->state = state;
    struct text words[] = {text_of(verb_of(channel)), name_of(channel)};
    link_send(channel->subscriber->link, 2, words, on_answer, channel);
}

static struct channel *joined_channel(struct subscriber *subscriber, const redisReply *reply,
                                      bool sharded)
{
    struct channel *channel =
        find_channel(subscriber->node->redis->pubsub, reply_text(reply_at(reply, 1)), sharded);
    bool joined = channel && channel->subscriber == subscriber && channel->state == CHANNEL_JOINED;
    return joined ? channel : NULL;
}

static void deliver(struct subscriber *subscriber, const redisReply *reply, bool sharded)
{
    struct channel *channel = joined_channel(subscriber, reply, sharded);
    if (channel) {
        struct text message = reply_text(reply_at(reply, 2));
        tell(channel, &channel->listeners, &message);
    }
}

static bool on_pushed(void *context, const redisReply *reply, const void *oldest)
{
    struct subscriber *subscriber = context;
    const redisReply *kind = reply_at(reply, 0);
    if (reply_is(kind, "message") || reply_is(kind, "smessage")) {
        deliver(subscriber, reply, reply_is(kind, "smessage"));
        return true;
    }
    /* Redis ends a sharded subscription by itself when its slot moves. */
    if (!reply_is(kind, "sunsubscribe") || (oldest && confirms(reply, oldest))) {
        return false;
    }
    struct channel *channel = joined_channel(subscriber, reply, true);
    if (channel) {
        unplace(channel, NULL);
    }
    return true;
}

static void close_subscriber(struct subscriber *subscriber, struct retry *retry)
{
    subscriber->node->subscriber = NULL;
    link_free(&subscriber->link);
    LIST_EACH (link, &subscriber->channels) {
        unplace(CONTAINER_OF(link, struct channel, place), retry);
    }
    free(subscriber);
}

static void on_broken(void *context, const char *why)
{
    struct subscriber *subscriber = context;
    struct pubsub *pubsub = subscriber->node->redis->pubsub;
    if (clock_now() - subscriber->opened_at > 2 * pubsub->redis->server_profile.timeout) {
        pubsub->failures = 0;
    }
    bool news = pubsub->failures == 0 && !list_empty(&subscriber->channels);
    log_write(news ? LOG_LEVEL_INFO : LOG_LEVEL_DEBUG, "subscribing again at %s: %s",
              subscriber->node->address.text, why);
    close_subscriber(subscriber, &pubsub->soon);
}

static struct subscriber *subscriber_of(struct redis_node *node)
{
    if (!node->subscriber) {
        struct subscriber *subscriber = must_allocate(calloc(1, sizeof *subscriber));
        subscriber->node = node;
        subscriber->opened_at = clock_now();
        subscriber->link =
            link_open_beside(node->link, (struct link_events){on_broken, on_pushed, subscriber});
        list_init(&subscriber->channels);
        node->subscriber = subscriber;
    }
    return node->subscriber;
}

/* --- Deciding --- */

static struct channel *channel_named(struct pubsub *pubsub, struct text name, bool sharded)
{
    struct channel *channel = find_channel(pubsub, name, sharded);
    if (channel) {
        return channel;
    }
    channel = must_allocate(calloc(1, sizeof *channel + name.size));
    channel->pubsub = pubsub;
    channel->sharded = sharded;
    channel->size = name.size;
    memcpy(channel->name, name.data, name.size);
    list_init(&channel->place);
    list_init(&channel->review);
    list_init(&channel->newcomers);
    list_init(&channel->listeners);
    HASH_ADD_KEYPTR(hh, pubsub->tables[sharded], channel->name, channel->size, channel);
    return channel;
}

/* It was asked for before we knew that the deployment has no sharded channels. */
static void unshard(struct channel *channel)
{
    struct channel *plain = channel_named(channel->pubsub, name_of(channel), false);
    LIST_EACH (link, &channel->newcomers) {
        CONTAINER_OF(link, struct redis_subscription, link)->channel = plain;
    }
    list_splice(&plain->newcomers, &channel->newcomers);
    request_review(plain);
    free_channel(channel);
}

static void place(struct channel *channel)
{
    struct redis *redis = channel->pubsub->redis;
    struct redis_node *node = redis_route(redis, redis_key_slot(name_of(channel)));
    /* What is published without a shard reaches every node. */
    size_t others = channel->sharded ? 0 : redis_node_count(redis);
    for (size_t i = 0; i < others && node->state != REDIS_NODE_READY; i++) {
        node = redis_node_at(redis, i);
    }
    if (node->state != REDIS_NODE_READY) {
        list_append(&channel->pubsub->homeless, &channel->place);
        return;
    }
    if (channel->sharded && !redis->sharded_pubsub) {
        unshard(channel);
        return;
    }
    channel->subscriber = subscriber_of(node);
    list_append(&channel->subscriber->channels, &channel->place);
    send_command(channel, CHANNEL_JOINING);
}

static void review(struct channel *channel)
{
    bool wanted = !list_empty(&channel->newcomers) || !list_empty(&channel->listeners);
    if (channel->state == CHANNEL_JOINED) {
        if (wanted) {
            tell(channel, &channel->newcomers, NULL);
        } else {
            send_command(channel, CHANNEL_LEAVING);
        }
    } else if (channel->state == CHANNEL_UNPLACED) {
        if (!wanted) {
            free_channel(channel);
        } else if (list_empty(&channel->place)) {
            place(channel);
        }
    }
}

static void on_review(struct ev_loop *loop, ev_idle *later, int events)
{
    (void)loop, (void)events;
    struct pubsub *pubsub = later->data;
    for (struct list *link; (link = list_pop(&pubsub->to_review));) {
        review(CONTAINER_OF(link, struct channel, review));
    }
}

struct redis_subscription *redis_subscribe(struct redis *redis, struct text name, bool sharded,
                                           redis_message_fn *received, void *argument)
{
    bool known_unsharded = redis->home->was_ready;
    struct channel *channel = channel_named(redis->pubsub, name, sharded && !known_unsharded);
    struct redis_subscription *subscription = must_allocate(malloc(sizeof *subscription));
    *subscription =
        (struct redis_subscription){.channel = channel, .received = received, .argument = argument};
    list_append(&channel->newcomers, &subscription->link);
    request_review(channel);
    return subscription;
}

void redis_unsubscribe(struct redis_subscription *subscription)
{
    list_remove(&subscription->link);
    request_review(subscription->channel);
    free(subscription);
}

void pubsub_reconsider(struct pubsub *pubsub)
{
    release_all(&pubsub->homeless);
}

void pubsub_detach(struct redis_node *node)
{
    if (node->subscriber) {
        close_subscriber(node->subscriber, NULL);
    }
}

static void retry_init(struct retry *retry)
{
    list_init(&retry->channels);
    timer_init(&retry->timer, on_retry, retry);
}

struct pubsub *pubsub_new(struct redis *redis)
{
    struct pubsub *pubsub = must_allocate(calloc(1, sizeof *pubsub));
    pubsub->redis = redis;
    list_init(&pubsub->to_review);
    list_init(&pubsub->homeless);
    later_init(&pubsub->review, on_review, pubsub);
    retry_init(&pubsub->soon);
    retry_init(&pubsub->refused);
    return pubsub;
}

void pubsub_free(struct pubsub *pubsub)
{
    struct ev_loop *loop = pubsub->redis->loop;
    on_review(loop, &pubsub->review, 0);
    MUST(!pubsub->tables[false] && !pubsub->tables[true]);
    later_cancel(loop, &pubsub->review);
    ev_timer_stop(loop, &pubsub->soon.timer);
    ev_timer_stop(loop, &pubsub->refused.timer);
    free(pubsub);
}
