/* Random ballots arrive in a random order, and each verdict is held against what safety needs. */
#include "sidecar/redlock/count.h"
#include "tests/unit/seeded.h"
#include "tests/unit/unit.h"

enum {
    TRIALS = 20000,
    ASKED_TOKEN = 7,
};

struct trial {
    struct redlock_round round;
    struct store_result results[REDLOCK_SERVERS_MAX];
    struct store_holder holders[REDLOCK_SERVERS_MAX];
    struct store_view views[REDLOCK_SERVERS_MAX];
    struct redlock_decision decision;
};

/* What a server can say to each verb. The first is the likeliest, so that majorities are common. */
static const enum store_outcome possible[][4] = {
    [STORE_ACQUIRE] = {STORE_GRANTED, STORE_BUSY, STORE_INVALID, STORE_FAILED},
    [STORE_RENEW] = {STORE_GRANTED, STORE_GONE, STORE_REVOKED, STORE_FAILED},
    [STORE_RELEASE] = {STORE_DONE, STORE_GONE, STORE_GONE, STORE_FAILED},
    [STORE_INSPECT] = {STORE_DONE, STORE_DONE, STORE_INVALID, STORE_FAILED},
};

static void draw_result(struct trial *trial, unsigned server, uint64_t *seed)
{
    static const unsigned choices[] = {0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 2, 3, 3, 3};
    unsigned choice = choices[seeded_below(seed, sizeof choices / sizeof *choices)];
    uint32_t held = seeded_below(seed, 2);
    trial->holders[server] = (struct store_holder){.token = 1 + seeded_below(seed, 2)};
    trial->holders[server].done = seeded_below(seed, 4) > 0;
    trial->views[server] = (struct store_view){
        .holder_count = held, .holders = &trial->holders[server], .holders_shown = held};
    struct store_result *result = &trial->results[server];
    *result = (struct store_result){possible[trial->round.question.verb][choice],
                                    .retry_after = 30 * SECOND, .message = "the cause",
                                    .view = &trial->views[server]};
    result->valid_from = seeded_below(seed, 1000);
    result->token = ASKED_TOKEN + seeded_below(seed, 4) / 3;
    result->holder = text_of(seeded_below(seed, 4) ? "ann" : "bob");
    result->unsent = result->outcome == STORE_FAILED && seeded_below(seed, 2);
}

/* Counts after each answer, and once more when patience ends, until there is a verdict. */
static void run_trial(struct trial *trial, enum store_verb verb, bool second, uint64_t seed)
{
    seeded_below(&seed, 1);
    unsigned servers = 3 + seeded_below(&seed, seeded_below(&seed, 4) ? 3 : 13);
    struct store_op op = {verb, text_of("stock"), {1, 2}, .token = ASKED_TOKEN};
    struct redlock_round *round = &trial->round;
    *round = redlock_first_round(servers, &op, ASKED_TOKEN);
    round->second = second;
    round->valid_from = seeded_below(&seed, 1000);
    for (unsigned answered = 0; answered < servers; answered++) {
        unsigned server = seeded_below(&seed, servers);
        while (round->ballots[server]) {
            server = (server + 1) % servers;
        }
        draw_result(trial, server, &seed);
        round->ballots[server] = &trial->results[server];
        redlock_count(round, (struct redlock_conditions){0}, &trial->decision);
        if (trial->decision.verdict == REDLOCK_UNDECIDED && redlock_patience_runs(round) &&
            seeded_below(&seed, 4) == 0) {
            redlock_count(round, (struct redlock_conditions){.out_of_patience = true},
                          &trial->decision);
        }
        if (trial->decision.verdict != REDLOCK_UNDECIDED) {
            return;
        }
    }
    fail_msg("every server has answered, and there is no verdict");
}

static unsigned how_many_said(const struct trial *trial, enum store_outcome outcome)
{
    unsigned count = 0;
    for (unsigned i = 0; i < trial->round.servers; i++) {
        count += redlock_said(&trial->round, i, outcome);
    }
    return count;
}

static bool is_most(const struct trial *trial, unsigned count)
{
    return 2 * count > trial->round.servers;
}

static bool followed_up_at(const struct trial *trial, unsigned server)
{
    return trial->decision.follow_up_servers & 1U << server;
}

static void check_validity(const struct trial *trial)
{
    assert_true(is_most(trial, how_many_said(trial, STORE_GRANTED)));
    assert_int_equal(how_many_said(trial, STORE_REVOKED), 0);
    for (unsigned i = 0; i < trial->round.servers; i++) {
        assert_true(!redlock_said(&trial->round, i, STORE_GRANTED) ||
                    trial->decision.result.valid_from <= trial->results[i].valid_from);
    }
}

/* It is given out only once a majority has it, and is above that of every server that granted. */
static void check_token(const struct trial *trial)
{
    const struct redlock_decision *decision = &trial->decision;
    unsigned having = 0;
    for (unsigned i = 0; i < trial->round.servers; i++) {
        if (redlock_said(&trial->round, i, STORE_GRANTED)) {
            assert_true(trial->results[i].token <= decision->result.token);
            having += trial->results[i].token == decision->result.token;
        }
        assert_int_equal(followed_up_at(trial, i), decision->verdict == REDLOCK_SECOND_ROUND);
    }
    assert_int_equal(decision->verdict == REDLOCK_DECIDED, is_most(trial, having));
    if (decision->verdict == REDLOCK_SECOND_ROUND) {
        assert_true(decision->follow_up.verb == STORE_RENEW && decision->follow_up.raise);
        assert_false(decision->follow_up.restore);
        assert_int_equal(decision->follow_up.token, decision->result.token);
    }
}

static void check_undone(const struct trial *trial)
{
    const struct redlock_decision *decision = &trial->decision;
    assert_true(decision->result.spent && !decision->result.unsent);
    assert_true(decision->follow_up.verb == STORE_RELEASE && decision->follow_up.quiet);
    assert_true(grant_id_equal(decision->follow_up.id, trial->round.question.id));
    for (unsigned i = 0; i < trial->round.servers; i++) {
        const struct store_result *ballot = trial->round.ballots[i];
        bool took_nothing = ballot && (ballot->outcome == STORE_BUSY || ballot->unsent);
        assert_int_equal(followed_up_at(trial, i), trial->round.second || !took_nothing);
    }
}

/* Only a holder that has a majority is sure to announce its release. */
static void check_retry(const struct trial *trial)
{
    const struct store_result *result = &trial->decision.result;
    unsigned naming = 0;
    for (unsigned i = 0; i < trial->round.servers; i++) {
        naming += redlock_said(&trial->round, i, STORE_BUSY) &&
                  text_equal(trial->results[i].holder, result->holder);
    }
    assert_true(naming > 0);
    assert_int_equal(trial->decision.jitter == 0, is_most(trial, naming));
    assert_true(is_most(trial, naming) || result->retry_after + trial->decision.jitter < SECOND);
}

/* A job is done on the word of a majority, or of servers that none contradicts. */
static void check_success(const struct trial *trial)
{
    unsigned done = 0;
    for (unsigned i = 0; i < trial->round.servers; i++) {
        done += redlock_said(&trial->round, i, STORE_BUSY) && store_success_in(&trial->views[i]);
    }
    bool is_agreed = is_most(trial, done) || done == how_many_said(trial, STORE_BUSY);
    assert_int_equal(store_success_in(trial->decision.result.view) != NULL, is_agreed);
}

static void an_acquire_has_a_majority_or_is_undone(void **state)
{
    (void)state;
    unsigned seen[STORE_FAILED + 1] = {0};
    unsigned second_rounds = 0;
    for (uint64_t seed = 0; seed < TRIALS; seed++) {
        struct trial trial;
        run_trial(&trial, STORE_ACQUIRE, false, seed);
        enum store_outcome outcome = trial.decision.result.outcome;
        seen[outcome]++;
        second_rounds += trial.decision.verdict == REDLOCK_SECOND_ROUND;
        if (outcome == STORE_GRANTED) {
            check_validity(&trial);
            check_token(&trial);
        } else {
            check_undone(&trial);
        }
        if (outcome == STORE_BUSY) {
            check_retry(&trial);
            check_success(&trial);
        }
    }
    assert_true(second_rounds > 0 && seen[STORE_GRANTED] > second_rounds);
    assert_true(seen[STORE_BUSY] && seen[STORE_INVALID] && seen[STORE_FAILED]);
}

static void a_second_round_keeps_the_first_ones_validity_or_is_undone(void **state)
{
    (void)state;
    unsigned granted = 0;
    for (uint64_t seed = 0; seed < TRIALS; seed++) {
        struct trial trial;
        run_trial(&trial, STORE_RENEW, true, seed);
        const struct store_result *result = &trial.decision.result;
        assert_int_equal(trial.decision.verdict, REDLOCK_DECIDED);
        if (result->outcome == STORE_GRANTED) {
            granted++;
            check_validity(&trial);
            assert_true(result->valid_from <= trial.round.valid_from);
            assert_int_equal(result->token, ASKED_TOKEN);
        } else {
            assert_int_equal(result->outcome, STORE_FAILED);
            check_undone(&trial);
        }
    }
    assert_in_range(granted, 1, TRIALS - 1);
}

static void a_lease_is_restored_only_while_a_majority_has_it(void **state)
{
    (void)state;
    unsigned restored = 0;
    for (uint64_t seed = 0; seed < TRIALS; seed++) {
        struct trial trial;
        run_trial(&trial, STORE_RENEW, false, seed);
        enum store_outcome outcome = trial.decision.result.outcome;
        unsigned not_gone = trial.round.servers - how_many_said(&trial, STORE_GONE);
        assert_int_equal(outcome == STORE_REVOKED, how_many_said(&trial, STORE_REVOKED) > 0);
        assert_true(outcome != STORE_GONE || !is_most(&trial, not_gone));
        for (unsigned i = 0; i < trial.round.servers; i++) {
            assert_int_equal(followed_up_at(&trial, i),
                             outcome == STORE_GRANTED && redlock_said(&trial.round, i, STORE_GONE));
        }
        if (outcome == STORE_GRANTED) {
            check_validity(&trial);
            restored += trial.decision.follow_up_servers && trial.decision.follow_up.restore;
        }
    }
    assert_true(restored > 0);
}

static void a_release_is_in_vain_only_if_a_majority_says_so(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < TRIALS; seed++) {
        struct trial trial;
        run_trial(&trial, STORE_RELEASE, false, seed);
        enum store_outcome outcome = trial.decision.result.outcome;
        unsigned gone = how_many_said(&trial, STORE_GONE);
        assert_int_equal(outcome == STORE_GONE, is_most(&trial, gone));
        assert_int_equal(outcome != STORE_FAILED,
                         is_most(&trial, gone + how_many_said(&trial, STORE_DONE)));
    }
}

static void a_name_is_shown_as_free_only_if_a_majority_says_so(void **state)
{
    (void)state;
    unsigned shown_free = 0;
    for (uint64_t seed = 0; seed < TRIALS; seed++) {
        struct trial trial;
        run_trial(&trial, STORE_INSPECT, false, seed);
        unsigned free_on = 0;
        for (unsigned i = 0; i < trial.round.servers; i++) {
            free_on += redlock_said(&trial.round, i, STORE_DONE) && !trial.views[i].holder_count;
        }
        if (trial.decision.result.outcome == STORE_DONE) {
            bool is_free = trial.decision.result.view->holder_count == 0;
            assert_int_equal(is_free, is_most(&trial, free_on));
            shown_free += is_free;
        }
    }
    assert_true(shown_free > 0);
}

static void servers_that_cannot_vote_grant_nothing(void **state)
{
    (void)state;
    const struct store_result granted = {.outcome = STORE_GRANTED};
    struct trial trial = {.round = {3, .ballots = {&granted, &granted, &granted}}};
    redlock_count(&trial.round, (struct redlock_conditions){.refusal = "two are one"},
                  &trial.decision);
    assert_int_equal(trial.decision.result.outcome, STORE_FAILED);
    assert_string_equal(trial.decision.result.message, "two are one");
    check_undone(&trial);
}

static void a_disputed_success_waits_for_the_other_servers(void **state)
{
    (void)state;
    struct store_holder runner = {.done = true};
    const struct store_view view = {.holder_count = 1, .holders = &runner, .holders_shown = 1};
    const struct store_result done = {STORE_BUSY, .holder = text_of("ann"), .view = &view};
    const struct store_result left_over = {STORE_BUSY, .holder = text_of("ann")};
    struct trial trial = {.round = {3, {STORE_ACQUIRE}, .ballots = {&left_over, &done}}};
    redlock_count(&trial.round, (struct redlock_conditions){0}, &trial.decision);
    assert_int_equal(trial.decision.verdict, REDLOCK_UNDECIDED);

    trial.round.ballots[2] = &done;
    redlock_count(&trial.round, (struct redlock_conditions){0}, &trial.decision);
    assert_ptr_equal(trial.decision.result.view, &view);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_acquire_has_a_majority_or_is_undone),
        cmocka_unit_test(a_second_round_keeps_the_first_ones_validity_or_is_undone),
        cmocka_unit_test(a_lease_is_restored_only_while_a_majority_has_it),
        cmocka_unit_test(a_release_is_in_vain_only_if_a_majority_says_so),
        cmocka_unit_test(a_name_is_shown_as_free_only_if_a_majority_says_so),
        cmocka_unit_test(a_disputed_success_waits_for_the_other_servers),
        cmocka_unit_test(servers_that_cannot_vote_grant_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
