/* What settings come to. Refusals and their messages are in tests/integration/process. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

#include "sidecar/process/config.h"

#define READ(...) read_words((const char *[]){"sidelockd", __VA_ARGS__, NULL})
#define READ_WITH_REDIS(...) READ("--redis", "redis://a", __VA_ARGS__)

enum {
    WORDS_MAX = 16,
};

static struct config config;
static char words[WORDS_MAX][256];

static void read_words(const char *const *given)
{
    char *argv[WORDS_MAX] = {0};
    for (size_t i = 0; given[i]; i++) {
        snprintf(words[i], sizeof words[i], "%s", given[i]);
        argv[i] = words[i];
    }
    config_free(&config);
    assert_int_equal(config_read(&config, argv), CONFIG_SERVE);
}

static int clear_environment(void **state)
{
    (void)state;
    return clearenv();
}

static void defaults_are_the_documented_ones(void **state)
{
    (void)state;
    READ("--redis=redis://a");
    assert_int_equal(config.store.ttl, 30 * SECOND);
    assert_int_equal(config.store.settle, 30 * SECOND);
    assert_string_equal(config.store.prefix, "sidelock:");
    assert_string_equal(config.store.identity, config.host_name);
    assert_int_equal(config.socket_mode, 0660);
    assert_int_equal(config.log_level, LOG_LEVEL_INFO);
    assert_null(config.metrics.port);
    assert_false(config.dev || config.store.redlock || config.store.allow_eviction);
}

static void each_file_reaches_its_own_field(void **state)
{
    (void)state;
    READ_WITH_REDIS("--redis-password-file=p", "--redis-ca=a", "--redis-cert=c", "--redis-key=k",
                    "--sentinel-user=u", "--sentinel-password-file=s");
    const struct redis_config *redis = &config.store.redis;
    assert_string_equal(redis->password_file, "p");
    assert_string_equal(redis->ca_file, "a");
    assert_string_equal(redis->certificate_file, "c");
    assert_string_equal(redis->key_file, "k");
    assert_string_equal(redis->sentinel_user, "u");
    assert_string_equal(redis->sentinel_password_file, "s");
}

static void a_flag_wins_over_its_variable(void **state)
{
    (void)state;
    setenv("SIDELOCK_REDIS", "redis://variable", 1);
    setenv("SIDELOCK_TTL", "nonsense", 1);
    setenv("SIDELOCK_REDISSON", "true", 1);
    setenv("SIDELOCK_SOCKET_MODE", "600", 1);
    READ_WITH_REDIS("--ttl", "5", "--redisson=false");
    assert_int_equal(config.store.redis.url_count, 1);
    assert_string_equal(config.store.redis.urls[0], "redis://a");
    assert_int_equal(config.store.ttl, 5 * SECOND);
    assert_string_equal(config.store.prefix, "sidelock:");
    assert_int_equal(config.socket_mode, 0600);
}

/* A stray CR in the prefix would give this pod locks of its own. */
static void untidy_input_reads_as_clean(void **state)
{
    (void)state;
    setenv("SIDELOCK_PREFIX", " {locks}:\r\n", 1);
    setenv("SIDELOCK_ALLOW_EVICTION", "Yes\r", 1);
    setenv("SIDELOCK_SETTLE", "", 1);
    READ_WITH_REDIS("-TTL", " 1.5 S", "--log_level=WARN", "--log-format", "JSON",
                    "--socket-mode=0o666");
    assert_string_equal(config.store.prefix, "{locks}:");
    assert_true(config.store.allow_eviction);
    assert_int_equal(config.store.settle, 30 * SECOND);
    assert_int_equal(config.store.ttl, 1500 * MILLISECOND);
    assert_int_equal(config.log_level, LOG_LEVEL_WARNING);
    assert_int_equal(config.log_format, LOG_FORMAT_JSON);
    assert_int_equal(config.socket_mode, 0666);
}

static void urls_part_at_spaces_and_before_schemes(void **state)
{
    (void)state;
    READ("--redis", "redis://a\n redis://:p,w@b, rediss://c,unix:///d", "--redis",
         "redis+sentinel://e:1,f:2/name");
    const char *expected[] = {"redis://a", "redis://:p,w@b", "rediss://c", "unix:///d",
                              "redis+sentinel://e:1,f:2/name"};
    assert_int_equal(config.store.redis.url_count, 5);
    for (size_t i = 0; i < 5; i++) {
        assert_string_equal(config.store.redis.urls[i], expected[i]);
    }
}

static void credentials_leave_argv_and_stay_in_the_settings(void **state)
{
    (void)state;
    READ("--redis=redis://me:p@ss@a/1", "--redis", "unix:///b?password=pass");
    assert_string_equal(words[1], "--redis=redis://*******@a/1");
    assert_string_equal(words[3], "unix:///b?*************");
    assert_string_equal(config.store.redis.urls[0], "redis://me:p@ss@a/1");
    assert_string_equal(config.store.redis.urls[1], "unix:///b?password=pass");
}

static void the_timeout_is_a_sixth_of_the_ttl_within_bounds(void **state)
{
    (void)state;
    READ_WITH_REDIS("--ttl=100ms");
    assert_int_equal(config.store.redis.timeout, 250 * MILLISECOND);
    READ_WITH_REDIS("--ttl=12s");
    assert_int_equal(config.store.redis.timeout, 2 * SECOND);
    READ_WITH_REDIS("--ttl=1d", "--settle=0");
    assert_int_equal(config.store.redis.timeout, 5 * SECOND);
}

static void dev_never_settles(void **state)
{
    (void)state;
    READ("--dev", "--ttl=5m", "--settle=1m");
    assert_int_equal(config.store.settle, 0);
    config_set_redis(&config, "unix:///private");
    assert_int_equal(config.store.redis.url_count, 1);
    assert_string_equal(config.store.redis.urls[0], "unix:///private");
}

static void redisson_has_no_prefix(void **state)
{
    (void)state;
    READ_WITH_REDIS("--redisson");
    assert_string_equal(config.store.prefix, "");
}

static void metrics_addresses_read_in_each_usual_form(void **state)
{
    (void)state;
    static const char *const hosts[][2] = {
        {":80", "any"},      {"80", "any"},
        {"*:80", "any"},     {"10.0.0.1:80", "10.0.0.1"},
        {"[::1]:80", "::1"}, {"http://localhost:80/metrics", "localhost"},
    };
    for (size_t i = 0; i < sizeof hosts / sizeof *hosts; i++) {
        READ_WITH_REDIS("--metrics", hosts[i][0]);
        assert_string_equal(config.metrics.host ? config.metrics.host : "any", hosts[i][1]);
        assert_string_equal(config.metrics.port, "80");
    }
    READ_WITH_REDIS("--metrics=Off");
    assert_null(config.metrics.port);
}

#define TEST(name) cmocka_unit_test_setup(name, clear_environment)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(defaults_are_the_documented_ones),
        TEST(each_file_reaches_its_own_field),
        TEST(a_flag_wins_over_its_variable),
        TEST(untidy_input_reads_as_clean),
        TEST(urls_part_at_spaces_and_before_schemes),
        TEST(credentials_leave_argv_and_stay_in_the_settings),
        TEST(the_timeout_is_a_sixth_of_the_ttl_within_bounds),
        TEST(dev_never_settles),
        TEST(redisson_has_no_prefix),
        TEST(metrics_addresses_read_in_each_usual_form),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
