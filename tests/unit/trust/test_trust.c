/* Turns that tests/simulation reaches only once in tens of thousands of seeds, or never. */
#include "sidecar/trust/timing.h"
#include "sidecar/trust/trust.h"
#include "tests/unit/unit.h"

#define NOW (1000 * SECOND)
#define ROSTER "a1 30000 pod-a\n"
#define ROSTER_DIGEST 0xa1

static const struct trust_config config = {
    .ttl = 30 * SECOND, .settle = 30 * SECOND, .instance = 0xa1, .is_cluster = true};

static struct check_in next_check_in(struct trust *trust)
{
    struct check_in check_in;
    nanos wake_at = NEVER;
    trust_check_soon(trust, NOW);
    assert_int_equal(trust_next(trust, &check_in, &wake_at, NOW), TRUST_CHECK_IN);
    return check_in;
}

/* The answer to a check-in, from a primary that is open and serves slot 0. */
static void report_open(struct trust *trust, uint64_t epoch)
{
    const struct report report = {
        .now = NOW,
        .epoch = epoch,
        .base = epoch,
        .scope = text_of("0"),
        .doubted = text_of(""),
        .waiting = text_of(""),
        .awaited_names = text_of(""),
        .is_identified = true,
        .is_admitted = true,
        .digest = ROSTER_DIGEST,
        .has_copy = true,
        .copy = text_of(ROSTER),
    };
    trust_checked_in(trust, &report, NOW);
}

static void meet(struct trust *trust, struct memory *memory, uint64_t epoch)
{
    trust_init(trust, &config, memory, epoch);
    trust_connected(trust, TRUST_IDENTITY_SHOWN, NOW);
    next_check_in(trust);
    report_open(trust, epoch);
}

/* With a hash tag in the prefix, the record travels with the locks, and so hides what befell them.
 */
static void the_one_slot_that_returns_to_a_primary_is_doubted(void **state)
{
    (void)state;
    struct memory memory;
    struct trust trust;
    memory_init(&memory, 1);
    meet(&trust, &memory, 1);
    assert_int_equal(next_check_in(&trust).doubt, CAUSE_NONE);
    report_open(&trust, 1);

    trust_set_serving(&trust, false, NOW);
    trust_set_serving(&trust, true, NOW);

    assert_int_equal(next_check_in(&trust).doubt, CAUSE_SLOTS);
    trust_end(&trust);
    memory_free(&memory);
}

/* A node that the routes leave out for a moment is met anew, with no reading of its clock. */
static void a_primary_that_is_met_anew_is_doubted(void **state)
{
    (void)state;
    struct memory memory;
    struct trust trust;
    memory_init(&memory, SLOTS_MAX);
    meet(&trust, &memory, 1);
    assert_int_equal(trust.state, TRUST_CHECKED);
    trust_end(&trust);

    meet(&trust, &memory, 1);

    assert_int_equal(trust.state, TRUST_UNCHECKED);
    assert_int_not_equal(next_check_in(&trust).doubt, CAUSE_NONE);
    trust_end(&trust);
    memory_free(&memory);
}

static uint64_t digest_after_a_time_without_slots(bool have_they_been_met_elsewhere)
{
    struct memory memory;
    struct trust trust;
    memory_init(&memory, SLOTS_MAX);
    meet(&trust, &memory, 1);
    trust_set_serving(&trust, false, NOW);
    if (have_they_been_met_elsewhere) {
        struct trust other;
        meet(&other, &memory, 2);
        trust_end(&other);
    }
    trust_set_serving(&trust, true, NOW);
    uint64_t digest = next_check_in(&trust).digest;
    trust_end(&trust);
    memory_free(&memory);
    return digest;
}

/* A roll call would wait for the pods in it, which may have left long ago. */
static void an_old_roster_is_dropped_once_no_slot_rests_on_it(void **state)
{
    (void)state;
    assert_int_equal(digest_after_a_time_without_slots(false), ROSTER_DIGEST);
    assert_int_equal(digest_after_a_time_without_slots(true), 0);
}

/* A long --settle makes an idle sidecar's check-ins rare. */
static void no_step_beyond_the_margin_hides_in_the_drift_of_a_long_pause(void **state)
{
    (void)state;
    const nanos later = NOW + 3600 * SECOND;
    for (nanos beyond = 0; beyond <= 1; beyond++) {
        struct offset offset = {0};
        assert_true(offset_observe(&offset, NOW, NOW, config.ttl, NOW));
        nanos reading = later + trust_margin(config.ttl) + beyond;

        assert_int_equal(reading > offset_latest(&offset, config.ttl, later), beyond);
        assert_int_equal(offset_observe(&offset, reading, later, config.ttl, later), !beyond);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_one_slot_that_returns_to_a_primary_is_doubted),
        cmocka_unit_test(a_primary_that_is_met_anew_is_doubted),
        cmocka_unit_test(an_old_roster_is_dropped_once_no_slot_rests_on_it),
        cmocka_unit_test(no_step_beyond_the_margin_hides_in_the_drift_of_a_long_pause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
