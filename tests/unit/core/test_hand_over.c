/* Shared grants and permits that pass between the callers of a pod. */
#include "tests/unit/core/scene.h"
#include "tests/unit/unit.h"

enum {
    TOKEN = 100,
    RANGE = 64,
    PERMITS = 5,
};

static struct outcome outcomes[RANGE];

static struct outcome *ask_as(struct scene *scene, uint64_t id, uint32_t capacity,
                              const char *owner)
{
    scene_acquire(
        scene, &outcomes[id],
        (struct core_request){
            .lease_id = id, .capacity = capacity, .owner = text_of(owner), .wait = NEVER});
    return &outcomes[id];
}

static struct outcome *ask(struct scene *scene, uint64_t id, uint32_t capacity)
{
    return ask_as(scene, id, capacity, "");
}

static void grant(struct scene *scene, uint32_t free_permits)
{
    scene_answer(scene, scene_expect(scene, STORE_ACQUIRE),
                 (struct store_result){STORE_GRANTED, .token = TOKEN, .range = RANGE,
                                       .count = free_permits});
}

/* Returns whether the release was answered without Redis. */
static bool release(struct scene *scene, uint64_t id)
{
    scene_release(scene, &outcomes[id], id);
    return outcomes[id].done && outcomes[id].answer.result == CORE_OK;
}

static void make_spare(struct scene *scene, uint32_t capacity)
{
    ask(scene, 1, capacity);
    grant(scene, capacity != CAPACITY_SHARED);
    assert_true(release(scene, 1));
    scene_expect_nothing(scene);
}

static void expect_redis_to_be_asked(struct scene *scene, uint32_t capacity)
{
    assert_false(ask(scene, RANGE - 1, capacity)->done);
    scene_expect(scene, STORE_RELEASE);
    assert_int_equal(scene_expect(scene, STORE_ACQUIRE)->capacity, capacity);
}

static void the_last_permit_goes_to_a_waiter_and_is_never_spare(void **state)
{
    struct scene *scene = *state;
    ask(scene, 1, PERMITS);
    grant(scene, 0);
    ask(scene, 2, PERMITS);
    scene_answer(scene, scene_expect(scene, STORE_ACQUIRE),
                 (struct store_result){STORE_BUSY, .retry_after = SECOND});

    assert_true(release(scene, 1));
    assert_int_equal(outcomes[2].answer.token, TOKEN + 1);
    assert_true(outcomes[2].answer.hand_over_time > 0);
    scene_expect_nothing(scene);

    assert_false(release(scene, 2));
    assert_int_equal(scene_expect(scene, STORE_RELEASE)->token, TOKEN + 1);
}

static void a_spare_serves_the_next_caller(void **state)
{
    struct scene *scene = *state;
    make_spare(scene, CAPACITY_SHARED);

    assert_int_equal(ask(scene, 2, CAPACITY_SHARED)->answer.token, TOKEN + 1);

    scene_expect_nothing(scene);
    scene_advance_to(scene, 20 * MILLISECOND);
    const struct store_op *renewal = scene_expect(scene, STORE_RENEW);
    assert_int_equal(renewal->token, TOKEN + 1);
    assert_int_equal(renewal->count, 1);
}

static void a_spare_is_soon_released_as_nobodys(void **state)
{
    struct scene *scene = *state;
    make_spare(scene, PERMITS);
    assert_int_equal(core_stats(scene->core)->releasing, 1);

    scene_advance_to(scene, 2 * MILLISECOND);

    assert_int_equal(scene_expect(scene, STORE_RELEASE)->count, 0);
}

static void a_spare_makes_way_for_a_writer_at_once(void **state)
{
    make_spare(*state, CAPACITY_SHARED);
    expect_redis_to_be_asked(*state, CAPACITY_EXCLUSIVE);
}

static void a_spare_does_not_serve_a_smaller_limit(void **state)
{
    make_spare(*state, PERMITS);
    expect_redis_to_be_asked(*state, PERMITS - 1);
}

static void a_spare_that_redis_may_have_forgotten_serves_nobody(void **state)
{
    struct scene *scene = *state;
    make_spare(scene, CAPACITY_SHARED);
    core_write_back(scene->core, NULL, scene->now);
    expect_redis_to_be_asked(scene, CAPACITY_SHARED);
}

static void a_spare_that_may_be_revoked_serves_nobody(void **state)
{
    struct scene *scene = *state;
    make_spare(scene, CAPACITY_SHARED);
    core_recheck(scene->core, text_of("a"), scene->now);
    scene_expect(scene, STORE_INSPECT);
    expect_redis_to_be_asked(scene, CAPACITY_SHARED);
}

static void a_spare_serves_nobody_after_a_pause_of_the_sidecar(void **state)
{
    struct scene *scene = *state;
    make_spare(scene, CAPACITY_SHARED);
    scene->now += SECOND;
    expect_redis_to_be_asked(scene, CAPACITY_SHARED);
}

static void readers_that_keep_coming_end_their_turn(void **state)
{
    struct scene *scene = *state;
    make_spare(scene, CAPACITY_SHARED);
    uint64_t id = 1;
    do {
        assert_true(ask(scene, ++id, CAPACITY_SHARED)->done);
        scene_advance_to(scene, (nanos)id * MILLISECOND);
    } while (release(scene, id));

    assert_int_equal(scene->now - SCENE_START, 18 * MILLISECOND);
    scene_expect(scene, STORE_RELEASE);
}

static void only_the_new_owner_reenters(void **state)
{
    struct scene *scene = *state;
    ask_as(scene, 1, PERMITS, "old");
    grant(scene, 1);
    assert_true(release(scene, 1));
    ask_as(scene, 2, PERMITS, "new");

    assert_int_equal(ask_as(scene, 3, PERMITS, "new")->answer.hold_count, 2);
    assert_false(ask_as(scene, 4, PERMITS, "old")->done);
}

static void a_permit_that_is_won_for_a_served_waiter_becomes_spare(void **state)
{
    struct scene *scene = *state;
    ask(scene, 1, PERMITS);
    grant(scene, 2);
    ask(scene, 2, PERMITS);
    assert_true(release(scene, 1));
    grant(scene, 1);

    assert_true(ask(scene, 3, PERMITS)->done);
    scene_expect_nothing(scene);
}

static void a_lone_reader_asks_for_no_range_and_a_crowd_for_little(void **state)
{
    struct scene *scene = *state;
    uint32_t total = 0;
    for (uint64_t id = 1; id < RANGE; id++) {
        ask(scene, id, CAPACITY_SHARED);
        uint32_t range = scene_expect(scene, STORE_ACQUIRE)->count;
        assert_int_equal(range > 0, id > 1);
        total += range;
    }
    assert_true(total <= 16 * RANGE);
}

static uint32_t range_after_a_pause(struct scene *scene, nanos pause)
{
    make_spare(scene, CAPACITY_SHARED);
    ask(scene, 2, CAPACITY_SHARED);
    assert_true(release(scene, 2));
    scene_advance_to(scene, pause);
    scene_answer(scene, scene_expect(scene, STORE_RELEASE),
                 (struct store_result){.outcome = STORE_DONE});
    ask(scene, 3, CAPACITY_SHARED);
    return scene_expect(scene, STORE_ACQUIRE)->count;
}

static void a_lone_reader_asks_for_a_range_soon_after_a_hand_over(void **state)
{
    assert_true(range_after_a_pause(*state, 5 * MILLISECOND) > 0);
}

static void a_lock_that_has_gone_quiet_needs_no_range(void **state)
{
    assert_int_equal(range_after_a_pause(*state, 20 * MILLISECOND), 0);
}

#define SCENE(test) cmocka_unit_test_setup_teardown(test, scene_open, scene_close)

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCENE(the_last_permit_goes_to_a_waiter_and_is_never_spare),
        SCENE(a_spare_serves_the_next_caller),
        SCENE(a_spare_is_soon_released_as_nobodys),
        SCENE(a_spare_makes_way_for_a_writer_at_once),
        SCENE(a_spare_does_not_serve_a_smaller_limit),
        SCENE(a_spare_that_redis_may_have_forgotten_serves_nobody),
        SCENE(a_spare_that_may_be_revoked_serves_nobody),
        SCENE(a_spare_serves_nobody_after_a_pause_of_the_sidecar),
        SCENE(readers_that_keep_coming_end_their_turn),
        SCENE(only_the_new_owner_reenters),
        SCENE(a_permit_that_is_won_for_a_served_waiter_becomes_spare),
        SCENE(a_lone_reader_asks_for_no_range_and_a_crowd_for_little),
        SCENE(a_lone_reader_asks_for_a_range_soon_after_a_hand_over),
        SCENE(a_lock_that_has_gone_quiet_needs_no_range),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
