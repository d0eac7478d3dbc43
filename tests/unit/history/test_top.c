/* The top beside an exact count of the same waits. */
#include <stdio.h>
#include <stdlib.h>

#include "sidecar/history/top.h"
#include "tests/unit/seeded.h"
#include "tests/unit/unit.h"

enum {
    SEEDS = 60,
    NAMES_MAX = 5000,
    EVENTS = 8000,
};

struct trial {
    struct top top;
    struct top_view view;
    uint64_t random;
    uint32_t names, hot_names;
    nanos now, all_time;
    struct tally exact[NAMES_MAX];
};

static struct text name_of(uint32_t number, char room[64])
{
    return (struct text){room, (size_t)snprintf(room, 64, "%0*u", (int)(number % 40), number)};
}

static uint32_t number_of(struct text name)
{
    char copy[64] = "";
    memcpy(copy, name.data, name.size);
    return (uint32_t)strtoul(copy, NULL, 10);
}

/* A few names are hot, and now and then a cold one takes very long. */
static void add_random(struct trial *trial, bool is_ongoing, bool is_remembered)
{
    bool is_hot = seeded_below(&trial->random, 3) == 0;
    uint32_t number = seeded_below(&trial->random, is_hot ? trial->hot_names : trial->names);
    nanos time = seeded_below(&trial->random, 1000) * MICROSECOND;
    time *= seeded_below(&trial->random, 2000) == 0 ? 1000 : 1;
    char room[64];
    struct text name = name_of(number, room);
    if (is_ongoing) {
        top_view_add_ongoing(&trial->view, &name, 1, time);
    } else {
        top_add(&trial->top, &name, 1, time, false, trial->now);
    }
    if (is_remembered) {
        trial->exact[number].total += time;
        trial->exact[number].count++;
        trial->all_time += time;
    }
}

static void check_bounds(const struct trial *trial)
{
    bool is_listed[NAMES_MAX] = {false};
    for (size_t i = 0; i < trial->view.count; i++) {
        const struct ranked *ranked = &trial->view.names[i];
        uint32_t number = number_of(ranked->name);
        const struct tally *exact = &trial->exact[number];
        assert_false(is_listed[number]);
        is_listed[number] = true;
        assert_in_range(exact->total, ranked->tally.total, ranked->tally.total + ranked->doubt);
        assert_in_range(ranked->tally.count, ranked->doubt == 0 ? exact->count : 1, exact->count);
        assert_true(i == 0 || ranked->tally.total <= ranked[-1].tally.total);
        /* These hold unless the hash puts far too much in one set. */
        assert_true(ranked->doubt <= trial->all_time / 64);
        assert_true(ranked->doubt == 0 || trial->names > 50);
    }
    for (uint32_t number = 0; number < trial->names; number++) {
        assert_true(is_listed[number] || trial->exact[number].total <= trial->all_time / 100);
    }
}

static void run_trial(struct trial *trial)
{
    static const uint32_t varieties[] = {20, 50, 300, NAMES_MAX};
    trial->names = varieties[seeded_below(&trial->random, 4)];
    trial->hot_names = 1 + seeded_below(&trial->random, 20);
    nanos end = (1 + seeded_below(&trial->random, 1500)) * SECOND;
    nanos remembered_from = clock_max(end / TOP_SPAN - 1, 0) * TOP_SPAN;
    for (int i = 0; i < EVENTS; i++) {
        trial->now = end / EVENTS * i;
        add_random(trial, false, trial->now >= remembered_from);
    }
    for (uint32_t ongoing = seeded_below(&trial->random, 1000); ongoing > 0; ongoing--) {
        add_random(trial, true, true);
    }
    top_look(&trial->top, &trial->view, end);
    assert_int_equal(trial->view.period, end - remembered_from);
    check_bounds(trial);
}

static void each_total_is_within_its_doubt_and_no_large_one_is_missed(void **state)
{
    struct trial *trial = *state;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        top_view_clear(&trial->view);
        top_clear(&trial->top);
        memset(trial, 0, sizeof *trial);
        trial->random = seed;
        run_trial(trial);
    }
}

static void a_quiet_time_empties_it(void **state)
{
    struct trial *trial = *state;
    top_add(&trial->top, &(struct text){"a", 1}, 1, SECOND, false, 0);
    top_look(&trial->top, &trial->view, 7 * TOP_SPAN);
    assert_int_equal(trial->view.count, 0);
}

static void the_ages_of_a_crowd_do_not_overflow(void **state)
{
    struct trial *trial = *state;
    for (int i = 0; i < 3; i++) {
        top_view_add_ongoing(&trial->view, &(struct text){"a", 1}, 1, NEVER / 2);
    }
    top_look(&trial->top, &trial->view, 0);
    assert_int_equal(trial->view.names[0].tally.total, NEVER);
}

static int begin(void **state)
{
    *state = calloc(1, sizeof(struct trial));
    return *state == NULL;
}

static int finish(void **state)
{
    struct trial *trial = *state;
    top_view_clear(&trial->view);
    top_clear(&trial->top);
    free(trial);
    return 0;
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, begin, finish)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(each_total_is_within_its_doubt_and_no_large_one_is_missed),
        TEST(a_quiet_time_empties_it),
        TEST(the_ages_of_a_crowd_do_not_overflow),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
