/* The library's timers and heartbeats, against the obvious slow way to do the same. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "client/timers.h"
#include "client/validity.h"

enum {
    SEEDS = 50,
    STEPS = 400,
    TIMERS = 40,
};

static nanos earliest(const struct timer *all, const bool *added)
{
    nanos at = NEVER;
    for (size_t i = 0; i < TIMERS; i++) {
        at = added[i] ? clock_min(at, all[i].at) : at;
    }
    return at;
}

static void timers_give_the_earliest(void **state)
{
    (void)state;
    for (unsigned seed = 1; seed <= SEEDS; seed++) {
        unsigned random = seed;
        struct timers timers = {0};
        struct timer all[TIMERS];
        bool added[TIMERS] = {0};
        for (int step = 0; step < STEPS; step++) {
            int i = rand_r(&random) % TIMERS;
            if (!added[i]) {
                assert_true(added[i] = timers_add(&timers, &all[i]));
            } else if (rand_r(&random) % 4 == 0) {
                timers_remove(&timers, &all[i]);
                added[i] = false;
            } else {
                timers_set(&timers, &all[i], rand_r(&random) % 100);
            }
            nanos at = earliest(all, added);
            assert_int_equal(timers_next(&timers), at);
            assert_null(timers_due(&timers, at - 1));
            assert_true(at == NEVER || timers_due(&timers, at)->at == at);
        }
        timers_free(&timers);
    }
}

/* `drift` is the mean change from one heartbeat to the next. */
static void compare_heartbeats(unsigned random, int drift, bool exact)
{
    struct heartbeats heartbeats = {0};
    nanos sent[STEPS];
    for (int count = 1; count <= STEPS; count++) {
        sent[count - 1] = 100000 + count * drift + rand_r(&random) % 50;
        heartbeats_add(&heartbeats, (struct validity){sent[count - 1], sent[count - 1] + 5});
        assert_int_equal(heartbeats_since(&heartbeats, count).held_until, 0);
        nanos best = 0;
        for (int grant = count - 1; grant >= 0; grant--) {
            best = clock_max(best, sent[grant]);
            struct validity found = heartbeats_since(&heartbeats, grant);
            assert_in_range(found.held_until, exact ? best : sent[count - 1], best);
            assert_int_equal(found.ends_at, found.held_until + 5);
        }
    }
}

static void a_lease_gets_the_best_heartbeat_since_its_grant(void **state)
{
    (void)state;
    for (unsigned seed = 1; seed <= 5; seed++) {
        compare_heartbeats(seed, 10, true);
    }
}

static void falling_heartbeats_never_give_more_than_was_sent(void **state)
{
    (void)state;
    for (unsigned seed = 1; seed <= 5; seed++) {
        compare_heartbeats(seed, -10, false);
    }
}

static void a_sidecar_whose_clock_is_ahead_gains_no_time(void **state)
{
    (void)state;
    Google__Protobuf__Duration held_for;
    Google__Protobuf__Duration grace;
    Sidelock__V1__Validity message = SIDELOCK__V1__VALIDITY__INIT;
    message.held_for = wire_from_duration(&held_for, 10);
    message.grace = wire_from_duration(&grace, 3);

    message.held_until_boottime_nanos = 105;
    assert_int_equal(validity_from_wire(&message, VALIDITY_NONE, 100).held_until, 105);
    message.held_until_boottime_nanos = 9999;
    assert_int_equal(validity_from_wire(&message, VALIDITY_NONE, 100).held_until, 110);
    assert_int_equal(validity_from_wire(&message, VALIDITY_NONE, 100).ends_at, 113);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(timers_give_the_earliest),
        cmocka_unit_test(a_lease_gets_the_best_heartbeat_since_its_grant),
        cmocka_unit_test(falling_heartbeats_never_give_more_than_was_sent),
        cmocka_unit_test(a_sidecar_whose_clock_is_ahead_gains_no_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
