/* What a core does when a client says that it has passed a lock on. */
#include "tests/unit/core/scene.h"
#include "tests/unit/unit.h"

enum {
    TOKEN = 100
};

static void grant(struct scene *scene)
{
    scene_answer(scene, scene_expect(scene, STORE_ACQUIRE),
                 (struct store_result){STORE_GRANTED, .token = TOKEN, .range = 8});
}

/* The client passes the lock from lease 1 to lease 2, whose wait has just ended as busy here. */
static void pass_to_an_ended_wait(struct scene *scene)
{
    struct outcome first;
    struct outcome second;
    struct outcome release;
    core_session_take_successors(scene->session);
    scene_acquire(scene, &first, (struct core_request){.lease_id = 1, .wait = NEVER});
    scene_acquire(scene, &second, (struct core_request){.lease_id = 2, .wait = 4 * MILLISECOND});
    grant(scene);
    assert_int_equal(scene->offer.lease_id, 2);
    scene_advance_to(scene, 4 * MILLISECOND);
    scene_answer(scene, scene_expect(scene, STORE_RENEW),
                 (struct store_result){.outcome = STORE_GRANTED});
    assert_true(second.done && second.answer.result == CORE_BUSY);

    scene_pass_on(scene, &release, 1,
                  (struct core_successor){.lease_id = 2, .token = scene->offer.token});
    assert_true(release.done && release.answer.result == CORE_OK);
}

static void a_successor_that_was_downgraded_meanwhile_is_confirmed(void **state)
{
    struct scene *scene = *state;
    struct outcome resume;
    pass_to_an_ended_wait(scene);

    scene_acquire(
        scene, &resume,
        (struct core_request){.lease_id = 2, .capacity = CAPACITY_SHARED, .resume = true});

    assert_true(resume.done);
    assert_int_equal(resume.answer.result, CORE_OK);
    assert_int_equal(resume.answer.token, TOKEN + 1);
}

static void a_new_request_in_another_mode_is_no_repeat(void **state)
{
    struct scene *scene = *state;
    struct outcome other;
    pass_to_an_ended_wait(scene);

    scene_acquire(scene, &other, (struct core_request){.lease_id = 2, .capacity = CAPACITY_SHARED});

    assert_true(other.done && other.answer.result == CORE_INVALID);
}

/* The successor would be promised a whole TTL on a key that expires with the max_hold. */
static void a_lock_with_a_max_hold_is_not_passed_on(void **state)
{
    struct scene *scene = *state;
    struct outcome first;
    struct outcome release;
    scene_acquire(scene, &first,
                  (struct core_request){.lease_id = 1, .wait = NEVER, .max_hold = SECOND});
    grant(scene);

    scene_pass_on(scene, &release, 1, (struct core_successor){.lease_id = 2, .token = TOKEN + 1});

    assert_int_equal(core_stats(scene->core)->held, 0);
    scene_answer(scene, scene_expect(scene, STORE_RELEASE),
                 (struct store_result){.outcome = STORE_DONE});
}

#define SCENE(test) cmocka_unit_test_setup_teardown(test, scene_open, scene_close)

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCENE(a_successor_that_was_downgraded_meanwhile_is_confirmed),
        SCENE(a_new_request_in_another_mode_is_no_repeat),
        SCENE(a_lock_with_a_max_hold_is_not_passed_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
