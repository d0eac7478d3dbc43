/* Names, durations and socket paths as people type them. */
#include <stdlib.h>

#include "common/duration.h"
#include "common/name.h"
#include "common/socket_path.h"
#include "tests/unit/seeded.h"
#include "tests/unit/unit.h"

static void durations_are_read_in_many_spellings(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        nanos value;
    } cases[] = {
        {"250ms", 250 * MILLISECOND},
        {"1.5s", 1500 * MILLISECOND},
        {"1m30s", 90 * SECOND},
        {"30", 30 * SECOND},
        {" 2 Hours\r\n", 7200 * SECOND},
        {".5", 500 * MILLISECOND},
        {"0", 0},
        {"1M 30S", 90 * SECOND},
        {"850us", 850 * MICROSECOND},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        nanos value = -1;
        assert_null(duration_parse(cases[i].text, &value));
        assert_int_equal(value, cases[i].value);
    }
}

static void a_bad_duration_is_refused(void **state)
{
    (void)state;
    static const char *const cases[] = {"",     "-1s", "1,5s", "1e3",   "inf",
                                        "0x10", "s",   "1m30", "1.2.3", "99999999999999999999d"};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        nanos value;
        assert_non_null(duration_parse(cases[i], &value));
    }
}

static void a_formatted_duration_reads_back_nearly_the_same(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int i = 0; i < 20000; i++) {
        nanos duration = (nanos)(100 + seeded_below(&seed, 900)) * MICROSECOND
                         << seeded_below(&seed, 32);
        nanos read = 0;
        assert_null(duration_parse(duration_format(duration).text, &read));
        assert_true(llabs(read - duration) <= duration / 10);
    }
}

static void a_bad_name_is_refused_with_its_cause(void **state)
{
    (void)state;
    char longest[NAME_SIZE_MAX + 1];
    memset(longest, 'n', sizeof longest);
    assert_null(name_fault((struct text){longest, NAME_SIZE_MAX}));
    assert_null(name_fault(text_of("caf\xc3\xa9 {a} *\r\n")));
    assert_contains(name_fault((struct text){longest, sizeof longest}), "long");
    assert_contains(name_fault(text_of("")), "empty");
    assert_contains(name_fault((struct text){"a\0b", 3}), "NUL");
    assert_contains(name_fault(text_of(NAME_RESERVED "x")), NAME_RESERVED);
    static const char *const malformed[] = {"\xff", "\xc0\x80", "\xed\xa0\x80", "a\xe2\x82",
                                            "\xf4\x90\x80\x80"};
    for (size_t i = 0; i < sizeof malformed / sizeof *malformed; i++) {
        assert_contains(name_fault(text_of(malformed[i])), "UTF-8");
    }
}

static void escaped_text_cannot_steer_a_terminal(void **state)
{
    (void)state;
    uint64_t seed = 2;
    for (int round = 0; round < 20000; round++) {
        char raw[16];
        char escaped[4 * sizeof raw + 1];
        for (size_t i = 0; i < sizeof raw; i++) {
            raw[i] = (char)seeded_below(&seed, 256);
        }
        size_t room = 1 + seeded_below(&seed, sizeof escaped);
        struct text text = text_of(text_escape((struct text){raw, sizeof raw}, escaped, room));
        assert_true(text.size < room);
        assert_int_equal(text_valid_utf8(text), text.size);
        for (size_t i = 0; i < text.size; i++) {
            assert_true((unsigned char)escaped[i] >= ' ' && escaped[i] != '\x7f');
        }
        text_repair_utf8(raw, sizeof raw);
        assert_int_equal(text_valid_utf8((struct text){raw, sizeof raw}), sizeof raw);
    }
}

static void a_socket_path_may_be_written_as_a_url(void **state)
{
    (void)state;
    struct socket_path path;
    assert_null(socket_path_resolve(" unix:///run/a.sock\r\n", &path));
    assert_string_equal(path.address.sun_path, "/run/a.sock");
    setenv("SIDELOCK_SOCKET", "/run/b.sock", 1);
    assert_null(socket_path_resolve(" ", &path));
    assert_string_equal(path.address.sun_path, "/run/b.sock");
    char endless[200] = {0};
    memset(endless, '/', sizeof endless - 1);
    assert_contains(socket_path_resolve(endless, &path), "107");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(durations_are_read_in_many_spellings),
        cmocka_unit_test(a_bad_duration_is_refused),
        cmocka_unit_test(a_formatted_duration_reads_back_nearly_the_same),
        cmocka_unit_test(a_bad_name_is_refused_with_its_cause),
        cmocka_unit_test(escaped_text_cannot_steer_a_terminal),
        cmocka_unit_test(a_socket_path_may_be_written_as_a_url),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
