/* The library's orders and clocks. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "client/session/order.h"
#include "client/session/validity.h"

enum {
    SEEDS = 50,
    STEPS = 400,
    PLACES = 40,
};

static uint64_t least_from(const struct place *all, uint64_t key)
{
    uint64_t least = UINT64_MAX;
    for (size_t i = 0; i < PLACES; i++) {
        least = all[i].key >= key && all[i].key < least ? all[i].key : least;
    }
    return least;
}

static void an_order_agrees_with_a_search_of_everything(void **state)
{
    (void)state;
    for (unsigned seed = 1; seed <= SEEDS; seed++) {
        unsigned random = seed;
        struct order order = {0};
        struct place all[PLACES] = {0};
        for (int step = 0; step < STEPS; step++) {
            order_set(&order, &all[rand_r(&random) % PLACES],
                      rand_r(&random) % 4 == 0 ? 0 : (uint64_t)rand_r(&random) % 60);
            uint64_t key = 1 + (uint64_t)rand_r(&random) % 60;
            const struct place *found = order_from(&order, key);
            assert_int_equal(found ? found->key : UINT64_MAX, least_from(all, key));
            assert_int_equal(order_find(&order, key) != NULL, least_from(all, key) == key);
        }
    }
}

/* The keys are few, and fall into two of the trees. */
static uint64_t crowded_key(unsigned *random)
{
    return (uint64_t)rand_r(random) % 2 + (uint64_t)rand_r(random) % 5 * INDEX_TREES;
}

static void an_index_finds_every_place_of_a_key_and_no_other(void **state)
{
    (void)state;
    for (unsigned seed = 1; seed <= SEEDS; seed++) {
        unsigned random = seed;
        struct index index = {0};
        struct place all[PLACES] = {0};
        for (int step = 0; step < STEPS; step++) {
            index_set(&index, &all[rand_r(&random) % PLACES], crowded_key(&random));
            uint64_t key = crowded_key(&random);
            int unfound = 0;
            for (size_t i = 0; i < PLACES; i++) {
                unfound += key != 0 && all[i].key == key;
            }
            for (struct place *at = index_find(&index, key); at && at->key == key;
                 at = order_next(at)) {
                unfound--;
            }
            assert_int_equal(unfound, 0);
        }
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
        cmocka_unit_test(an_order_agrees_with_a_search_of_everything),
        cmocka_unit_test(an_index_finds_every_place_of_a_key_and_no_other),
        cmocka_unit_test(a_late_message_gains_no_time_whatever_the_clocks),
        cmocka_unit_test(a_measured_clock_makes_even_the_first_message_true),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
