/* A lease that tries its several names at once. */
#include "tests/unit/core/scene.h"
#include "tests/unit/unit.h"

#define GRANTED(number) ((struct store_result){.outcome = STORE_GRANTED, .token = (number)})
#define BUSY ((struct store_result){STORE_BUSY, .retry_after = SCENE_TTL, .remaining = SCENE_TTL})
#define ONLY(what) ((struct store_result){.outcome = (what)})

enum {
    NAME_COUNT = 3
};

static const struct text names[NAME_COUNT] = {{"a", 1}, {"b", 1}, {"c", 1}};
static struct outcome outcome;
static struct store_op *tries[NAME_COUNT];

static struct store_op *expect_for(struct scene *scene, enum store_verb verb, const char *name)
{
    struct store_op *op = scene_expect(scene, verb);
    assert_true(text_equal(op->name, text_of(name)));
    return op;
}

static void try_all(struct scene *scene)
{
    scene_acquire(scene, &outcome,
                  (struct core_request){.lease_id = 1,
                                        .names = names,
                                        .name_count = NAME_COUNT,
                                        .owner = text_of("me"),
                                        .wait = NEVER});
    for (size_t i = 0; i < NAME_COUNT; i++) {
        tries[i] = expect_for(scene, STORE_ACQUIRE, names[i].data);
        assert_false(tries[i]->enqueue);
    }
}

static void names_with_one_token_need_nothing_more(void **state)
{
    struct scene *scene = *state;
    try_all(scene);
    for (size_t i = NAME_COUNT; i-- > 0;) {
        scene_answer(scene, tries[i], GRANTED(100));
    }
    assert_true(outcome.done && outcome.answer.token == 100);
    scene_expect_nothing(scene);
}

static void a_lower_token_is_raised_before_the_grant(void **state)
{
    struct scene *scene = *state;
    try_all(scene);
    for (size_t i = 0; i < NAME_COUNT; i++) {
        scene_answer(scene, tries[i], GRANTED(i == 0 ? 100 : 200));
    }
    scene_advance_to(scene, 1);
    struct store_op *raise = expect_for(scene, STORE_RENEW, "a");
    assert_true(raise->raise && raise->token == 200 && !outcome.done);
    scene_answer(scene, raise, ONLY(STORE_GRANTED));
    assert_true(outcome.done && outcome.answer.token == 200);
}

static void a_re_entry_starts_over_at_its_max_hold_while_a_token_is_raised(void **state)
{
    struct scene *scene = *state;
    static struct outcome outer;
    const nanos max_hold = 300 * MILLISECOND;
    scene_acquire(scene, &outer,
                  (struct core_request){
                      .lease_id = 2, .owner = text_of("me"), .wait = NEVER, .max_hold = max_hold});
    scene_answer(scene, scene_expect(scene, STORE_ACQUIRE), GRANTED(100));
    scene_acquire(
        scene, &outcome,
        (struct core_request){
            .lease_id = 1, .names = names, .name_count = 2, .owner = text_of("me"), .wait = NEVER});
    scene_answer(scene, expect_for(scene, STORE_ACQUIRE, "b"), GRANTED(200));
    scene_release(scene, &outer, 2);
    scene_advance_to(scene, MILLISECOND);
    assert_true(expect_for(scene, STORE_RENEW, "a")->raise);

    scene_advance_to(scene, max_hold);

    assert_false(outcome.done);
    expect_for(scene, STORE_RELEASE, "b");
    expect_for(scene, STORE_ACQUIRE, "a");
}

static void only_the_names_after_a_busy_one_are_given_back(void **state)
{
    struct scene *scene = *state;
    try_all(scene);
    scene_answer(scene, tries[0], GRANTED(100));
    scene_answer(scene, tries[2], GRANTED(100));
    scene_answer(scene, tries[1], BUSY);
    assert_int_equal(expect_for(scene, STORE_RELEASE, "c")->count, 0);
    assert_true(expect_for(scene, STORE_ACQUIRE, "b")->enqueue);
    scene_expect_nothing(scene);
}

static void a_silent_server_keeps_the_later_names_for_a_second(void **state)
{
    struct scene *scene = *state;
    try_all(scene);
    scene_answer(scene, tries[1], BUSY);
    scene_answer(scene, tries[2], GRANTED(100));
    scene_advance_to(scene, SECOND - 1);
    scene_expect_nothing(scene);
    scene_advance_to(scene, SECOND);
    expect_for(scene, STORE_RELEASE, "a");
    expect_for(scene, STORE_RELEASE, "c");
    expect_for(scene, STORE_ACQUIRE, "a");
}

static void a_revoke_of_its_owners_other_lease_cancels_it(void **state)
{
    struct scene *scene = *state;
    static const struct text other = {"z", 1};
    static struct outcome held;
    scene_acquire(scene, &held,
                  (struct core_request){
                      .lease_id = 2, .names = &other, .name_count = 1, .owner = text_of("me")});
    scene_answer(scene, scene_expect(scene, STORE_ACQUIRE), GRANTED(50));
    scene_advance_to(scene, 20 * MILLISECOND);
    struct store_op *renewal = scene_expect(scene, STORE_RENEW);
    try_all(scene);
    scene_answer(scene, renewal, ONLY(STORE_REVOKED));
    assert_true(outcome.done && outcome.answer.result == CORE_CANCELLED);
}

static void it_passes_no_waiter_of_this_pod(void **state)
{
    struct scene *scene = *state;
    static struct outcome waiter;
    scene_acquire(
        scene, &waiter,
        (struct core_request){.lease_id = 2, .names = &names[2], .name_count = 1, .wait = NEVER});
    scene_answer(scene, scene_expect(scene, STORE_ACQUIRE), BUSY);
    scene_acquire(scene, &outcome,
                  (struct core_request){
                      .lease_id = 1, .names = names, .name_count = NAME_COUNT, .wait = NEVER});
    expect_for(scene, STORE_ACQUIRE, "a");
    scene_expect_nothing(scene);
}

#define SCENE(test) cmocka_unit_test_setup_teardown(test, scene_open, scene_close)

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCENE(names_with_one_token_need_nothing_more),
        SCENE(a_lower_token_is_raised_before_the_grant),
        SCENE(a_re_entry_starts_over_at_its_max_hold_while_a_token_is_raised),
        SCENE(only_the_names_after_a_busy_one_are_given_back),
        SCENE(a_silent_server_keeps_the_later_names_for_a_second),
        SCENE(a_revoke_of_its_owners_other_lease_cancels_it),
        SCENE(it_passes_no_waiter_of_this_pod),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
