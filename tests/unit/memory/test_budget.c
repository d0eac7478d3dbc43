#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "sidecar/memory/budget.h"

static size_t in_use, freed;
static unsigned readings;

static size_t resident(void)
{
    readings++;
    return in_use + freed;
}

static void give_back(void)
{
    freed = 0;
}

static struct budget start(size_t limit, size_t used)
{
    static const struct memory_gauge gauge = {resident, give_back};
    struct budget budget;
    in_use = used;
    freed = readings = 0;
    budget_init(&budget, limit, &gauge);
    return budget;
}

static void room_is_left_for_commands_and_for_resumes(void **state)
{
    (void)state;
    struct budget budget = start(64 * MEBIBYTE, 50 * MEBIBYTE);
    assert_int_equal(budget_level(&budget, 0, SECOND), MEMORY_AMPLE);
    assert_int_equal(budget_level(&budget, 2 * MEBIBYTE, SECOND), MEMORY_SHORT);
    assert_int_equal(budget_level(&budget, 4 * MEBIBYTE, SECOND), MEMORY_FULL);
}

static void a_promise_counts_until_it_is_taken_back(void **state)
{
    (void)state;
    struct budget budget = start(64 * MEBIBYTE, 5 * MEBIBYTE);
    size_t promise = 0;
    budget_promise(&budget, &promise, 50 * MEBIBYTE);
    assert_int_equal(budget_level(&budget, 0, SECOND), MEMORY_FULL);
    budget_promise(&budget, &promise, MEBIBYTE);
    assert_int_equal(budget_level(&budget, 0, SECOND), MEMORY_AMPLE);
}

static void growth_is_seen_in_time_with_few_readings(void **state)
{
    (void)state;
    struct budget budget = start(64 * MEBIBYTE, 0);
    unsigned calls = 0;
    for (; budget_level(&budget, 0, SECOND) == MEMORY_AMPLE; calls++) {
        in_use += KIBIBYTE;
        budget_spend(&budget, 2 * KIBIBYTE);
    }
    assert_in_range(in_use, 50 * MEBIBYTE, 51 * MEBIBYTE);
    assert_in_range(readings, 1, calls / 100);
}

static void freed_memory_is_given_back_before_a_call_is_refused(void **state)
{
    (void)state;
    struct budget budget = start(64 * MEBIBYTE, 55 * MEBIBYTE);
    assert_int_equal(budget_level(&budget, 0, SECOND), MEMORY_FULL);
    freed = 40 * MEBIBYTE;
    in_use -= freed;
    assert_int_equal(budget_level(&budget, 0, 2 * SECOND), MEMORY_AMPLE);
}

static void freed_memory_never_fills_it_however_lately_some_was_given_back(void **state)
{
    (void)state;
    struct budget budget = start(64 * MEBIBYTE, 51 * MEBIBYTE);
    assert_int_equal(budget_level(&budget, 0, SECOND), MEMORY_SHORT);
    freed = 4 * MEBIBYTE;
    budget_spend(&budget, freed);
    assert_int_equal(budget_level(&budget, 0, SECOND + 1), MEMORY_SHORT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(room_is_left_for_commands_and_for_resumes),
        cmocka_unit_test(a_promise_counts_until_it_is_taken_back),
        cmocka_unit_test(growth_is_seen_in_time_with_few_readings),
        cmocka_unit_test(freed_memory_is_given_back_before_a_call_is_refused),
        cmocka_unit_test(freed_memory_never_fills_it_however_lately_some_was_given_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
