#include "tests/simulation/protocol.h"

#include "sidecar/store/answer.h"
#include "sidecar/store/listener.h"
#include "sidecar/store/request.h"

/* --- As much of sidecar/redis/redis.h as the store's files here need --- */

struct redis {
    const char *message; /* that a new subscription hears */
};

struct redis_node {
    struct script *script;
    const struct command_context *context;
};

enum redis_topology redis_topology(const struct redis *redis)
{
    (void)redis;
    return REDIS_SINGLE;
}

int redis_database(const struct redis *redis)
{
    (void)redis;
    return 0;
}

bool redis_sharded_pubsub(const struct redis *redis)
{
    (void)redis;
    return false;
}

void redis_send(struct redis_node *node, size_t count, const struct text *words,
                redis_reply_fn *answered, void *argument)
{
    answered(argument, script_call(node->script, node->context, count, words));
}

struct redis_subscription *redis_subscribe(struct redis *redis, struct text name, bool sharded,
                                           redis_message_fn *received, void *argument)
{
    (void)name;
    (void)sharded;
    struct text message = text_of(redis->message);
    received(argument, &message);
    return NULL;
}

void redis_unsubscribe(struct redis_subscription *subscription)
{
    (void)subscription;
}

/* --- Operations and news --- */

struct exchange {
    struct batch batch;
    const struct schedule *schedule;
    struct store_op op;
    struct store_result result;
};

static void answered(void *batch, const redisReply *reply)
{
    struct exchange *exchange = CONTAINER_OF(batch, struct exchange, batch);
    struct answer answer;
    answer_read(&answer, &exchange->op, reply->element[0]);
    REQUIRE(exchange->schedule, answer.result.outcome != STORE_FAILED, "a working script", "%s",
            answer.result.message);
    exchange->result = answer.result;
    exchange->result.holder = text_of("pod");
    exchange->result.message = answer.result.message ? "the numbers of permits differ" : NULL;
}

struct store_result protocol_run(struct script *script, const struct command_context *context,
                                 struct caller caller, struct store_op op)
{
    struct redis_node node = {script, context};
    struct server server = {
        .config = {.redlock = caller.redlock, .prefix = "", .identity = "pod", .ttl = caller.ttl}};
    struct primary primary = {.server = &server, .node = &node, .has_script = true};
    struct exchange exchange = {
        .batch = {.size = 1, .primary = &primary, .settling = caller.settling},
        .schedule = context->keyspace->schedule,
        .op = op,
    };
    exchange.op.asked_node = NULL;
    exchange.op.alone = false;
    list_init(&exchange.batch.ops);
    list_append(&exchange.batch.ops, &exchange.op.link);
    request_send(&exchange.batch, answered);
    return exchange.result;
}

static void heard(void *news, enum store_news kind, uint64_t serial, nanos now)
{
    (void)now;
    *(struct news *)news = (struct news){kind, serial};
}

struct news protocol_read_news(const char *message, uint64_t instance)
{
    struct redis redis = {message};
    struct server server = {
        .config = {.prefix = "", .instance = instance}, .redis = &redis, .topology_known = true};
    list_init(&server.listeners);
    struct news news = {STORE_NEWS_CHANGED, 0};
    listener_free(&server.store, listener_new(&server.store, text_of(""), heard, &news));
    return news;
}
