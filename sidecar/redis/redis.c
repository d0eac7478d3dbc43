#include "sidecar/redis/redis.h"

#include "sidecar/process/must.h"
#include "sidecar/redis/cluster.h"
#include "sidecar/redis/cluster_vote.h"
#include "sidecar/redis/node.h"
#include "sidecar/redis/pubsub.h"
#include "sidecar/redis/sentinel_group.h"
#include "sidecar/redis/transport.h"

static bool read_urls(struct url *url, const struct redis_config *config,
                      char error[REDIS_MESSAGE_SIZE])
{
    MUST(config->url_count > 0);
    const char *fault = url_parse(config->urls[0], url);
    for (size_t i = 1; !fault && i < config->url_count; i++) {
        struct url other;
        fault = url_parse(config->urls[i], &other);
        fault = fault ? fault : url_merge(url, &other);
        url_free(&other);
    }
    if (fault) {
        snprintf(error, REDIS_MESSAGE_SIZE, "bad --redis URL: %s", fault);
    }
    return !fault;
}

static bool prepare_tls(struct redis *redis, const struct redis_config *config,
                        char error[REDIS_MESSAGE_SIZE])
{
    if (redis->url.tls || redis->url.sentinel_tls) {
        redis->tls = tls_new(config, error);
        return redis->tls;
    }
    if (config->ca_file || config->certificate_file || config->key_file) {
        snprintf(error, REDIS_MESSAGE_SIZE,
                 "a TLS file was given, but the --redis URL is not encrypted; begin it with "
                 "rediss:// or rediss+sentinel://");
        return false;
    }
    return true;
}

static bool prepare_profiles(struct redis *redis, const struct redis_config *config,
                             char error[REDIS_MESSAGE_SIZE])
{
    const struct url *url = &redis->url;
    struct link_profile shared = {
        .loop = redis->loop, .alias = &url->hosts[0], .timeout = config->timeout};

    redis->server_profile = shared;
    redis->server_profile.database = url->database;
    redis->server_profile.tls = url->tls ? redis->tls : NULL;
    redis->server_profile.login =
        login_make(url->user, url->password, config->password_file,
                   "as redis://user:password@host or redis://:password@host, or with "
                   "--redis-password-file");

    redis->sentinel_profile = shared;
    redis->sentinel_profile.tls = url->sentinel_tls ? redis->tls : NULL;
    redis->sentinel_profile.login = login_make(
        config->sentinel_user ? config->sentinel_user : url->sentinel_user, url->sentinel_password,
        config->sentinel_password_file, "with --sentinel-password-file and --sentinel-user");

    char password[LOGIN_PASSWORD_SIZE];
    return login_password(&redis->server_profile.login, password, error) &&
           login_password(&redis->sentinel_profile.login, password, error);
}

static void free_configuration(struct redis *redis)
{
    login_free(&redis->server_profile.login);
    login_free(&redis->sentinel_profile.login);
    tls_free(redis->tls);
    url_free(&redis->url);
    free(redis->description);
    free(redis);
}

struct redis *redis_new(struct ev_loop *loop, const struct redis_config *config,
                        const struct redis_events *events, char error[REDIS_MESSAGE_SIZE])
{
    struct redis *redis = must_allocate(calloc(1, sizeof *redis));
    redis->loop = loop;
    redis->events = *events;
    list_init(&redis->cluster_votes);
    if (!read_urls(&redis->url, config, error) || !prepare_tls(redis, config, error) ||
        !prepare_profiles(redis, config, error)) {
        free_configuration(redis);
        return NULL;
    }
    redis->description = url_describe(&redis->url);
    redis->pubsub = pubsub_new(redis);
    redis->home = node_new(redis, &redis->url.hosts[0]);
    if (redis->url.group) {
        redis->sentinels = sentinel_group_new(redis);
    }
    if (!redis->sentinels && redis->url.host_count > 1) {
        redis->cluster = cluster_new(redis);
    } else {
        node_start(redis->home);
    }
    return redis;
}

void redis_free(struct redis *redis)
{
    redis->closing = true;
    node_stop(redis->home);
    if (redis->cluster) {
        cluster_free(redis->cluster);
        redis->cluster = NULL;
        cluster_votes_abandon(redis);
    }
    if (redis->sentinels) {
        sentinel_group_free(redis->sentinels);
    }
    node_free(redis->home);
    pubsub_free(redis->pubsub);
    free_configuration(redis);
}

enum redis_topology redis_topology(const struct redis *redis)
{
    if (redis->cluster) {
        return REDIS_CLUSTER;
    }
    return redis->sentinels ? REDIS_SENTINEL : REDIS_SINGLE;
}

const char *redis_describe(const struct redis *redis)
{
    return redis->description;
}

int redis_database(const struct redis *redis)
{
    return redis->url.database;
}

bool redis_sharded_pubsub(const struct redis *redis)
{
    return redis->sharded_pubsub;
}

uint64_t redis_reconnects(const struct redis *redis)
{
    return redis->reconnects;
}

struct redis_node *redis_route(struct redis *redis, uint16_t slot)
{
    struct redis_node *node = redis->cluster ? cluster_route(redis->cluster, slot) : NULL;
    return node ? node : redis->home;
}

void redis_refresh_routes(struct redis *redis)
{
    cluster_refresh(redis->cluster);
}

size_t redis_node_count(const struct redis *redis)
{
    size_t count = redis->cluster ? cluster_node_count(redis->cluster) : 0;
    return count > 0 ? count : 1;
}

struct redis_node *redis_node_at(struct redis *redis, size_t index)
{
    MUST(index < redis_node_count(redis));
    bool mapped = redis->cluster && cluster_node_count(redis->cluster) > 0;
    return mapped ? cluster_node_at(redis->cluster, index) : redis->home;
}

static bool starts(const char *error, const char *code)
{
    return text_starts_with(text_of(error), text_of(code));
}

struct redis_node *redis_note_error(struct redis_node *node, const char *error)
{
    struct cluster *cluster = node->redis->cluster;
    if (starts(error, "MOVED ") || starts(error, "ASK ")) {
        if (cluster) {
            return cluster_redirect(cluster, node, error);
        }
        node_drop(node, "it redirects like a Cluster; allow HELLO and CLUSTER SLOTS, and restart "
                        "the sidecar");
    } else if (strstr(error, "READONLY")) {
        node_drop_replica(node);
    } else if (strstr(error, "NOAUTH")) {
        node_drop(node, "it wants a password again (NOAUTH)");
    } else if (cluster && starts(error, "CLUSTERDOWN")) {
        cluster_refresh(cluster);
    }
    return NULL;
}
