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

void server_each_primary(struct server *server, store_primary_fn *visit, void *argument)
{
    nanos now = clock_now();
    for (size_t i = 0; i < redis_node_count(server->redis); i++) {
        struct primary *primary = primary_at(server, i);
        struct store_primary seen = {.address = redis_node_address(primary->node)};
        seen.state = explain_state(primary, &seen.message, now);
        seen.is_refusing = seen.state == STORE_UNAVAILABLE && primary_is_ready(primary);
        if (seen.state == STORE_SETTLING) {
            seen.settling_for = clock_max(primary->trust.waits_until - now, 0);
            seen.awaited = primary->trust.awaited;
        }
        visit(argument, &seen);
    }
}

static void add_to_status(void *argument, const struct store_primary *primary)
{
    struct store_status *status = argument;
    if (primary->state > status->state) {
        status->state = primary->state;
        snprintf(status->message, sizeof status->message, "%s", primary->message);
    }
    status->is_refusing |= primary->is_refusing;
    status->primaries[primary->state]++;
    status->settling_for = clock_max(status->settling_for, primary->settling_for);
    status->awaited = (unsigned)clock_max(status->awaited, primary->awaited);
}

/* The node that stands for those of our slots that a Cluster has given to no primary, or NULL. */
static const struct redis_node *find_vacancy(struct server *server)
{
    bool spreads = server_spreads_slots(server);
    unsigned first = spreads ? 0 : redis_key_slot(text_of(server->config.prefix));
    for (unsigned slot = first; slot < (spreads ? REDIS_SLOTS : first + 1); slot++) {
        const struct redis_node *node = redis_route(server->redis, (uint16_t)slot);
        if (redis_node_first_slot(node) < 0 && redis_node_state(node) == REDIS_NODE_DOWN) {
            return node;
        }
    }
    return NULL;
}

void server_status(struct server *server, struct store_status *status)
{
    static const char *const topologies[] = {
        [REDIS_SINGLE] = "single", [REDIS_SENTINEL] = "sentinel", [REDIS_CLUSTER] = "cluster"};
    *status = (struct store_status){
        .topology = topologies[redis_topology(server->redis)],
        .password = redis_password(server->redis),
        .reconnects = redis_reconnects(server->redis),
        .epochs = server->epochs_met,
        .latency = server->latency,
    };
    snprintf(status->address, sizeof status->address, "%s", redis_describe(server->redis));
    server_each_primary(server, add_to_status, status);
    const struct redis_node *vacancy =
        status->state == STORE_UNAVAILABLE ? NULL : find_vacancy(server);
    if (vacancy) {
        status->state = STORE_UNAVAILABLE;
        snprintf(status->message, sizeof status->message, "%s", redis_node_error(vacancy));
    }
    for (size_t i = 0; i < redis_node_count(server->redis); i++) {
        status->epochs += primary_at(server, i)->trust.epochs_met;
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
