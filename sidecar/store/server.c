#include "sidecar/store/server.h"

#include <stdio.h>

#include "sidecar/store/dispatch.h"
#include "sidecar/store/explain.h"
#include "sidecar/store/keys.h"
#include "sidecar/store/listener.h"
#include "sidecar/store/review.h"

static void node_changed(void *context, struct redis_node *node)
{
    review_link_changed(primary_of(context, node));
    if (redis_node_state(node) == REDIS_NODE_READY) {
        listener_start_early(context);
    } else {
        listener_note_outage(context);
    }
}

static void node_removed(void *context, struct redis_node *node)
{
    dispatch_avoid(primary_of(context, node));
    review_removed(primary_of(context, node));
}

static void rerouted(void *context)
{
    server_review_soon(context);
    server_unpark(context);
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
        server->events.recheck(server->events.context, name);
    }
}

struct server *server_new(struct ev_loop *loop, const struct store_config *config,
                          const struct store_events *events, void (*identified)(void *context),
                          char error[REDIS_MESSAGE_SIZE])
{
    struct server *server = must_allocate(malloc(sizeof *server));
    *server = (struct server){
        .store = {dispatch_submit, listener_new, listener_free},
        .loop = loop,
        .config = *config,
        .events = *events,
        .identified = identified,
    };
    const struct redis_events redis_events = {node_changed, node_removed, rerouted, refused,
                                              server};
    server->redis = redis_new(loop, &config->redis, &redis_events, error);
    if (!server->redis) {
        free(server);
        return NULL;
    }
    dispatch_init(server);
    review_init(server);
    list_init(&server->listeners);
    char channel[OWN_KEY_SIZE_MAX];
    server->revocations = redis_subscribe(server->redis, keys_revoked_channel(config, channel),
                                          false, revoked, server);
    server->notices =
        redis_subscribe(server->redis, keys_notice_channel(config, server->redis, channel), false,
                        review_heard, server);
    return server;
}

void server_free(struct server *server)
{
    server->closing = true;
    redis_unsubscribe(server->revocations);
    redis_unsubscribe(server->notices);
    redis_free(server->redis);
    review_end(server);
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
        .epochs = server->epochs_met,
        .latency = server->latency,
    };
    snprintf(status->address, sizeof status->address, "%s", redis_describe(server->redis));
    nanos now = clock_now();
    for (size_t i = 0; i < redis_node_count(server->redis); i++) {
        struct primary *primary = primary_at(server, i);
        const char *why;
        enum store_state state = explain_state(primary, &why, now);
        if (state > status->state) {
            status->state = state;
            snprintf(status->message, sizeof status->message, "%s", why);
        }
        if (state == STORE_SETTLING) {
            status->settling_for =
                clock_max(status->settling_for, primary->trust.waits_until - now);
            status->awaited = (unsigned)clock_max(status->awaited, primary->trust.awaited);
        }
        status->epochs += primary->trust.epochs_met;
    }
}

const char *server_run_id(struct server *server)
{
    const struct primary *primary = primary_at(server, 0);
    bool is_known =
        primary->stage >= PRIMARY_MET && info_identity(&primary->info) == INFO_IDENTITY_SHOWN;
    return is_known ? primary->info.run_id : "";
}

void server_leave(struct server *server)
{
    server->is_leaving = true;
    for (size_t i = 0; i < redis_node_count(server->redis); i++) {
        trust_leave(&primary_at(server, i)->trust, clock_now());
    }
    server_review_soon(server);
}

bool server_has_left(struct server *server)
{
    for (size_t i = 0; i < redis_node_count(server->redis); i++) {
        const struct primary *primary = primary_at(server, i);
        if (primary->stage == PRIMARY_IN_USE && !trust_is_done_leaving(&primary->trust)) {
            return false;
        }
    }
    return true;
}
