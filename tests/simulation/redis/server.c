#include "tests/simulation/redis/server.h"

#include "sidecar/process/must.h"
#include "sidecar/redis/reply.h"
#include "tests/simulation/redis/info.h"
#include "tests/simulation/redis/redirection.h"
#include "tests/simulation/redis/script.h"

/* Large enough for tokens to have as many digits as real ones. */
#define EPOCH_US INT64_C(1800000000000000)

struct channel {
    struct list link;
    struct text name;
    bool sharded;
};

/* --- Its identity and its clock --- */

static void draw_id(struct server *server, char id[SERVER_ID_SIZE])
{
    for (unsigned i = 0; i < SERVER_ID_SIZE - 1; i++) {
        id[i] = "0123456789abcdef"[random_below(server->deployment->schedule, 16)];
    }
}

void server_draw_replid(struct server *server, const char *former)
{
    memmove(server->former_replid, former, SERVER_ID_SIZE);
    draw_id(server, server->replid);
}

void server_draw_identity(struct server *server)
{
    draw_id(server, server->run_id);
    server_draw_replid(server, "0000000000000000000000000000000000000000");
}

int64_t server_now_us(const struct server *server)
{
    nanos passed = server->deployment->schedule->now - SCHEDULE_START;
    return EPOCH_US + server->clock_offset_us +
           passed * (1000 + server->clock_gain) / 1000 / MICROSECOND;
}

nanos server_moment_after(const struct server *server, int64_t milliseconds)
{
    int64_t passed_us = (milliseconds + 1) * 1000 - EPOCH_US - server->clock_offset_us;
    return SCHEDULE_START + passed_us * MICROSECOND * 1000 / (1000 + server->clock_gain);
}

struct hash *server_find(struct server *server, struct text key)
{
    return keyspace_find(&server->keyspace, key, server_now_us(server) / 1000);
}

/* --- Clients and their subscriptions --- */

void server_accept(struct server *server, struct client *client)
{
    client->server = server;
    list_init(&client->channels);
    list_append(&server->clients, &client->link);
}

void server_forget(struct client *client)
{
    list_remove(&client->link);
}

void server_drop_clients(struct server *server, bool silently)
{
    for (struct list *link; (link = list_pop(&server->clients));) {
        struct client *client = CONTAINER_OF(link, struct client, link);
        client->dropped(client, silently);
    }
}

static struct channel *find_channel(struct client *client, struct text name, bool sharded)
{
    LIST_EACH (link, &client->channels) {
        struct channel *channel = CONTAINER_OF(link, struct channel, link);
        if (channel->sharded == sharded && text_equal(channel->name, name)) {
            return channel;
        }
    }
    return NULL;
}

static int tell_clients(struct server *server, struct text name, struct text message, bool sharded)
{
    int told = 0;
    LIST_EACH (link, &server->clients) {
        struct client *client = CONTAINER_OF(link, struct client, link);
        const struct channel *channel = find_channel(client, name, sharded);
        if (channel) {
            client->pushed(client, channel->name, &message);
            told++;
        }
    }
    return told;
}

int server_publish(struct server *server, struct text channel, struct text message, bool sharded)
{
    struct deployment *deployment = server->deployment;
    TRACE(deployment->schedule, "  redis %u publishes on %.*s: %.*s", server->number,
          TEXT_ARGS(channel), TEXT_ARGS(message));
    message = schedule_keep(deployment->schedule, message);
    bool on_the_bus = deployment->topology == TOPOLOGY_CLUSTER && !sharded;
    for (unsigned i = 0; i < deployment->server_count; i++) {
        struct server *other = deployment->servers[i];
        bool replicates = other->is_replica && other->shard->primary == server;
        if (other != server && (replicates || (on_the_bus && other->map == server->map))) {
            tell_clients(other, channel, message, sharded);
        }
    }
    return tell_clients(server, channel, message, sharded);
}

void server_end_subscriptions(struct server *server)
{
    LIST_EACH (each, &server->clients) {
        struct client *client = CONTAINER_OF(each, struct client, link);
        LIST_EACH (link, &client->channels) {
            struct channel *channel = CONTAINER_OF(link, struct channel, link);
            if (channel->sharded && redirection_for_channel(client, channel->name)) {
                list_remove(link);
                client->pushed(client, channel->name, NULL);
            }
        }
    }
}

/* --- Commands --- */

static const redisReply *reply(struct client *client, int type, struct text text)
{
    struct schedule *schedule = client->server->deployment->schedule;
    redisReply *made = schedule_allocate(schedule, sizeof *made);
    made->type = type;
    made->str = (char *)schedule_keep(schedule, text).data;
    made->len = text.size;
    return made;
}

static const redisReply *ok_unless(struct client *client, const char *error)
{
    return reply(client, error ? REDIS_REPLY_ERROR : REDIS_REPLY_STATUS,
                 text_of(error ? error : "OK"));
}

/* Unlike Redis it counts a client's subscriptions to one channel, which spares the client that. */
static const redisReply *subscribe(struct client *client, struct text name, bool sharded)
{
    const char *error = sharded ? redirection_for_channel(client, name) : NULL;
    if (!error) {
        struct channel *channel =
            schedule_allocate(client->server->deployment->schedule, sizeof *channel);
        *channel = (struct channel){.name = name, .sharded = sharded};
        list_append(&client->channels, &channel->link);
    }
    return ok_unless(client, error);
}

static const redisReply *unsubscribe(struct client *client, struct text name, bool sharded)
{
    struct channel *channel = find_channel(client, name, sharded);
    if (channel) {
        list_remove(&channel->link);
    }
    return ok_unless(client, NULL);
}

/* Replication is only done when somebody reads the replica. */
static void catch_up(struct server *replica, const struct server *primary)
{
    keyspace_copy(&replica->keyspace, &primary->keyspace);
    memcpy(replica->replid, primary->replid, SERVER_ID_SIZE);
    memcpy(replica->former_replid, primary->former_replid, SERVER_ID_SIZE);
}

static const redisReply *evaluate(struct client *client, bool by_digest, size_t count,
                                  const struct text *words)
{
    struct server *server = client->server;
    struct scripts *scripts = server->deployment->scripts;
    size_t key_count = (size_t)reply_digits(words[2]);
    if (server->is_replica && server != server->shard->primary) {
        catch_up(server, server->shard->primary);
    }
    const char *error = redirection_for_keys(client, key_count, words + 3);
    if (error) {
        return ok_unless(client, error);
    }
    int script = by_digest ? scripts_find(scripts, words[1]) : scripts_add(scripts, words[1]);
    if (script < 0 || (by_digest && !(server->scripts >> script & 1))) {
        return ok_unless(client, "NOSCRIPT No matching script. Please use EVAL.");
    }
    server->scripts |= 1U << script;
    return scripts_call(scripts, script, client, key_count, count - 3, words + 3);
}

static bool is(struct text word, const char *name)
{
    return text_equal(word, text_of(name));
}

static const redisReply *dispatch(struct client *client, size_t count, const struct text *words)
{
    struct server *server = client->server;
    struct text name = words[0];
    if (is(name, "EVALSHA") || is(name, "EVAL")) {
        return evaluate(client, is(name, "EVALSHA"), count, words);
    }
    if (is(name, "SUBSCRIBE") || is(name, "SSUBSCRIBE")) {
        return subscribe(client, words[1], is(name, "SSUBSCRIBE"));
    }
    if (is(name, "UNSUBSCRIBE") || is(name, "SUNSUBSCRIBE")) {
        return unsubscribe(client, words[1], is(name, "SUNSUBSCRIBE"));
    }
    if (is(name, "INFO") && count == 2) {
        char text[INFO_TEXT_SIZE];
        return reply(client, REDIS_REPLY_STRING, info_section(server, words[1].data, text));
    }
    if (is(name, "ROLE")) {
        return reply(client, REDIS_REPLY_STATUS, text_of(server->is_replica ? "slave" : "master"));
    }
    REQUIRE(server->deployment->schedule, is(name, "PING") || is(name, "ASKING"),
            "a working script", "the simulated Redis lacks the command %s", name.data);
    return ok_unless(client, NULL);
}

const redisReply *server_execute(struct client *client, size_t count, const struct text *words)
{
    const redisReply *answer = dispatch(client, count, words);
    client->asking = is(words[0], "ASKING");
    return answer;
}
