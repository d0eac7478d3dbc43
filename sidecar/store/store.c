#include "sidecar/store/store.h"

#include <stdio.h>

#include "sidecar/process/must.h"
#include "sidecar/store/dispatch.h"
#include "sidecar/store/listener.h"
#include "sidecar/store/pods.h"
#include "sidecar/store/poll.h"
#include "sidecar/store/quorum.h"
#include "sidecar/store/scan.h"

/* What the core is given: it passes each call on to the only server, or to the quorum of them. */
struct facade {
    struct store store;
    struct store *behind;
    struct quorum quorum;
};

static struct facade *facade_of(struct store *store)
{
    return CONTAINER_OF(store, struct facade, store);
}

static void submit(struct store *store, struct store_op *op)
{
    struct store *behind = facade_of(store)->behind;
    behind->submit(behind, op);
}

static struct store_listener *listen(struct store *store, struct text name, store_news_fn *heard,
                                     void *argument)
{
    struct store *behind = facade_of(store)->behind;
    return behind->listen(behind, name, heard, argument);
}

static void unlisten(struct store *store, struct store_listener *listener)
{
    struct store *behind = facade_of(store)->behind;
    behind->unlisten(behind, listener);
}

static void recheck(void *context, struct text name)
{
    const struct quorum *quorum = context;
    quorum->events.recheck(quorum->events.context, name);
}

static void write_back(void *context, const struct store_names *names)
{
    const struct quorum *quorum = context;
    quorum->events.write_back(quorum->events.context, names);
}

static bool is_written_back(void *context, const struct store_names *names)
{
    const struct quorum *quorum = context;
    return quorum->events.is_written_back(quorum->events.context, names);
}

static void opened(void *context)
{
    const struct quorum *quorum = context;
    quorum->events.opened(quorum->events.context);
}

static void refused(void *context, const char *message)
{
    const struct quorum *quorum = context;
    quorum->events.refused(quorum->events.context, message);
}

static void identified(void *context)
{
    struct quorum *quorum = context;
    if (!quorum->has_duplicate && quorum_has_duplicate(quorum)) {
        refused(quorum, quorum->duplicate_message);
    }
}

struct store *store_new(struct ev_loop *loop, const struct store_config *config,
                        const struct store_events *events, char error[REDIS_MESSAGE_SIZE])
{
    struct facade *facade = must_allocate(malloc(sizeof *facade));
    *facade = (struct facade){.store = {submit, listen, unlisten},
                              .quorum = {.loop = loop, .events = *events}};
    struct quorum *quorum = &facade->quorum;
    const struct store_events server_events = {recheck, write_back, is_written_back,
                                               opened,  refused,    quorum};
    size_t count = config->redlock ? config->redis.url_count : 1;
    MUST(count <= STORE_REDLOCK_SERVERS_MAX);
    for (; quorum->count < count; quorum->count++) {
        struct store_config own = *config;
        if (config->redlock) {
            own.redis.urls += quorum->count;
            own.redis.url_count = 1;
        }
        quorum->servers[quorum->count] = server_new(loop, &own, &server_events, identified, error);
        if (!quorum->servers[quorum->count]) {
            store_free(&facade->store);
            return NULL;
        }
    }
    quorum_init(quorum);
    if (quorum_has_duplicate(quorum)) {
        snprintf(error, REDIS_MESSAGE_SIZE, "%s", quorum->duplicate_message);
        store_free(&facade->store);
        return NULL;
    }
    facade->behind = config->redlock ? &quorum->store : &quorum->servers[0]->store;
    return &facade->store;
}

void store_free(struct store *store)
{
    struct quorum *quorum = &facade_of(store)->quorum;
    quorum->closing = true;
    for (unsigned i = 0; i < quorum->count; i++) {
        server_free(quorum->servers[i]);
    }
    free(facade_of(store));
}

size_t store_memory_owed(struct store *store, const struct store_load *load)
{
    const struct quorum *quorum = &facade_of(store)->quorum;
    struct name_tally operations = load->operations;
    size_t owed = quorum->count > 1 ? poll_memory_owed(quorum, &operations) : 0;
    for (unsigned i = 0; i < quorum->count; i++) {
        owed += dispatch_memory_owed(quorum->servers[i], operations) +
                listener_memory_owed(quorum->servers[i], load->listeners);
    }
    return owed;
}

void store_take_seat(struct store *store, uint64_t seat)
{
    const struct quorum *quorum = &facade_of(store)->quorum;
    for (unsigned i = 0; i < quorum->count; i++) {
        quorum->servers[i]->seat = seat;
    }
}

void store_leave(struct store *store)
{
    const struct quorum *quorum = &facade_of(store)->quorum;
    for (unsigned i = 0; i < quorum->count; i++) {
        server_leave(quorum->servers[i]);
    }
}

bool store_has_left(struct store *store)
{
    const struct quorum *quorum = &facade_of(store)->quorum;
    bool has_left = true;
    for (unsigned i = 0; i < quorum->count; i++) {
        has_left &= server_has_left(quorum->servers[i]);
    }
    return has_left;
}

void store_pods(struct store *store, bool forget_old_version, store_roster_fn *answered,
                void *argument)
{
    const struct quorum *quorum = &facade_of(store)->quorum;
    pods_gather(quorum->servers, quorum->count, forget_old_version, answered, argument);
}

void store_status(struct store *store, struct store_status *status)
{
    struct quorum *quorum = &facade_of(store)->quorum;
    if (quorum->count > 1) {
        quorum_status(quorum, status);
    } else {
        server_status(quorum->servers[0], status);
    }
}

void store_each_primary(struct store *store, store_primary_fn *visit, void *argument)
{
    const struct quorum *quorum = &facade_of(store)->quorum;
    for (unsigned i = 0; i < quorum->count; i++) {
        server_each_primary(quorum->servers[i], visit, argument);
    }
}

void store_scan(struct store *store, struct text prefix, struct text cursor, unsigned count,
                store_page_fn *answered, void *argument)
{
    const struct quorum *quorum = &facade_of(store)->quorum;
    scan_page(quorum->servers, quorum->count, quorum->count - quorum->majority, prefix, cursor,
              count, answered, argument);
}

size_t store_redis_count(struct store *store)
{
    return facade_of(store)->quorum.count;
}

struct redis *store_redis_at(struct store *store, size_t index)
{
    return facade_of(store)->quorum.servers[index]->redis;
}
