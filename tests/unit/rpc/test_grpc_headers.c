#include "sidecar/rpc/grpc_headers.h"
#include "tests/unit/rpc/fixture.h"

static void timeouts_are_read_in_each_unit(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        nanos timeout;
    } cases[] = {
        {"2H", 7200 * SECOND},   {"2M", 120 * SECOND}, {"2S", 2 * SECOND}, {"2m", 2 * MILLISECOND},
        {"2u", 2 * MICROSECOND}, {"00000002n", 2},     {"0S", 0},          {"99999999H", NEVER - 1},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        nanos timeout = -1;
        assert_true(grpc_timeout_parse(text_of(cases[i].text), &timeout));
        assert_int_equal(timeout, cases[i].timeout);
    }
}

static void malformed_timeouts_are_refused(void **state)
{
    (void)state;
    static const char *const cases[] = {"", "S", "5", "5s", "-5S", "1.5S", " 5S", "123456789n"};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        nanos timeout;
        assert_false(grpc_timeout_parse(text_of(cases[i]), &timeout));
    }
}

static void messages_are_percent_encoded(void **state)
{
    (void)state;
    char out[64] = "";
    grpc_message_encode(text_of(" 5% of \xc3\xa9\n "), out);
    assert_string_equal(out, "%205%25 of %C3%A9%0A%20");
}

static bool is_grpc(const char *content_type)
{
    struct grpc_request request = {0};
    grpc_request_add(&request, text_of("content-type"), text_of(content_type));
    return request.is_grpc;
}

static void only_grpc_content_types_pass(void **state)
{
    (void)state;
    assert_true(is_grpc("application/grpc"));
    assert_true(is_grpc("application/grpc+proto"));
    assert_true(is_grpc("Application/GRPC; charset=utf-8"));
    assert_false(is_grpc("application/grpc-web"));
    assert_false(is_grpc("application/json"));
    assert_false(is_grpc(""));
}

static void paths_split_at_their_last_slash(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"/a.B/C", "a.B", "C"}, {"/a/b/C", "a/b", "C"}, {"//", "", ""},
        {"a/C", "a/C", ""},     {"/C", "/C", ""},       {"", "", ""},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct grpc_request request = {0};
        struct text service;
        struct text method;
        grpc_request_add(&request, text_of(":path"), text_of(cases[i][0]));
        grpc_request_route(&request, &service, &method);
        assert_true(text_equal(service, text_of(cases[i][1])));
        assert_true(text_equal(method, text_of(cases[i][2])));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(timeouts_are_read_in_each_unit),
        cmocka_unit_test(malformed_timeouts_are_refused),
        cmocka_unit_test(messages_are_percent_encoded),
        cmocka_unit_test(only_grpc_content_types_pass),
        cmocka_unit_test(paths_split_at_their_last_slash),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
