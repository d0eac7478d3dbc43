#include "sidecar/store/server.h"

#include <stdio.h>

#include "sidecar/process/later.h"
#include "sidecar/process/must.h"
#include "sidecar/store/answer.h"
#include "sidecar/store/keys.h"
#include "sidecar/store/listener.h"
#include "sidecar/store/request.h"

/* A free lock cannot be taken while its slot moves, which usually takes some milliseconds. */
#define MOVING_SLOT_PAUSE (10 * MILLISECOND)

enum {
    ATTEMPTS_MAX = 64, /* redirections and the like, for one operation */
};

static struct store_op *pop_op(struct list *ops)
{
    struct list *link = list_pop(ops);
    return link ? CONTAINER_OF(link, struct store_op, link) : NULL;
}

/* `unrun` is about this attempt alone. */
static void fail(struct store_op *op, const char *message, bool unrun, nanos now)
{
    struct store_result result = {STORE_FAILED, .message = message,
                                  .unsent = unrun && !op->has_run};
    op->done(op, &result, now);
}

static void send_later(struct server *server, struct store_op *op)
{
    list_append(&server->pending, &op->link);
    later_schedule(server->loop, &server->flush);
}

/* --- Answers --- */

static void send_again(struct server *server, struct store_op *op, const char *why, nanos now)
{
    if (++op->attempts > ATTEMPTS_MAX) {
        fail(op, why, true, now);
    } else {
        send_later(server, op);
    }
}

static void send_alone(struct server *server, struct store_op *op, const char *why, nanos now)
{
    if (op->alone && op->attempts < ATTEMPTS_MAX) {
        op->attempts++;
        list_append(&server->deferred, &op->link);
        if (!ev_is_active(&server->defer)) {
            ev_timer_set(&server->defer, clock_seconds(MOVING_SLOT_PAUSE), 0);
            ev_timer_start(server->loop, &server->defer);
        }
        return;
    }
    op->alone = true;
    send_again(server, op, why, now);
}

static void batch_refused(struct batch *batch, const char *error, nanos now)
{
    struct primary *primary = batch->primary;
    struct server *server = primary->server;
    struct text text = text_of(error);
    struct redis_node *target = redis_note_error(primary->node, error);
    bool again = target != NULL;
    if (text_starts_with(text, text_of("NOSCRIPT"))) {
        primary->has_script = false;
        again = true;
    } else if (strstr(error, "UNCHECKED ")) {
        primary_distrust(primary);
        again = true;
    }
    char message[REDIS_MESSAGE_SIZE];
    answer_explain_error(error, message);
    for (struct store_op *op; (op = pop_op(&batch->ops));) {
        op->asked_node = text_starts_with(text, text_of("ASK ")) ? target : NULL;
        if (again) {
            send_again(server, op, message, now);
        } else if (text_starts_with(text, text_of("TRYAGAIN"))) {
            send_alone(server, op, message, now);
        } else {
            fail(op, message, answer_shows_unrun(error), now);
        }
    }
}

static void op_answered(const struct batch *batch, struct store_op *op, const redisReply *reply,
                        nanos now)
{
    struct primary *primary = batch->primary;
    struct answer answer;
    struct store_result *result = &answer.result;
    answer_read(&answer, op, reply);
    op->has_run = true;
    op->asked_node = NULL;
    if (answer.error) {
        redis_note_error(primary->node, answer.error);
    }
    bool judges_a_lease = result->outcome == STORE_GRANTED ||
                          (result->outcome == STORE_GONE && op->verb == STORE_RENEW);
    if (judges_a_lease && !primary_vouches(primary, op->verb, now)) {
        /* The check that went ahead of it found a change, or the proof has aged on the way. */
        send_again(primary->server, op, "Redis could not prove in time that it is the primary",
                   now);
        return;
    }
    if (result->outcome == STORE_GONE && op->verb == STORE_RELEASE && batch->settling) {
        result->outcome = STORE_DONE;
    }
    result->valid_from = primary_valid_from(primary, op->submitted_at);
    op->done(op, result, now);
}

static void batch_answered(void *argument, const redisReply *reply)
{
    struct batch *batch = argument;
    struct server *server = batch->primary->server;
    nanos now = clock_now();
    if (reply && reply->type == REDIS_REPLY_ERROR) {
        batch_refused(batch, reply->str, now);
    } else if (reply && reply->type == REDIS_REPLY_ARRAY && reply->elements == batch->size + 1) {
        histogram_add(&server->latency, now - batch->sent_at);
        nanos redis_now =
            clock_min(clock_max(reply->element[batch->size]->integer, 0), NEVER / MICROSECOND);
        server->clock_offset = redis_now * MICROSECOND - now;
        for (size_t i = 0; i < batch->size; i++) {
            op_answered(batch, pop_op(&batch->ops), reply->element[i], now);
        }
    } else {
        char message[REDIS_MESSAGE_SIZE];
        snprintf(message, sizeof message, "the connection to Redis at %s failed before it answered",
                 redis_node_address(batch->primary->node));
        for (struct store_op *op; (op = pop_op(&batch->ops));) {
            fail(op, message, false, now);
        }
    }
    free(batch);
}

/* --- Sending --- */

static void send_batch(struct batch *batch, nanos now)
{
    list_remove(&batch->link);
    batch->settling = primary_is_settling(batch->primary, now);
    batch->sent_at = now;
    request_send(batch, batch_answered);
}

static void add_to_batch(struct server *server, struct list *batches, struct primary *primary,
                         struct store_op *op, nanos now)
{
    bool alone = op->alone || op->asked_node;
    struct batch *batch = alone ? NULL : server->open[op->slot];
    if (!batch) {
        batch = must_allocate(malloc(sizeof *batch));
        *batch = (struct batch){.primary = primary, .slot = op->slot};
        list_init(&batch->ops);
        list_append(batches, &batch->link);
    }
    list_append(&batch->ops, &op->link);
    bool full = ++batch->size == BATCH_SIZE_MAX;
    if (!alone) {
        server->open[op->slot] = full ? NULL : batch;
    }
    if (alone || full) {
        send_batch(batch, now);
    }
}

static uint16_t slot_of(const struct server *server, struct text name)
{
    char key[KEY_SIZE_MAX];
    bool cluster = redis_topology(server->redis) == REDIS_CLUSTER;
    return cluster ? redis_key_slot(keys_lock(&server->config, name, key)) : 0;
}

static void flush(struct ev_loop *loop, ev_idle *later, int events)
{
    (void)loop;
    (void)events;
    struct server *server = later->data;
    nanos now = clock_now();
    struct list ops;
    struct list batches;
    list_init(&ops);
    list_init(&batches);
    list_splice(&ops, &server->pending);
    for (struct store_op *op; (op = pop_op(&ops));) {
        op->slot = slot_of(server, op->name);
        struct redis_node *node =
            op->asked_node ? op->asked_node : redis_route(server->redis, op->slot);
        struct primary *primary = primary_of(server, node);
        struct store_result refusal = {STORE_FAILED, .unsent = !op->has_run};
        enum admission admission = primary_admit(primary, op->verb, &refusal, now);
        if (admission == ADMIT_SEND) {
            add_to_batch(server, &batches, primary, op, now);
        } else if (admission == ADMIT_PARK) {
            list_append(&server->parked, &op->link);
        } else {
            op->done(op, &refusal, now);
        }
    }
    LIST_EACH (link, &batches) {
        struct batch *batch = CONTAINER_OF(link, struct batch, link);
        server->open[batch->slot] = NULL;
        send_batch(batch, now);
    }
}

static void submit(struct store *store, struct store_op *op)
{
    op->asked_node = NULL;
    op->attempts = 0;
    op->alone = op->has_run = false;
    send_later(CONTAINER_OF(store, struct server, store), op);
}

void server_wake(struct server *server)
{
    if (!list_empty(&server->parked)) {
        list_splice(server->pending.next, &server->parked);
        later_schedule(server->loop, &server->flush);
    }
}

static void send_deferred(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)events;
    struct server *server = timer->data;
    list_splice(&server->pending, &server->deferred);
    later_schedule(loop, &server->flush);
}

/* --- The deployment --- */

static void node_changed(void *context, struct redis_node *node)
{
    primary_link_changed(primary_of(context, node));
    if (redis_node_state(node) == REDIS_NODE_READY) {
        listener_start_early(context);
    }
    server_wake(context);
}

static void node_removed(void *context, struct redis_node *node)
{
    struct server *server = context;
    server_wake(server);
    LIST_EACH (link, &server->pending) {
        struct store_op *op = CONTAINER_OF(link, struct store_op, link);
        op->asked_node = op->asked_node == node ? NULL : op->asked_node;
    }
    primary_remove(node);
}

static void rerouted(void *context)
{
    server_wake(context);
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
        .store = {submit, listener_new, listener_free},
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
    list_init(&server->pending);
    list_init(&server->parked);
    list_init(&server->deferred);
    list_init(&server->early_listeners);
    server->open = must_allocate(calloc(REDIS_SLOTS, sizeof(struct batch *)));
    later_init(&server->flush, flush, server);
    ev_init(&server->defer, send_deferred);
    server->defer.data = server;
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
    list_splice(&server->pending, &server->parked);
    list_splice(&server->pending, &server->deferred);
    for (struct store_op *op; (op = pop_op(&server->pending));) {
        fail(op, "the sidecar is stopping", true, clock_now());
    }
    later_cancel(server->loop, &server->flush);
    ev_timer_stop(server->loop, &server->defer);
    free(server->open);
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
