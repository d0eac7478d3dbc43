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
        heartbeats_add(&heartbeats, (struct validity){sent[count - 1], sent[count - 1] + 5, 0});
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

struct message {
    Sidelock__V1__Validity validity;
    Google__Protobuf__Duration held_for, grace;
};

/* Good for 10, with a grace of 3. */
static const Sidelock__V1__Validity *sent_at(struct message *message, nanos by_the_sidecar)
{
    sidelock__v1__validity__init(&message->validity);
    message->validity.held_for = wire_from_duration(&message->held_for, 10);
    message->validity.grace = wire_from_duration(&message->grace, 3);
    message->validity.held_until_boottime_nanos = by_the_sidecar + 10;
    return &message->validity;
}

static struct validity hear(struct sidecar_clock *clock, nanos by_the_sidecar, nanos now)
{
    struct message message;
    return validity_from_wire(clock, sent_at(&message, by_the_sidecar), VALIDITY_NONE, now);
}

static void a_late_message_gains_no_time_whatever_the_clocks(void **state)
{
    (void)state;
    for (nanos lead = -5; lead <= 9000; lead += 5) {
        struct sidecar_clock clock = {0};
        nanos loss = clock_min(lead, 0);
        assert_int_equal(hear(&clock, 100 + lead, 100).held_until, 110 + loss);
        struct validity late = hear(&clock, 104 + lead, 500);
        assert_int_equal(late.held_until, 114 + loss);
        assert_int_equal(late.ends_at, 117 + loss);
        assert_int_equal(late.as_sent, 114 + lead);
    }
}

static void a_measured_clock_makes_even_the_first_message_true(void **state)
{
    (void)state;
    for (nanos lead = -90; lead <= 9000; lead += 5) {
        struct sidecar_clock clock = {0};
        sidecar_clock_measure(&clock, 100, 103 + lead);
        assert_int_equal(hear(&clock, 104 + lead, 500).held_until, 111);
        sidecar_clock_measure(&clock, 600, 601 + lead);
        sidecar_clock_measure(&clock, 700, 750 + lead);
        sidecar_clock_measure(&clock, 800, 0);
        assert_int_equal(hear(&clock, 800 + lead, 805).held_until, 809);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(timers_give_the_earliest),
        cmocka_unit_test(a_lease_gets_the_best_heartbeat_since_its_grant),
        cmocka_unit_test(falling_heartbeats_never_give_more_than_was_sent),
        cmocka_unit_test(a_late_message_gains_no_time_whatever_the_clocks),
        cmocka_unit_test(a_measured_clock_makes_even_the_first_message_true),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
