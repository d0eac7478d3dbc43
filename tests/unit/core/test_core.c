/* What the core asks of its store, and when. tests/simulation checks its promises at random. */
#include "sidecar/core/model.h"
#include "tests/unit/core/scene.h"
#include "tests/unit/unit.h"

#define GRANTED(...) ((struct store_result){.outcome = STORE_GRANTED, __VA_ARGS__})
#define BUSY ((struct store_result){STORE_BUSY, .retry_after = SCENE_TTL, .remaining = SCENE_TTL})
#define ONLY(what) ((struct store_result){.outcome = (what)})
#define WAITING(id) ((struct core_request){.lease_id = (id), .wait = NEVER})

static void assert_result(const struct outcome *outcome, enum core_result result)
{
    assert_true(outcome->done);
    assert_int_equal(outcome->answer.result, result);
}

static struct outcome hold(struct scene *scene, struct core_request request)
{
    struct outcome outcome;
    scene_acquire(scene, &outcome, request);
    scene_answer(scene, scene_expect(scene, STORE_ACQUIRE), GRANTED(.token = 100, .range = 2));
    assert_result(&outcome, CORE_OK);
    return outcome;
}

/* Redis hears shortly after a grant that a client was given it. */
static void confirm(struct scene *scene)
{
    scene_advance_to(scene, 20 * MILLISECOND);
    struct store_op *op = scene_expect(scene, STORE_RENEW);
    assert_int_equal(op->count, 1);
    scene_answer(scene, op, ONLY(STORE_GRANTED));
}

static void validity_counts_from_the_sending(void **state)
{
    struct scene *scene = *state;
    struct outcome outcome;
    scene_acquire(scene, &outcome, WAITING(1));
    scene_advance_to(scene, 8 * SECOND);
    scene_answer(scene, scene_expect(scene, STORE_ACQUIRE), GRANTED(.token = 100));
    struct core_validity validity = outcome.answer.validity;
    assert_int_equal(validity.held_until + validity.grace, SCENE_START + 29698 * MILLISECOND);
}

static void a_renewal_comes_after_a_third_of_the_ttl(void **state)
{
    struct scene *scene = *state;
    struct outcome held = hold(scene, WAITING(1));
    confirm(scene);
    scene_advance_to(scene, 9900 * MILLISECOND);
    scene_expect_nothing(scene);
    scene_advance_to(scene, 10020 * MILLISECOND);
    scene_answer(scene, scene_expect(scene, STORE_RENEW), ONLY(STORE_GRANTED));
    scene_advance_to(scene, 11 * SECOND);
    assert_in_range(scene->heartbeat.held_until - held.answer.validity.held_until,
                    9900 * MILLISECOND, 10020 * MILLISECOND);
}

static void a_holder_is_told_with_a_sixth_left_and_for_good(void **state)
{
    struct scene *scene = *state;
    hold(scene, WAITING(1));
    scene_advance_to(scene, 25 * SECOND);
    assert_int_equal(scene->loss.lease_id, 1);
    assert_int_equal(scene->loss.why, CORE_LOSS_UNCONFIRMED);
    assert_int_equal(scene->loss.told_at, SCENE_START + 24698 * MILLISECOND);
    assert_int_equal(scene->loss.ends_at, SCENE_START + 29698 * MILLISECOND);

    scene_answer(scene, scene_expect(scene, STORE_RENEW), ONLY(STORE_GRANTED));
    scene_advance_to(scene, 29 * SECOND);
    scene_expect_nothing(scene);
    assert_int_equal(scene->heartbeat.held_until, 0);
    struct outcome released;
    scene_release(scene, &released, 1);
    assert_result(&released, CORE_LOST);
}

/* The sidecar that granted it may have had a longer TTL, and so have promised a longer grace. */
static void a_resumed_lease_that_is_lost_leaves_its_key(void **state)
{
    struct scene *scene = *state;
    const struct grant_id id = {3, 1};
    struct outcome resumed;
    scene_acquire(scene, &resumed,
                  (struct core_request){.lease_id = 1,
                                        .resume = true,
                                        .token = 100,
                                        .receipt = {(const char *)&id, sizeof id},
                                        .held_until = SCENE_START + 2 * SCENE_TTL});
    scene_advance_to(scene, 0);
    scene_answer(scene, scene_expect(scene, STORE_RENEW), ONLY(STORE_GRANTED));
    assert_result(&resumed, CORE_OK);
    scene_advance_to(scene, SCENE_TTL / 2);
    scene_answer(scene, scene_expect(scene, STORE_RENEW), ONLY(STORE_REVOKED));
    assert_int_equal(scene->loss.lease_id, 1);
    scene_advance_to(scene, 10 * SCENE_TTL);
    scene_expect_nothing(scene);
}

/* Its holder has stopped, and no other lease can share its grant. So no roll call waits for it. */
static void a_resumed_lease_with_no_owner_is_released_at_its_max_hold(void **state)
{
    struct scene *scene = *state;
    const struct {
        struct grant_id id;
        nanos end, notice, granted_at;
    } receipt = {{3, 1}, SCENE_START + 5 * SECOND, SECOND, SCENE_START};
    struct outcome resumed;
    scene_acquire(scene, &resumed,
                  (struct core_request){.lease_id = 1,
                                        .resume = true,
                                        .token = 100,
                                        .receipt = {(const char *)&receipt, sizeof receipt},
                                        .held_until = receipt.end - receipt.notice});
    scene_advance_to(scene, 0);
    scene_answer(scene, scene_expect(scene, STORE_RENEW), ONLY(STORE_GRANTED));
    assert_result(&resumed, CORE_OK);

    scene_advance_to(scene, 6 * SECOND);

    assert_int_equal(scene->loss.why, CORE_LOSS_MAX_HOLD);
    scene_answer(scene, scene_expect(scene, STORE_RELEASE), ONLY(STORE_DONE));
}

static void a_re_entry_past_the_limit_on_names_keeps_its_lock_closed(void **state)
{
    struct scene *scene = *state;
    const struct grant_id id = {3, 1};
    struct core_request request = {.lease_id = 1,
                                   .owner = text_of("worker"),
                                   .resume = true,
                                   .token = 100,
                                   .receipt = {(const char *)&id, sizeof id},
                                   .held_until = SCENE_START + SCENE_TTL / 2};
    struct outcome outer;
    scene_acquire(scene, &outer, request);
    scene_advance_to(scene, 0);
    scene_answer(scene, scene_expect(scene, STORE_RENEW), ONLY(STORE_GRANTED));
    assert_result(&outer, CORE_OK);

    const size_t others = (size_t)2 * CORE_CLAIMS_MAX - 1;
    struct outcome inner;
    request.lease_id = 2;
    scene->core->load.operations.count += others;
    scene_acquire(scene, &inner, request);
    scene->core->load.operations.count -= others;
    assert_result(&inner, CORE_EXHAUSTED);

    static struct outcome released;
    scene_release(scene, &released, 1);
    scene_advance_to(scene, SCENE_TTL);
    scene_expect_nothing(scene);
}

static void a_grant_that_comes_too_late_is_given_back(void **state)
{
    struct scene *scene = *state;
    static struct outcome outcome;
    scene_acquire(scene, &outcome, WAITING(1));
    scene_advance_to(scene, 26 * SECOND);
    scene_answer(scene, scene_expect(scene, STORE_ACQUIRE), GRANTED(.token = 100));
    assert_false(outcome.done);
    scene_expect(scene, STORE_RELEASE);
}

static void a_lock_is_handed_over_until_its_range_ends(void **state)
{
    struct scene *scene = *state;
    static struct outcome waiters[3];
    static struct outcome released;
    hold(scene, WAITING(1));
    for (uint64_t i = 0; i < 3; i++) {
        scene_acquire(scene, &waiters[i], WAITING(2 + i));
    }
    for (uint64_t i = 0; i < 2; i++) {
        scene_release(scene, &released, 1 + i);
        assert_result(&released, CORE_OK);
        assert_int_equal(waiters[i].answer.token, 101 + i);
        scene_expect_nothing(scene);
    }
    scene_release(scene, &released, 1);
    assert_result(&released, CORE_NOT_HELD);
    scene_expect_nothing(scene);

    scene_release(scene, &released, 3);
    assert_false(waiters[2].done);
    struct grant_id old = scene_expect(scene, STORE_RELEASE)->id;
    assert_false(grant_id_equal(scene_expect(scene, STORE_ACQUIRE)->id, old));
}

static void a_turn_ends_with_its_time(void **state)
{
    struct scene *scene = *state;
    static struct outcome waiter;
    static struct outcome released;
    hold(scene, WAITING(1));
    scene_acquire(scene, &waiter, WAITING(2));
    scene_advance_to(scene, 19 * MILLISECOND);
    scene_release(scene, &released, 1);
    assert_false(waiter.done);
    scene_expect(scene, STORE_RELEASE);
}

static void a_waiter_asks_again_only_on_news(void **state)
{
    struct scene *scene = *state;
    static struct outcome waiter;
    scene_acquire(scene, &waiter, WAITING(1));
    struct store_op *op = scene_expect(scene, STORE_ACQUIRE);
    struct grant_id place = op->id;
    scene_answer(scene, op, BUSY);
    scene_advance_to(scene, 29 * SECOND);
    scene_expect_nothing(scene);
    scene->heard(scene->heard_argument, STORE_NEWS_CALLED, place.serial, NULL, scene->now);
    assert_false(waiter.done);
    assert_true(grant_id_equal(scene_expect(scene, STORE_ACQUIRE)->id, place));
}

static void busy_needs_a_redis_that_still_answers(void **state)
{
    struct scene *scene = *state;
    struct outcome outcome;
    scene_acquire(scene, &outcome, (struct core_request){.lease_id = 1, .wait = 5 * SECOND});
    scene_answer(scene, scene_expect(scene, STORE_ACQUIRE), BUSY);
    scene_advance_to(scene, 5 * SECOND - 1);
    assert_false(outcome.done);
    scene_advance_to(scene, 5 * SECOND);
    assert_result(&outcome, CORE_UNAVAILABLE);
}

static void a_grant_for_a_cancelled_wait_is_released(void **state)
{
    struct scene *scene = *state;
    struct outcome waiter;
    struct outcome released;
    scene_acquire(scene, &waiter, WAITING(1));
    scene_release(scene, &released, 1);
    assert_result(&waiter, CORE_CANCELLED);
    /* One release follows the acquire at once, and one its answer, in case the first overtook it.
     */
    struct store_op *acquire = scene_expect(scene, STORE_ACQUIRE);
    struct store_op *release = scene_expect(scene, STORE_RELEASE);
    assert_true(grant_id_equal(release->id, acquire->id) && release->count == 0);
    scene_answer(scene, release, ONLY(STORE_GONE));
    scene_answer(scene, acquire, GRANTED(.token = 100));
    scene_answer(scene, scene_expect(scene, STORE_RELEASE), ONLY(STORE_DONE));
    scene_acquire(scene, &waiter, WAITING(1));
    assert_result(&waiter, CORE_CANCELLED);
    scene_expect_nothing(scene);
}

static void a_try_is_not_told_busy_for_a_lock_that_nobody_was_given(void **state)
{
    struct scene *scene = *state;
    struct outcome outcome;
    scene_acquire(scene, &outcome, (struct core_request){.lease_id = 1});
    struct store_result reserved = {STORE_BUSY, .retry_after = SECOND, .held_ago = NEVER};
    scene_answer(scene, scene_expect(scene, STORE_ACQUIRE), reserved);
    struct store_op *again = scene_expect(scene, STORE_ACQUIRE);
    assert_true(again->enqueue);
    scene_answer(scene, again, reserved);
    assert_false(outcome.done);
    scene_advance_to(scene, ANSWER_TIME_LIMIT);
    assert_result(&outcome, CORE_UNAVAILABLE);
}

static void min_hold_is_earned_only_by_a_client_that_was_given_the_lock(void **state)
{
    struct scene *scene = *state;
    static struct outcome outcome;
    scene_acquire(scene, &outcome, (struct core_request){.lease_id = 1, .min_hold = 600 * SECOND});
    struct store_op *op = scene_expect(scene, STORE_ACQUIRE);
    assert_int_equal(op->keep, 0);
    scene_answer(scene, op, GRANTED(.token = 100));
    op = scene_expect(scene, STORE_RENEW);
    assert_int_equal(op->keep, 600 * SECOND);
    assert_false(outcome.done);
    scene_advance_to(scene, 1);
    assert_result(&outcome, CORE_OK);
    scene_answer(scene, op, ONLY(STORE_GRANTED));

    core_disown(scene->session, 1);
    scene_release(scene, &outcome, 1);
    assert_int_equal(scene_expect(scene, STORE_RELEASE)->keep, 0);
}

static void a_closed_lock_is_written_back_before_the_roll_call_is_answered(void **state)
{
    struct scene *scene = *state;
    static struct outcome released;
    scene_acquire(scene, &released, (struct core_request){.lease_id = 1, .min_hold = 600 * SECOND});
    scene_answer(scene, scene_expect(scene, STORE_ACQUIRE), GRANTED(.token = 100));
    scene_answer(scene, scene_expect(scene, STORE_RENEW), ONLY(STORE_GRANTED));
    scene_advance_to(scene, 1);
    scene_release(scene, &released, 1);
    scene_answer(scene, scene_expect(scene, STORE_RELEASE), ONLY(STORE_DONE));
    assert_result(&released, CORE_OK);
    scene_advance_to(scene, 100 * SECOND);
    assert_true(core_leaves_nothing(scene->core, scene->now));

    core_write_back(scene->core, NULL, scene->now);
    assert_false(core_is_written_back(scene->core, NULL, scene->now));
    struct store_op *op = scene_expect(scene, STORE_RELEASE);
    assert_int_equal(op->keep, 500 * SECOND);
    scene_answer(scene, op, ONLY(STORE_DONE));
    assert_true(core_is_written_back(scene->core, NULL, scene->now));
}

static void a_renewal_that_was_out_at_a_break_is_no_write_back(void **state)
{
    struct scene *scene = *state;
    hold(scene, WAITING(1));
    scene_advance_to(scene, 20 * MILLISECOND);
    struct store_op *early = scene_expect(scene, STORE_RENEW);
    core_write_back(scene->core, NULL, scene->now);
    scene_answer(scene, early, ONLY(STORE_GRANTED));
    assert_false(core_is_written_back(scene->core, NULL, scene->now));
    scene_answer(scene, scene_expect(scene, STORE_RENEW), ONLY(STORE_GRANTED));
    assert_true(core_is_written_back(scene->core, NULL, scene->now));
}

static void readers_that_were_refused_ask_through_one_request(void **state)
{
    struct scene *scene = *state;
    static struct outcome readers[3];
    struct core_request request = {.lease_id = 1, .capacity = CAPACITY_SHARED, .wait = NEVER};
    scene_acquire(scene, &readers[0], request);
    scene_answer(scene, scene_expect(scene, STORE_ACQUIRE), BUSY);
    while (++request.lease_id <= 3) {
        scene_acquire(scene, &readers[request.lease_id - 1], request);
    }
    scene->heard(scene->heard_argument, STORE_NEWS_OPEN, 0, NULL, scene->now);
    struct store_op *first = scene_expect(scene, STORE_ACQUIRE);
    uint64_t leader = first->id.serial;
    scene_expect_nothing(scene);
    scene_answer(scene, first, GRANTED(.token = 100));
    assert_int_equal(scene_expect(scene, STORE_ACQUIRE)->leader, leader);
    assert_int_equal(scene_expect(scene, STORE_ACQUIRE)->leader, leader);
    scene_expect_nothing(scene);
}

static void an_owner_reenters_with_no_round_trip(void **state)
{
    struct scene *scene = *state;
    struct core_request request = {.lease_id = 1, .owner = text_of("me")};
    hold(scene, request);
    struct outcome inner;
    request.lease_id = 2;
    scene_acquire(scene, &inner, request);
    assert_int_equal(inner.answer.token, 100);
    assert_int_equal(inner.answer.hold_count, 2);
    scene_expect_nothing(scene);
    scene_advance_to(scene, 100 * MILLISECOND);
    assert_int_equal(scene_expect(scene, STORE_RENEW)->count, 2);
}

static void an_owner_does_not_wait_behind_others_for_itself(void **state)
{
    struct scene *scene = *state;
    static struct outcome waiters[4];
    const char *const owners[] = {"me", "you", "me", "me"};
    for (uint64_t i = 0; i < 4; i++) {
        scene_acquire(
            scene, &waiters[i],
            (struct core_request){.lease_id = 9 - i, .owner = text_of(owners[i]), .wait = NEVER});
    }
    scene_answer(scene, scene_expect(scene, STORE_ACQUIRE), GRANTED(.token = 100));
    assert_false(waiters[1].done);
    assert_result(&waiters[2], CORE_OK);
    assert_result(&waiters[3], CORE_OK);
}

static void several_names_share_a_token_that_redis_knows_first(void **state)
{
    struct scene *scene = *state;
    const struct text names[] = {text_of("b"), text_of("a")};
    struct outcome outcome;
    scene_acquire(scene, &outcome,
                  (struct core_request){.lease_id = 1, .names = names, .name_count = 2});
    struct store_op *op = scene_expect(scene, STORE_ACQUIRE);
    assert_true(text_equal(op->name, names[1]));
    scene_answer(scene, op, GRANTED(.token = 100));
    scene_answer(scene, scene_expect(scene, STORE_ACQUIRE), GRANTED(.token = 200));
    scene_advance_to(scene, 0);
    assert_false(outcome.done);
    op = scene_expect(scene, STORE_RENEW);
    assert_true(text_equal(op->name, names[1]) && op->token == 200 && op->raise);
    scene_answer(scene, op, ONLY(STORE_GRANTED));
    assert_int_equal(outcome.answer.token, 200);
}

static void only_a_hang_up_frees_a_sessions_locks(void **state)
{
    struct scene *scene = *state;
    hold(scene, WAITING(1));
    core_session_close(scene->session, false, scene->now);
    scene_advance_to(scene, 2 * SCENE_TTL);
    scene_expect_nothing(scene);

    scene->session = core_session_open(scene->core, text_of("second"), scene);
    hold(scene, WAITING(1));
    core_session_close(scene->session, true, scene->now);
    scene_expect(scene, STORE_RELEASE);
}

#define SCENE(test) cmocka_unit_test_setup_teardown(test, scene_open, scene_close)

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCENE(validity_counts_from_the_sending),
        SCENE(a_renewal_comes_after_a_third_of_the_ttl),
        SCENE(a_holder_is_told_with_a_sixth_left_and_for_good),
        SCENE(a_resumed_lease_that_is_lost_leaves_its_key),
        SCENE(a_resumed_lease_with_no_owner_is_released_at_its_max_hold),
        SCENE(a_re_entry_past_the_limit_on_names_keeps_its_lock_closed),
        SCENE(a_grant_that_comes_too_late_is_given_back),
        SCENE(a_lock_is_handed_over_until_its_range_ends),
        SCENE(a_turn_ends_with_its_time),
        SCENE(a_waiter_asks_again_only_on_news),
        SCENE(busy_needs_a_redis_that_still_answers),
        SCENE(a_grant_for_a_cancelled_wait_is_released),
        SCENE(a_try_is_not_told_busy_for_a_lock_that_nobody_was_given),
        SCENE(min_hold_is_earned_only_by_a_client_that_was_given_the_lock),
        SCENE(a_closed_lock_is_written_back_before_the_roll_call_is_answered),
        SCENE(a_renewal_that_was_out_at_a_break_is_no_write_back),
        SCENE(readers_that_were_refused_ask_through_one_request),
        SCENE(an_owner_reenters_with_no_round_trip),
        SCENE(an_owner_does_not_wait_behind_others_for_itself),
        SCENE(several_names_share_a_token_that_redis_knows_first),
        SCENE(only_a_hang_up_frees_a_sessions_locks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
