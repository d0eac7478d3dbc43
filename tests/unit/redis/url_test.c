#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <stdio.h>
#include <stdlib.h>

#include "sidecar/redis/url.h"

static void assert_describes(const char *text, const char *expected)
{
    struct url url;
    const char *error = url_parse(text, &url);
    if (error) {
        fail_msg("%s: %s", text, error);
    }
    char *description = url_describe(&url);
    assert_string_equal(description, expected);
    free(description);
    url_free(&url);
}

static void every_spelling_has_one_description(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"redis://cache", "redis://cache:6379"},
        {"cache", "redis://cache:6379"},
        {" REDIS://Cache:6380/ \r\n", "redis://cache:6380"},
        {"my_cache.svc.:7000", "redis://my_cache.svc.:7000"},
        {"valkeys://u:p@cache/3", "rediss://cache:6379/3"},
        {"redis://cache?db=2", "redis://cache:6379/2"},
        {"redis://[::1]:7000/1", "redis://[::1]:7000/1"},
        {"[FE80::1]", "redis://[fe80::1]:6379"},
        {"redis://a:1, b:2,a:1", "redis://a:1,b:2"},
        {"unix:///run/A%20b@c.sock?db=4", "unix:///run/A b@c.sock?db=4"},
        {"unix://:secret@/run/r.sock", "unix:///run/r.sock"},
        {"unix:/run/r.sock", "unix:///run/r.sock"},
        {"/run/r.sock", "unix:///run/r.sock"},
        {"redis+sentinel://a,[::1]:5/Main", "redis+sentinel://a:26379,[::1]:5/Main"},
        {"rediss+sentinel://:p@a/main/2", "rediss+sentinel://a:26379/main/2"},
        {"redis://cache/1?db=0", "redis://cache:6379"},
        /* StackExchange.Redis and Azure */
        {"c.redis.net:6380,password=k3y=,ssl=True,abortConnect=False", "rediss://c.redis.net:6380"},
        {"a:1, b:2, ssl = false, defaultDatabase=3,", "redis://a:1,b:2/3"},
        {"a,b:5,serviceName=main,password=p", "redis+sentinel://a:26379,b:5/main"},
        {"cache:1;password=p;ssl=true", "rediss://cache:1"},
        /* Lettuce and Spring */
        {"redis-sentinel://:p@a,b:5/2#main", "redis+sentinel://a:26379,b:5/main/2"},
        {"redis-sentinel://a#main", "redis+sentinel://a:26379/main"},
        {"rediss-sentinel://a/2?timeout=5s#main", "rediss+sentinel://a:26379/main/2"},
        {"redis-sentinel://a?sentinelMasterId=main", "redis+sentinel://a:26379/main"},
        {"redis-socket:///run/r.sock?database=1", "unix:///run/r.sock?db=1"},
        {"redis+ssl://cache?verifyPeer=NONE&clientName=shop", "rediss://cache:6379"},
        /* redis-py, ioredis and go-redis */
        {"rediss://cache/0?ssl_cert_reqs=required&socket_timeout=5", "rediss://cache:6379"},
        {"redis://cache?family=0&tls=true", "rediss://cache:6379"},
        {"redis://a:5/1?master_name=main&dial_timeout=3", "redis+sentinel://a:5/main/1"},
        {"redis+sentinel://a/ma#in", "redis+sentinel://a:26379/ma%23in"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_describes(cases[i][0], cases[i][1]);
    }
}

static void passwords_may_be_encoded_or_pasted(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"redis://me:p%40s%2Fs%25@h", "p@s/s%"},
        {"redis://me:a/b+c==@h", "a/b+c=="},
        {"redis://me:p@ss:#?@h", "p@ss:#?"},
        {"redis://me:100%@h", "100%"},
        {"me:a://b@h:1", "a://b"},
        {"redis://h?user=me&password=a%26b", "a&b"},
        {"h:1,user=me,password=a@b/c?d=%41;e#==,ssl=True", "a@b/c?d=%41;e#=="},
        {"redis://me:a,b=c@h", "a,b=c"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct url url;
        assert_null(url_parse(cases[i][0], &url));
        assert_string_equal(url.user, "me");
        assert_string_equal(url.password, cases[i][1]);
        assert_string_equal(url.hosts[0].host, "h");
        url_free(&url);
    }
}

static void sentinels_have_settings_of_their_own(void **state)
{
    (void)state;
    struct url url;
    assert_null(url_parse("rediss+sentinel://:a@h/m?sentinel_password=b&sentinel_tls=False", &url));
    assert_string_equal(url.password, "a");
    assert_string_equal(url.sentinel_password, "b");
    assert_true(url.tls);
    assert_false(url.sentinel_tls);
    url_free(&url);
    assert_null(url_parse("h,ssl=true,serviceName=m", &url));
    assert_true(url.sentinel_tls);
    url_free(&url);
}

static void each_fault_is_named(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "needs a host"},
        {"redis://", "needs a host"},
        {"redis://:hunter2@", "needs a host"},
        {"http://h", "scheme"},
        {"redis://me:hunter2", "port"},
        {"redis://h:0", "port"},
        {"redis://h:65536", "port"},
        {"redis://h:99999999999999999999999", "port"},
        {"redis://::1", "IPv6"},
        {"redis://[::1", "IPv6"},
        {"redis://[::1]7000", "IPv6"},
        {"redis://[name]:7000", "IPv6"},
        {"redis://two words", "needs a host"},
        {"redis://h/main", "database"},
        {"redis://h/-1", "database"},
        {"redis://h?colour=hunter2", URL_USUAL_FORM},
        {"rediss://h?ssl=false", "both on and off"},
        {"h,password=a,hunter2", URL_USUAL_FORM},
        {"h,password=a,hunter2=b", URL_USUAL_FORM},
        {"password=a@hunter2,h", URL_USUAL_FORM},
        {"host=h;port=1;password=hunter2", URL_USUAL_FORM},
        {"{host:h,password:a@hunter2", URL_USUAL_FORM},
        {"h:1:hunter2", URL_USUAL_FORM},
        {"rediss://h?ssl_ca_certs=/ca.pem", "--redis-ca"},
        {"redis://h?keyPrefix=a", "--prefix"},
        {"sentinel://:hunter2@h:1", "name is missing"},
        {"redis://h?password=hunter2@x", "%40"},
        {"redis://:hunter2%00@h", "NUL"},
        {"redis+sentinel://h:1", "name is missing"},
        {"unix://relative.sock", "absolute"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct url url;
        const char *error = url_parse(cases[i][0], &url);
        if (!error || !strstr(error, cases[i][1]) || strstr(error, "hunter2")) {
            fail_msg("%s: %s", cases[i][0], error ? error : "accepted");
        }
        url_free(&url);
    }
}

static void seeds_must_agree_in_all_but_their_hosts(void **state)
{
    (void)state;
    static const char *const others[] = {"redis://:p@b", "redis://:q@b", "rediss://:p@b",
                                         "redis://:p@b/1", "redis+sentinel://:p@b/m"};
    for (size_t i = 0; i < sizeof others / sizeof *others; i++) {
        struct url url;
        struct url other;
        assert_null(url_parse("redis://:p@a", &url));
        assert_null(url_parse(others[i], &other));
        assert_int_equal(url_merge(&url, &other) == NULL, i == 0);
        assert_int_equal(url.host_count, i == 0 ? 2 : 1);
        url_free(&url);
        url_free(&other);
    }
}

static void a_description_reads_back_as_itself(void **state)
{
    (void)state;
    static const char *const pieces[] = {"redis://", "rediss+sentinel://",
                                         "h",        "H2",
                                         ":",        "7",
                                         "/",        ",",
                                         "[::1]",    "@",
                                         "?",        "db=",
                                         "&",        "#"};
    unsigned seed = 1;
    unsigned accepted = 0;
    for (int round = 0; round < 50000; round++) {
        char text[256] = "";
        for (int count = rand_r(&seed) % 9, used = 0; count > 0; count--) {
            used += snprintf(text + used, sizeof text - (size_t)used, "%s",
                             pieces[(size_t)rand_r(&seed) % (sizeof pieces / sizeof *pieces)]);
        }
        struct url url;
        if (!url_parse(text, &url)) {
            char *description = url_describe(&url);
            assert_describes(description, description);
            free(description);
            accepted++;
        }
        url_free(&url);
    }
    assert_true(accepted > 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_spelling_has_one_description),
        cmocka_unit_test(passwords_may_be_encoded_or_pasted),
        cmocka_unit_test(sentinels_have_settings_of_their_own),
        cmocka_unit_test(each_fault_is_named),
        cmocka_unit_test(seeds_must_agree_in_all_but_their_hosts),
        cmocka_unit_test(a_description_reads_back_as_itself),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
