#include "sidecar/store/server.h"

#include <stdio.h>

#include "sidecar/process/must.h"
#include "sidecar/store/dispatch.h"
#include "sidecar/store/keys.h"
#include "sidecar/store/listener.h"

static void node_changed(void *context, struct redis_node *node)
{
    primary_link_changed(primary_of(context, node));
    if (redis_node_state(node) == REDIS_NODE_READY) {
        listener_start_early(context);
    } else {
        listener_note_outage(context);
    }
    dispatch_wake(context);
}

static void node_removed(void *context, struct redis_node *node)
{
    dispatch_avoid(primary_of(context, node));
    primary_remove(node);
}

static void rerouted(void *context)
{
    dispatch_wake(context);
}

static void refused(void *context, const char *message)
{
    const struct server *server = context;
    server->events.refused(server->events.context, message);
}

static void revoked(void *argument, const struct text *key)
{
    const struct server *server = argument;
    struct text prefix = text_of(server->config.prefix);
    if (key && text_starts_with(*key, prefix)) {
        struct text name = {key->data + prefix.size, key->size - prefix.size};
        server->events.recheck(server->events.context, &name);
    }
}

struct server *server_new(struct ev_loop *loop, const struct store_config *config,
                          const struct server_events *events, char error[REDIS_MESSAGE_SIZE])
{
    struct server *server = must_allocate(malloc(sizeof *server));
    *server = (struct server){
        .store = {dispatch_submit, listener_new, listener_free},
        .loop = loop,
        .config = *config,
        .events = *events,
    };
    const struct redis_events redis_events = {node_changed, node_removed, rerouted, refused,
                                              server};
    server->redis = redis_new(loop, &config->redis, &redis_events, error);
    if (!server->redis) {
        free(server);
        return NULL;
    }
    dispatch_init(server);
    list_init(&server->listeners);
    char channel[OWN_KEY_SIZE_MAX];
    server->revocations = redis_subscribe(server->redis, keys_revoked_channel(config, channel),
                                          false, revoked, server);
    return server;
}

void server_free(struct server *server)
{
    server->closing = true;
    redis_unsubscribe(server->revocations);
    redis_free(server->redis);
    dispatch_end(server);
    free(server);
}

void server_status(struct server *server, struct store_status *status)
{
    static const char *const topologies[] = {
        [REDIS_SINGLE] = "single", [REDIS_SENTINEL] = "sentinel", [REDIS_CLUSTER] = "cluster"};
    *status = (struct store_status){
        .topology = topologies[redis_topology(server->redis)],
        .reconnects = redis_reconnects(server->redis),
        .latency = server->latency,
    };
    snprintf(status->address, sizeof status->address, "%s", redis_describe(server->redis));
    nanos now = clock_now();
    for (size_t i = 0; i < redis_node_count(server->redis); i++) {
        struct primary *primary = primary_of(server, redis_node_at(server->redis, i));
        const char *why;
        enum store_state state = primary_state(primary, &why, now);
        if (state > status->state) {
            status->state = state;
            snprintf(status->message, sizeof status->message, "%s", why);
        }
        if (state == STORE_SETTLING) {
            status->settling_for = clock_max(status->settling_for, primary->settled_at - now);
        }
    }
}

const char *server_run_id(struct server *server)
{
    const struct primary *primary = primary_of(server, redis_node_at(server->redis, 0));
    return primary->known ? primary->identity.run_id : "";
}
