#include <fcntl.h>
#include <limits.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>
#include <jansson.h>

#include "common/text.h"
#include "sidecar/process/log.h"

static int real_stderr, reader;

static int capture(void **state)
{
    (void)state;
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    reader = ends[0];
    fcntl(reader, F_SETFL, O_NONBLOCK);
    real_stderr = dup(STDERR_FILENO);
    dup2(ends[1], STDERR_FILENO);
    close(ends[1]);
    log_configure(LOG_LEVEL_INFO, LOG_FORMAT_TEXT);
    return 0;
}

static int restore(void **state)
{
    (void)state;
    dup2(real_stderr, STDERR_FILENO);
    close(real_stderr);
    close(reader);
    return 0;
}

/* All that was logged since the last call. */
static const char *logged(void)
{
    static char text[2 * 1024 * 1024];
    ssize_t size = read(reader, text, sizeof text - 1);
    text[size > 0 ? size : 0] = '\0';
    return text;
}

static void a_message_cannot_forge_a_line(void **state)
{
    (void)state;
    log_debug("hidden");
    log_warning("%s", "a\nb\x1b[2J\xff");
    assert_string_equal(strchr(logged(), ' '), " warning: a\\x0ab\\x1b[2J\\xff\n");
}

static void any_bytes_make_one_line_of_json(void **state)
{
    (void)state;
    log_configure(LOG_LEVEL_INFO, LOG_FORMAT_JSON);
    static const char awkward[] = "\"\\\n\xc3\xa9\xe2\x80\xae\xff a";
    unsigned seed = 1;
    for (int round = 0; round < 300; round++) {
        char message[2 * PIPE_BUF] = {0}, escaped[4 * sizeof message];
        size_t variety = 1 + (size_t)rand_r(&seed) % (sizeof awkward - 1);
        for (size_t i = (size_t)rand_r(&seed) % sizeof message; i-- > 0;) {
            message[i] = awkward[(size_t)rand_r(&seed) % variety];
        }
        log_error("%s", message);
        const char *line = logged();
        assert_ptr_equal(strchr(line, '\n'), line + strlen(line) - 1);
        json_t *record = json_loads(line, 0, NULL);
        assert_string_equal(json_string_value(json_object_get(record, "level")), "error");
        assert_true(
            text_starts_with(text_of(text_escape(text_of(message), escaped, sizeof escaped)),
                             text_of(json_string_value(json_object_get(record, "message")))));
        json_decref(record);
    }
}

static bool shows(const json_t *value, struct text given)
{
    char escaped[8 * PIPE_BUF];
    struct text whole = text_of(text_escape(given, escaped, sizeof escaped));
    struct text shown = text_of(json_string_value(value));
    if (shown.size >= 3 && strcmp(shown.data + shown.size - 3, "...") == 0) {
        return text_starts_with(whole, (struct text){shown.data, shown.size - 3});
    }
    return text_equal(shown, whole);
}

static void any_texts_in_fields_make_one_line_of_json(void **state)
{
    (void)state;
    log_configure(LOG_LEVEL_INFO, LOG_FORMAT_JSON);
    static const char awkward[] = "a\"\\\n\xc3\xa9\xf0\x9f\x94\x92\x7f";
    unsigned seed = 1;
    for (int round = 0; round < 1000; round++) {
        char bytes[2048];
        size_t variety = 1 + (size_t)rand_r(&seed) % (sizeof awkward - 1);
        for (size_t i = 0; i < sizeof bytes; i++) {
            bytes[i] = awkward[i % variety];
        }
        struct text texts[64];
        size_t longest = (size_t)2 << rand_r(&seed) % 11;
        for (size_t i = 0; i < 64; i++) {
            texts[i] = (struct text){bytes, (size_t)rand_r(&seed) % longest};
        }
        const struct log_field list = {"list", LOG_TEXTS, .texts = texts, .number = 64};
        const struct log_field fields[] = {list,
                                           list,
                                           {"text", LOG_TEXT, .texts = texts},
                                           {"ms", LOG_MILLISECONDS, .number = 12004999}};
        log_fields(LOG_LEVEL_INFO, "event", fields, sizeof fields / sizeof *fields);

        const char *line = logged();
        assert_in_range(strlen(line), 1, 3 * LOG_TEXTS_SIZE_MAX + 128);
        assert_non_null(strstr(line, ",\"ms\":12.004}\n"));
        json_t *record = json_loads(line, 0, NULL);
        assert_true(shows(json_object_get(record, "text"), texts[0]));
        const json_t *shown = json_object_get(record, "list");
        size_t count = json_array_size(shown);
        for (size_t i = 0; i < count; i++) {
            assert_true(shows(json_array_get(shown, i), texts[i]));
        }
        assert_true(count == 64 || strstr(line, "...\"]"));
        json_decref(record);
    }
}

static void a_stalled_reader_costs_lines_which_are_counted(void **state)
{
    (void)state;
    int missing = 50000;
    for (int i = 0; i < missing; i++) {
        log_info("nobody is reading");
    }
    for (const char *at = logged(); (at = strchr(at, '\n')); at++) {
        missing--;
    }
    char report[64];
    snprintf(report, sizeof report, "dropped %d log lines", missing);
    log_info("reading again");
    const char *lines = logged();
    assert_non_null(strstr(lines, report));
    assert_non_null(strstr(lines, "reading again"));
}

static void a_closed_stream_is_not_left_for_a_socket_to_take(void **state)
{
    (void)state;
    close(STDERR_FILENO);
    log_configure(LOG_LEVEL_INFO, LOG_FORMAT_TEXT);
    assert_int_not_equal(fcntl(STDERR_FILENO, F_GETFD), -1);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, capture, restore)

int main(void)
{
    alarm(60); /* a log that blocks must fail, not hang */
    const struct CMUnitTest tests[] = {
        TEST(a_message_cannot_forge_a_line),
        TEST(any_bytes_make_one_line_of_json),
        TEST(any_texts_in_fields_make_one_line_of_json),
        TEST(a_stalled_reader_costs_lines_which_are_counted),
        TEST(a_closed_stream_is_not_left_for_a_socket_to_take),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
