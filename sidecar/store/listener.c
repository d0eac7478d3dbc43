#include "sidecar/store/listener.h"

#include "sidecar/process/must.h"
#include "sidecar/store/keys.h"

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

static void heard_sidecar(void *argument, const struct text *message)
{
    const struct store_listener *listener = argument;
    enum store_news news = STORE_NEWS_OPEN;
    uint64_t serial = 0;
    if (message && message->size == 0) {
        return; /* it only counts the listeners */
    }
    if (message && text_equal(*message, text_of("yielded"))) {
        news = STORE_NEWS_YIELDED;
    } else if (message && !text_equal(*message, text_of("open"))) {
        news = read_change(*message, listener->server->config.instance, &serial);
    }
    listener->heard(listener->argument, news, serial, clock_now());
}

static void heard_redisson(void *argument, const struct text *message)
{
    const struct store_listener *listener = argument;
    if (!message || text_equal(*message, text_of("0")) || text_equal(*message, text_of("1"))) {
        listener->heard(listener->argument, STORE_NEWS_OPEN, 0, clock_now());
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
        listener->heard(listener->argument, STORE_NEWS_CHANGED, 0, clock_now());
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
