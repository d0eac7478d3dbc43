/* What a core does with a success that it hears of. */
#include <stdio.h>

#include "tests/unit/core/scene.h"
#include "tests/unit/unit.h"

#define NAME text_of("a")
#define REMAINING (600 * SECOND)
#define JOB(id) ((struct core_request){.lease_id = (id), .wait = NEVER, .once = REMAINING})

static void answer_done(struct scene *scene, struct store_op *op)
{
    const struct store_holder runner = {
        .identity = text_of("there"),
        .client = text_of("report[7]"),
        .id = {9, 1},
        .token = 100,
        .remaining = REMAINING,
        .gone = true,
        .done = true,
    };
    const struct store_view view = {.holder_count = 1, .holders = &runner, .holders_shown = 1};
    scene_answer(scene, op,
                 (struct store_result){op->verb == STORE_ACQUIRE ? STORE_BUSY : STORE_DONE,
                                       .retry_after = SCENE_TTL, .view = &view});
}

static void answer_free(struct scene *scene, struct store_op *op)
{
    scene_answer(scene, op, (struct store_result){STORE_DONE, .view = &(struct store_view){0}});
}

static void a_success_is_written_back_for_no_longer_than_it_lasts(void **state)
{
    struct scene *scene = *state;
    core_recheck(scene->core, NAME, scene->now);
    scene_advance_to(scene, 100 * SECOND);
    answer_done(scene, scene_expect(scene, STORE_INSPECT));

    core_write_back(scene->core, NULL, scene->now);

    assert_false(core_is_written_back(scene->core, NULL, scene->now));
    struct store_op *op = scene_expect(scene, STORE_RELEASE);
    assert_true(grant_id_equal(op->id, (struct grant_id){9, 1}));
    assert_true(text_equal(op->note, (struct text){"there\0report[7]", 15}));
    assert_int_equal(op->keep, 500 * SECOND);
    assert_false(op->restore);
    scene_answer(scene, op, (struct store_result){.outcome = STORE_DONE});
    assert_true(core_is_written_back(scene->core, NULL, scene->now));
    scene_advance_to(scene, REMAINING);
    assert_int_equal(core_stats(scene->core)->closed, 0);
}

static void an_answer_that_a_revoke_may_have_overtaken_is_not_remembered(void **state)
{
    struct scene *scene = *state;
    core_recheck(scene->core, NAME, scene->now);
    core_recheck(scene->core, NAME, scene->now);

    answer_done(scene, scene_expect(scene, STORE_INSPECT));
    answer_free(scene, scene_expect(scene, STORE_INSPECT));

    scene_expect_nothing(scene);
    assert_int_equal(core_stats(scene->core)->closed, 0);
}

static void an_old_answer_does_not_end_a_job_that_came_after_the_success_was_over(void **state)
{
    struct scene *scene = *state;
    struct outcome early;
    struct outcome late;
    scene_acquire(scene, &early, JOB(1));
    scene_advance_to(scene, REMAINING + SECOND);
    scene_acquire(scene, &late, JOB(2));

    answer_done(scene, scene_expect(scene, STORE_ACQUIRE));

    assert_int_equal(early.answer.result, CORE_DONE);
    assert_false(late.done);
    scene_answer(scene, scene_expect(scene, STORE_ACQUIRE),
                 (struct store_result){STORE_GRANTED, .token = 200});
    assert_true(late.done && late.answer.result == CORE_OK);
}

static void announcements_are_followed_up_to_a_limit_but_answers_beyond_it(void **state)
{
    struct scene *scene = *state;
    for (unsigned i = 0; i < CORE_HEARSAY_MAX; i++) {
        char name[16];
        snprintf(name, sizeof name, "job %u", i);
        core_recheck(scene->core, text_of(name), scene->now);
        answer_done(scene, scene_expect(scene, STORE_INSPECT));
    }
    core_recheck(scene->core, NAME, scene->now);
    scene_expect_nothing(scene);

    struct outcome job;
    scene_acquire(scene, &job, JOB(1));
    answer_done(scene, scene_expect(scene, STORE_ACQUIRE));
    assert_int_equal(core_stats(scene->core)->closed, CORE_HEARSAY_MAX + 1);

    scene_answer(scene, scene_expect(scene, STORE_RELEASE),
                 (struct store_result){.outcome = STORE_GONE});
    scene_advance_to(scene, REMAINING);
    core_recheck(scene->core, NAME, scene->now);
    scene_expect(scene, STORE_INSPECT);
}

static void the_first_confirmation_answers_a_runner_whose_success_is_written_again(void **state)
{
    struct scene *scene = *state;
    struct outcome job;
    struct outcome released;
    scene_acquire(scene, &job, JOB(1));
    scene_answer(scene, scene_expect(scene, STORE_ACQUIRE),
                 (struct store_result){STORE_GRANTED, .token = 100});
    core_note_success(scene->session, 1, scene->now);
    scene_release(scene, &released, 1);
    struct store_op *first = scene_expect(scene, STORE_RELEASE);
    core_write_back(scene->core, NULL, scene->now);

    scene_answer(scene, first, (struct store_result){.outcome = STORE_DONE});

    assert_true(released.done);
    assert_int_equal(released.answer.result, CORE_OK);
    scene_expect(scene, STORE_RELEASE);
}

#define SCENE(test) cmocka_unit_test_setup_teardown(test, scene_open, scene_close)

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCENE(a_success_is_written_back_for_no_longer_than_it_lasts),
        SCENE(an_answer_that_a_revoke_may_have_overtaken_is_not_remembered),
        SCENE(an_old_answer_does_not_end_a_job_that_came_after_the_success_was_over),
        SCENE(announcements_are_followed_up_to_a_limit_but_answers_beyond_it),
        SCENE(the_first_confirmation_answers_a_runner_whose_success_is_written_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
