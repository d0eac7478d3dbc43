/* What the library answers by itself, with no sidecar. */
#include <setjmp.h>
#include <sidelock.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

static char folder[] = "/tmp/sidelock-test-XXXXXX";

static int make_folder(void **state)
{
    (void)state;
    return mkdtemp(folder) ? 0 : -1;
}

static int remove_folder(void **state)
{
    (void)state;
    return rmdir(folder);
}

static int open_handle(void **state)
{
    char path[64];
    snprintf(path, sizeof path, " unix://%s/absent.sock\r\n", folder);
    return sidelock_open((sidelock **)state, path);
}

static int close_handle(void **state)
{
    sidelock_close(*state);
    return 0;
}

static void assert_says(const char *words)
{
    if (!strstr(sidelock_last_error(), words)) {
        fail_msg("\"%s\" is not in \"%s\"", words, sidelock_last_error());
    }
}

static void assert_refused(sidelock *sl, const char *name, const sidelock_lock_options *options,
                           const char *words)
{
    sidelock_lease lease = {1, 1};
    assert_int_equal(sidelock_lock(sl, name, SIDELOCK_FOREVER, options, &lease), SIDELOCK_INVALID);
    assert_says(words);
    assert_true(lease.id == 0 && lease.token == 0);

    uint64_t request = 1;
    sidelock_event event;
    assert_int_equal(sidelock_lock_async(sl, name, 0, options, NULL, &request), SIDELOCK_INVALID);
    assert_int_equal(request, 0);
    assert_false(sidelock_next_event(sl, &event));
}

static void bad_names_are_refused(void **state)
{
    char too_long[1026] = {0};
    memset(too_long, 'n', sizeof too_long - 1);
    const char *const cases[][2] = {
        {NULL, "empty"},
        {"", "empty"},
        {too_long, "1024"},
        {"caf\xe9", "UTF-8"},
        {"__sidelock__x", "reserved"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const char *name = cases[i][0];
        assert_refused(*state, name, NULL, cases[i][1]);
        sidelock_lock_options more = {.more_names = &name, .more_name_count = 1};
        assert_refused(*state, "fine", &more, cases[i][1]);

        sidelock_lock_report *lock;
        sidelock_watch *watch;
        assert_int_equal(sidelock_inspect(*state, name, &lock), SIDELOCK_INVALID);
        assert_int_equal(sidelock_watch_open(*state, name, &watch), SIDELOCK_INVALID);
        assert_int_equal(sidelock_revoke(*state, name, 0, NULL), SIDELOCK_INVALID);
        assert_true(!lock && !watch);
    }
}

static void bad_options_are_refused(void **state)
{
    const struct {
        sidelock_lock_options options;
        const char *words;
    } cases[] = {
        {{.once_ms = -1}, "negative"},
        {{.size = 3}, "SIDELOCK_LOCK_OPTIONS_INIT"},
        {{.size = SIZE_MAX}, "SIDELOCK_LOCK_OPTIONS_INIT"},
        {{.shared = true, .permits = 2}, "only one"},
        {{.permits = 100001}, "100000"},
        {{.more_name_count = 64}, "64"},
        {{.more_name_count = 1}, "NULL"},
        {{.max_hold_ms = -1}, "negative"},
        {{.min_hold_ms = -1}, "negative"},
        {{.crash_delay_ms = INT64_MIN}, "negative"},
        {{.owner = "\xff"}, "UTF-8"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_refused(*state, "name", &cases[i].options, cases[i].words);
    }
    sidelock_lease lease;
    assert_int_equal(sidelock_lock(*state, "name", -1, NULL, &lease), SIDELOCK_INVALID);
    assert_says("SIDELOCK_FOREVER");
}

static void later_options_work_unless_an_addition_is_used(void **state)
{
    struct {
        sidelock_lock_options known;
        int64_t addition;
    } later = {{.size = sizeof later}, 0};
    sidelock_lease lease;
    assert_int_equal(sidelock_lock(*state, "name", 0, &later.known, &lease), SIDELOCK_UNAVAILABLE);
    later.addition = 1;
    assert_refused(*state, "name", &later.known, "upgrade");
}

static void a_missing_socket_is_named_with_its_remedy(void **state)
{
    sidelock_lease lease;
    assert_int_equal(sidelock_lock(*state, "name", 0, NULL, &lease), SIDELOCK_UNAVAILABLE);
    assert_says("/absent.sock: the socket does not exist; start sidelockd");
    assert_int_equal(sidelock_lock(*state, "name", 30, NULL, &lease), SIDELOCK_UNAVAILABLE);
    assert_says("start sidelockd");
    assert_int_equal(sidelock_ping(*state, NULL), SIDELOCK_UNAVAILABLE);
    assert_says("start sidelockd");
}

static void leases_that_never_were_are_harmless(void **state)
{
    uint64_t request;
    assert_int_equal(sidelock_lock_async(*state, "name", SIDELOCK_FOREVER, NULL, NULL, &request),
                     SIDELOCK_OK);
    const sidelock_lease *leases[] = {NULL, &(sidelock_lease){0}, &(sidelock_lease){request, 0}};
    for (size_t i = 0; i < sizeof leases / sizeof(void *); i++) {
        assert_false(sidelock_held(*state, leases[i]));
        assert_int_equal(sidelock_valid_for(*state, leases[i]), 0);
        assert_int_equal(sidelock_lost(*state, leases[i], NULL), SIDELOCK_LOSS_NONE);
        assert_int_equal(sidelock_unlock(*state, leases[i]), SIDELOCK_NOT_HELD);
        assert_int_equal(sidelock_unlock_async(*state, leases[i], true, NULL), SIDELOCK_NOT_HELD);
        assert_int_equal(sidelock_downgrade(*state, leases[i]), SIDELOCK_NOT_HELD);
    }
    assert_true(sidelock_cancel(*state, request));
    assert_false(sidelock_cancel(*state, request));
}

static void null_is_refused_or_ignored(void **state)
{
    sidelock_lease lease = {0};
    assert_int_equal(sidelock_open(NULL, NULL), SIDELOCK_INVALID);
    assert_int_equal(sidelock_lock(NULL, "name", 0, NULL, &lease), SIDELOCK_INVALID);
    assert_int_equal(sidelock_lock(*state, "name", 0, NULL, NULL), SIDELOCK_INVALID);
    assert_int_equal(sidelock_unlock(NULL, &lease), SIDELOCK_INVALID);
    assert_int_equal(sidelock_ping(NULL, NULL), SIDELOCK_INVALID);
    assert_int_equal(sidelock_status(*state, NULL), SIDELOCK_INVALID);
    assert_int_equal(sidelock_watch_next(NULL, 0, NULL), SIDELOCK_INVALID);
    assert_int_equal(sidelock_fd(NULL), -1);
    assert_false(sidelock_held(NULL, &lease));
    sidelock_shutdown(NULL);
    sidelock_close(NULL);
    sidelock_watch_close(NULL);
    sidelock_free(NULL);
}

static void a_long_socket_path_is_refused(void **state)
{
    char path[200] = {0};
    memset(path, 'p', sizeof path - 1);
    sidelock *sl = *state;
    assert_int_equal(sidelock_open(&sl, path), SIDELOCK_INVALID);
    assert_null(sl);
    assert_says("107");
}

static void unread_events_are_bounded(void **state)
{
    size_t accepted = 0;
    uint64_t request;
    while (sidelock_lock_async(*state, "n", SIDELOCK_FOREVER, NULL, NULL, &request) == 0) {
        assert_true(sidelock_cancel(*state, request));
        assert_true(++accepted <= 262144);
    }
    assert_int_equal(accepted, 262144);
    assert_says("sidelock_next_event");
    sidelock_event event;
    assert_true(sidelock_next_event(*state, &event));
    assert_int_equal(sidelock_lock_async(*state, "n", 0, NULL, NULL, NULL), SIDELOCK_OK);
}

#define WITH_HANDLE(test) cmocka_unit_test_setup_teardown(test, open_handle, close_handle)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_HANDLE(bad_names_are_refused),
        WITH_HANDLE(bad_options_are_refused),
        WITH_HANDLE(later_options_work_unless_an_addition_is_used),
        WITH_HANDLE(a_missing_socket_is_named_with_its_remedy),
        WITH_HANDLE(leases_that_never_were_are_harmless),
        WITH_HANDLE(null_is_refused_or_ignored),
        WITH_HANDLE(a_long_socket_path_is_refused),
        WITH_HANDLE(unread_events_are_bounded),
    };
    return cmocka_run_group_tests(tests, make_folder, remove_folder);
}
