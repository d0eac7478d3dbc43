#include "sidecar/history/journal.h"
#include "tests/unit/unit.h"

static const struct core_record quick = {CORE_ENDING_RELEASED, .held = SECOND};
static const struct core_record slow = {CORE_ENDING_RELEASED, .held = JOURNAL_LONG_HOLD};
static const struct core_record lost = {.ending = CORE_ENDING_LOST};

static unsigned offer(struct journal *journal, const struct core_record *record, nanos now)
{
    unsigned taken = 0;
    for (int i = 0; i < 1000; i++) {
        taken += journal_takes(journal, record, now);
    }
    return taken;
}

static void a_long_wait_is_told_once(void **state)
{
    (void)state;
    struct journal journal = {0};
    struct core_record record = {CORE_ENDING_WAIT, CORE_OK, .waited = JOURNAL_LONG_WAIT};
    assert_false(journal_takes(&journal, &record, SECOND));
    record.result = CORE_BUSY;
    assert_true(journal_takes(&journal, &record, SECOND));
    record.ending = CORE_ENDING_RELEASED;
    assert_true(journal_takes(&journal, &record, SECOND));
}

static void lines_are_rationed_and_slow_leases_leave_room_for_lost_ones(void **state)
{
    (void)state;
    struct journal journal = {0};
    assert_int_equal(offer(&journal, &quick, SECOND), 0);
    assert_int_equal(offer(&journal, &slow, SECOND), JOURNAL_LINES_PER_PERIOD);
    assert_int_equal(offer(&journal, &lost, SECOND), JOURNAL_LINES_PER_PERIOD);
    assert_int_equal(offer(&journal, &lost, JOURNAL_PERIOD), 0);
    assert_int_equal(offer(&journal, &lost, SECOND + JOURNAL_PERIOD), JOURNAL_LINES_PER_PERIOD);
    assert_int_equal(journal.slow.left_out, 1000 - JOURNAL_LINES_PER_PERIOD);
    assert_int_equal(journal.lost.left_out, 3000 - 2 * JOURNAL_LINES_PER_PERIOD);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_long_wait_is_told_once),
        cmocka_unit_test(lines_are_rationed_and_slow_leases_leave_room_for_lost_ones),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
