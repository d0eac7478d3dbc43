#include "sidecar/store/listener.h"

#include "sidecar/process/must.h"
#include "sidecar/store/admission.h"
#include "sidecar/store/keys.h"
#include "sidecar/trust/verdict.h"

enum {
    CHANNELS_MAX = 6,
    CHANNEL_COST = 400, /* bytes, but for the key in its name */
};

struct store_listener {
    struct list link;
    struct server *server;
    store_news_fn *heard;
    void *argument;
    struct redis_subscription *subscriptions[CHANNELS_MAX];
    size_t key_size;
    char key[];
};

/* "<called ids, with spaces between>|<next id>" */
static enum store_news read_change(struct text message, uint64_t instance, uint64_t *serial)
{
    char id[ID_SIZE_MAX];
    size_t instance_size = keys_id((struct grant_id){instance, 0}, id).size - 1;
    const char *ours = memmem(message.data, message.size, id, instance_size);
    if (!ours) {
        return STORE_NEWS_CHANGED;
    }
    const char *end = message.data + message.size;
    for (const char *at = ours + instance_size; at < end && *at >= '0' && *at <= '9'; at++) {
        *serial = *serial * 10 + (uint64_t)(*at - '0');
    }
    return memchr(ours, '|', (size_t)(end - ours)) ? STORE_NEWS_CALLED : STORE_NEWS_NEXT;
}

struct hand_over {
    uint64_t serial, token, range, epoch;
};

static bool read_hand_over(struct text message, struct hand_over *out)
{
    struct text start = text_of(SCRIPT_NEWS_GRANTED);
    char words[4 * sizeof "18446744073709551615"] = {0};
    if (!text_starts_with(message, start) || message.size - start.size >= sizeof words) {
        return false;
    }
    memcpy(words, message.data + start.size, message.size - start.size);
    char *at = words;
    uint64_t *numbers[] = {&out->serial, &out->token, &out->range, &out->epoch};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        *numbers[i] = strtoull(at, &at, 10);
    }
    return *at == '\0' && out->token > 0 && out->range <= UINT32_MAX;
}

/* It is judged like the answer to an acquire. If it does not stand, the waiter asks for itself. */
static void heard_hand_over(const struct store_listener *listener, const struct hand_over *news)
{
    struct server *server = listener->server;
    nanos now = clock_now();
    bool is_cluster = redis_topology(server->redis) == REDIS_CLUSTER;
    struct text key = {listener->key, listener->key_size};
    const struct store_op acquire = {STORE_ACQUIRE, .slot = is_cluster ? redis_key_slot(key) : 0};
    struct primary *owner = primary_of(server, redis_route(server->redis, acquire.slot));
    struct store_result granted = {STORE_GRANTED, .token = news->token,
                                   .range = (uint32_t)news->range};
    bool stands = !server->config.redlock && admission_confirms(owner, &acquire, news->epoch, now);
    if (stands) {
        trust_batch_answered(&owner->trust, news->epoch, server_trust_slot(server, acquire.slot), 0,
                             news->token + news->range, now, now);
        granted.valid_from = trust_valid_from(&owner->trust, now);
    }
    listener->heard(listener->argument, STORE_NEWS_CALLED, news->serial, stands ? &granted : NULL,
                    now);
}

static void heard_sidecar(void *argument, const struct text *message)
{
    const struct store_listener *listener = argument;
    enum store_news news = STORE_NEWS_OPEN;
    uint64_t serial = 0;
    if (message && message->size == 0) {
        return; /* it only counts the listeners */
    }
    struct hand_over hand_over;
    if (message && read_hand_over(*message, &hand_over)) {
        heard_hand_over(listener, &hand_over);
        return;
    }
    if (message && text_equal(*message, text_of("yielded"))) {
        news = STORE_NEWS_YIELDED;
    } else if (message && !text_equal(*message, text_of("open"))) {
        news = read_change(*message, listener->server->config.instance, &serial);
    }
    listener->heard(listener->argument, news, serial, NULL, clock_now());
}

static void heard_redisson(void *argument, const struct text *message)
{
    const struct store_listener *listener = argument;
    if (!message || text_equal(*message, text_of("0")) || text_equal(*message, text_of("1"))) {
        listener->heard(listener->argument, STORE_NEWS_OPEN, 0, NULL, clock_now());
    }
}

static struct redis_subscription *subscribe_redisson(struct store_listener *listener,
                                                     const char *prefix, bool sharded)
{
    char channel[CHANNEL_SIZE_MAX];
    bool tagged = memchr(listener->key, '{', listener->key_size);
    char *end = stpcpy(stpcpy(channel, prefix), tagged ? "" : "{");
    end = stpcpy(mempcpy(end, listener->key, listener->key_size), tagged ? "" : "}");
    return redis_subscribe(listener->server->redis, (struct text){channel, (size_t)(end - channel)},
                           sharded, heard_redisson, listener);
}

/* `instance` is that of this sidecar for its own channel, or NULL for everybody's. */
static struct redis_subscription *subscribe_sidecars(struct store_listener *listener,
                                                     const uint64_t *instance)
{
    struct server *server = listener->server;
    struct text key = {listener->key, listener->key_size};
    char channel[CHANNEL_SIZE_MAX];
    char *end =
        channel +
        keys_channel_prefix(&server->config, server->redis, redis_key_slot(key), channel).size;
    if (instance) {
        end[-1] = '@';
        end += keys_id((struct grant_id){*instance, 0}, end).size - 1;
    }
    end = mempcpy(end, key.data, key.size);
    return redis_subscribe(server->redis, (struct text){channel, (size_t)(end - channel)}, true,
                           heard_sidecar, listener);
}

static void subscribe(struct store_listener *listener)
{
    struct server *server = listener->server;
    struct redis_subscription **next = listener->subscriptions;
    *next++ = subscribe_sidecars(listener, NULL);
    *next++ = subscribe_sidecars(listener, &server->config.instance);
    /* On a Cluster, Redisson's version and settings decide whether its messages are sharded. */
    int ways = !server->config.redisson ? 0 : redis_sharded_pubsub(server->redis) ? 2 : 1;
    for (int way = 0; way < ways; way++) {
        *next++ = subscribe_redisson(listener, "redisson_lock__channel:", way == 1);
        *next++ = subscribe_redisson(listener, "redisson_rwlock:", way == 1);
    }
}

size_t listener_memory_owed(const struct server *server, struct name_tally listeners)
{
    size_t channels = server->config.redisson ? CHANNELS_MAX : 2;
    size_t keys = listeners.bytes + listeners.count * strlen(server->config.prefix);
    /* A channel has the key in its name, and a buffer that grows has the command twice. */
    return listeners.count * (sizeof(struct store_listener) + channels * CHANNEL_COST) +
           keys * (1 + 3 * channels);
}

void listener_start_early(struct server *server)
{
    if (!server->topology_known) {
        server->topology_known = true;
        LIST_EACH (link, &server->listeners) {
            subscribe(CONTAINER_OF(link, struct store_listener, link));
        }
    }
}

void listener_note_outage(struct server *server)
{
    /* A callback may end any listener. */
    struct list untold;
    list_init(&untold);
    list_splice(&untold, &server->listeners);
    for (struct list *link; (link = list_pop(&untold));) {
        list_append(&server->listeners, link);
        const struct store_listener *listener = CONTAINER_OF(link, struct store_listener, link);
        listener->heard(listener->argument, STORE_NEWS_CHANGED, 0, NULL, clock_now());
    }
}

struct store_listener *listener_new(struct store *store, struct text name, store_news_fn *heard,
                                    void *argument)
{
    struct server *server = CONTAINER_OF(store, struct server, store);
    size_t room = strlen(server->config.prefix) + name.size + 1;
    struct store_listener *listener = must_allocate(malloc(sizeof *listener + room));
    *listener = (struct store_listener){.server = server, .heard = heard, .argument = argument};
    listener->key_size = keys_lock(&server->config, name, listener->key).size;
    list_append(&server->listeners, &listener->link);
    if (server->topology_known) {
        subscribe(listener);
    }
    return listener;
}

void listener_free(struct store *store, struct store_listener *listener)
{
    (void)store;
    for (size_t i = 0; i < CHANNELS_MAX && listener->subscriptions[i]; i++) {
        redis_unsubscribe(listener->subscriptions[i]);
    }
    list_remove(&listener->link);
    free(listener);
}
