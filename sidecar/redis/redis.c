#include "sidecar/redis/redis.h"

#include "sidecar/process/must.h"
#include "sidecar/redis/deployment.h"
#include "sidecar/redis/tls.h"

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
    const char *server_name = config->server_name ? config->server_name : redis->url.server_name;
    if (redis->url.tls || redis->url.sentinel_tls) {
        redis->tls = tls_new(config, server_name, error);
        return redis->tls;
    }
    if (config->ca_file || config->certificate_file || config->key_file || server_name) {
        snprintf(error, REDIS_MESSAGE_SIZE,
                 "a TLS setting was given, but the --redis URL is not encrypted; begin it with "
                 "rediss:// or rediss+sentinel://");
        return false;
    }
    return true;
}

static bool may_become_usable(const struct login *login, char error[REDIS_MESSAGE_SIZE])
{
    char password[LOGIN_PASSWORD_SIZE];
    return (login->password_file && login_file_is_awaited(login->password_file)) ||
           login_password(login, password, error);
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

    return may_become_usable(&redis->server_profile.login, error) &&
           may_become_usable(&redis->sentinel_profile.login, error);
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
    if (!read_urls(&redis->url, config, error) || !prepare_tls(redis, config, error) ||
        !prepare_profiles(redis, config, error)) {
        free_configuration(redis);
        return NULL;
    }
    redis->description = url_describe(&redis->url);
    deployment_start(redis);
    return redis;
}

void redis_free(struct redis *redis)
{
    deployment_stop(redis);
    free_configuration(redis);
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

struct redis_password redis_password(const struct redis *redis)
{
    return redis->password;
}
