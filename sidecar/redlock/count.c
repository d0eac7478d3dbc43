#include "sidecar/redlock/count.h"

#include <stdio.h>

#include "sidecar/redlock/view.h"

/* A failed attempt is repeated at a random moment within this. */
#define SPLIT_JITTER (20 * MILLISECOND)

struct tally {
    const struct redlock_round *round;
    struct redlock_conditions conditions;
    struct redlock_decision *decision;
    unsigned majority, pending;
    unsigned outcomes[STORE_FAILED + 1];
};

/* The servers that gave an outcome, as bits. */
static unsigned those_who_said(const struct redlock_round *round, enum store_outcome outcome)
{
    unsigned servers = 0;
    for (unsigned i = 0; i < round->servers; i++) {
        servers |= (unsigned)redlock_said(round, i, outcome) << i;
    }
    return servers;
}

static struct store_result first_who_said(const struct redlock_round *round,
                                          enum store_outcome outcome)
{
    return *round->ballots[__builtin_ctz(those_who_said(round, outcome))];
}

/* --- Decisions --- */

static void decide(const struct tally *tally, struct store_result result)
{
    tally->decision->verdict = REDLOCK_DECIDED;
    tally->decision->result = result;
}

static void follow_up(const struct tally *tally, const struct store_op *question, unsigned servers)
{
    tally->decision->follow_up = *question;
    tally->decision->follow_up_servers = tally->conditions.closing ? 0 : servers;
}

/* What a failed attempt took would block everybody else, so it is given back everywhere. */
static void decide_and_undo(const struct tally *tally, struct store_result result)
{
    const struct redlock_round *round = tally->round;
    unsigned servers = 0;
    for (unsigned i = 0; i < round->servers; i++) {
        bool clean = redlock_said(round, i, STORE_BUSY) ||
                     (redlock_said(round, i, STORE_FAILED) && round->ballots[i]->unsent);
        servers |= (unsigned)(round->second || !clean) << i;
    }
    const struct store_op release = {STORE_RELEASE, round->question.name, round->question.id,
                                     .quiet = true};
    follow_up(tally, &release, servers);
    result.spent = true;
    decide(tally, result);
}

static void decide_failed(const struct tally *tally)
{
    const struct redlock_round *round = tally->round;
    struct store_result result = {STORE_FAILED, .message = "the others disagree"};
    if (tally->outcomes[STORE_FAILED] > 0) {
        result = first_who_said(round, STORE_FAILED);
    }
    char *message = tally->decision->message;
    snprintf(message, REDLOCK_MESSAGE_SIZE, "no majority of the %u Redlock servers (%u failed): %s",
             round->servers, tally->outcomes[STORE_FAILED], result.message);
    result.message = tally->conditions.refusal ? tally->conditions.refusal : message;
    result.unsent = false;
    if (round->question.verb == STORE_ACQUIRE || round->second) {
        decide_and_undo(tally, result);
    } else {
        decide(tally, result);
    }
}

/* The earliest validity and the highest token of the servers that granted. */
static struct store_result merge_grants(const struct redlock_round *round, unsigned *agreeing)
{
    struct store_result merged = {STORE_GRANTED,
                                  .valid_from = round->second ? round->valid_from : NEVER};
    for (unsigned i = 0; i < round->servers; i++) {
        const struct store_result *ballot = round->ballots[i];
        if (redlock_said(round, i, STORE_GRANTED)) {
            merged.valid_from = clock_min(merged.valid_from, ballot->valid_from);
            *agreeing =
                ballot->token > merged.token ? 1 : *agreeing + (ballot->token == merged.token);
            merged.token = ballot->token > merged.token ? ballot->token : merged.token;
        }
    }
    return merged;
}

static void decide_granted(const struct tally *tally)
{
    const struct redlock_round *round = tally->round;
    struct redlock_decision *decision = tally->decision;
    unsigned agreeing = 0;
    decide(tally, merge_grants(round, &agreeing));
    struct store_op renewal = round->question;
    renewal.verb = STORE_RENEW;
    renewal.raise = true;
    if (round->question.verb == STORE_RENEW) {
        /* A lease on a bare majority would be lost with one server, so it spreads to those that
         * lack it. */
        renewal.restore = true;
        decision->result.token = renewal.token;
        follow_up(tally, &renewal, those_who_said(round, STORE_GONE));
    } else if (agreeing < tally->majority && !tally->conditions.closing) {
        /* The next holder's majority must include a counter that is past this token. */
        renewal.token = decision->result.token;
        renewal.count = 0;
        follow_up(tally, &renewal, (1U << round->servers) - 1);
        decision->verdict = REDLOCK_SECOND_ROUND;
    }
}

/* The ballot that names the holder whom most servers name, and in `most` how many do. */
static struct store_result most_named_holder(const struct redlock_round *round, unsigned *most)
{
    struct store_result result = first_who_said(round, STORE_BUSY);
    for (unsigned i = 0; i < round->servers; i++) {
        unsigned same = 0;
        const struct store_result *latest = round->ballots[i];
        for (unsigned j = i; j < round->servers && redlock_said(round, i, STORE_BUSY); j++) {
            const struct store_result *other = round->ballots[j];
            if (redlock_said(round, j, STORE_BUSY) && text_equal(latest->holder, other->holder)) {
                same++;
                latest = other->held_ago < latest->held_ago ? other : latest;
            }
        }
        if (same > *most) {
            result = *latest;
            *most = same;
        }
    }
    return result;
}

/* A view that says that the job is done, or NULL. A minority may have missed a revoke, so its word
 * is disputed if some server knows of another holder. */
static const struct store_view *find_success(const struct tally *tally, bool *is_disputed)
{
    const struct store_view *view = NULL;
    unsigned done = 0;
    for (unsigned i = 0; i < tally->round->servers; i++) {
        const struct store_result *ballot = tally->round->ballots[i];
        if (redlock_said(tally->round, i, STORE_BUSY) && store_success_in(ballot->view)) {
            view = ballot->view;
            done++;
        }
    }
    *is_disputed = view && done < tally->majority && done < tally->outcomes[STORE_BUSY];
    return view;
}

static void decide_busy(const struct tally *tally, const struct store_view *success)
{
    unsigned most = 0;
    struct store_result result = most_named_holder(tally->round, &most);
    unsigned silent = tally->outcomes[STORE_FAILED] + tally->pending;
    /* A holder announces its release, but a rival whose attempt fails does not. What looks like a
     * holder may be such a rival, so unless it has every server we ask again within a second. */
    if (most < tally->majority) {
        result.retry_after = MILLISECOND;
        tally->decision->jitter = silent > 0 ? 10 * SPLIT_JITTER : SPLIT_JITTER;
    } else if (most < tally->round->servers - silent) {
        result.retry_after = clock_min(result.retry_after, SECOND);
    }
    /* What cannot have a majority is left over from a release that did not reach every server. */
    result.held_ago = most + silent >= tally->majority ? result.held_ago : NEVER;
    result.view = success;
    decide_and_undo(tally, result);
}

/* --- Counting --- */

static bool waits_for_stragglers(const struct tally *tally)
{
    return tally->pending > 0 && !tally->conditions.out_of_patience;
}

static void count_acquire(const struct tally *tally)
{
    const unsigned *outcomes = tally->outcomes;
    unsigned usable = outcomes[STORE_GRANTED] + outcomes[STORE_BUSY];
    bool hopeless = outcomes[STORE_GRANTED] + tally->pending < tally->majority;
    if (outcomes[STORE_INVALID] > 0 && (hopeless || tally->conditions.out_of_patience)) {
        decide_and_undo(tally, first_who_said(tally->round, STORE_INVALID));
    } else if (usable >= tally->majority) {
        bool is_disputed;
        const struct store_view *success = find_success(tally, &is_disputed);
        bool is_clear = outcomes[STORE_BUSY] >= tally->majority && !is_disputed;
        if (is_clear || !waits_for_stragglers(tally)) {
            decide_busy(tally, is_disputed ? NULL : success);
        }
    } else if (usable + tally->pending < tally->majority) {
        decide_failed(tally);
    }
}

static void count_renewal(const struct tally *tally)
{
    const unsigned *outcomes = tally->outcomes;
    const struct redlock_round *round = tally->round;
    if (!round->second && outcomes[STORE_REVOKED] > 0) {
        decide(tally, (struct store_result){.outcome = STORE_REVOKED});
    } else if (!round->second && round->servers - outcomes[STORE_GONE] < tally->majority) {
        decide(tally, (struct store_result){.outcome = STORE_GONE});
    } else if (outcomes[STORE_GRANTED] + tally->pending < tally->majority &&
               (tally->pending == 0 || outcomes[STORE_GONE] == 0)) {
        decide_failed(tally);
    }
}

/* A server may have missed a holder, so the one that knows of the most is believed. */
static struct store_result merge_done(const struct redlock_round *round)
{
    struct store_result most = {STORE_DONE, .blockages = text_of("")};
    for (unsigned i = 0; i < round->servers; i++) {
        const struct store_result *ballot = round->ballots[i];
        if (redlock_said(round, i, STORE_DONE)) {
            most.count = ballot->count > most.count ? ballot->count : most.count;
            most.blockages =
                ballot->blockages.size > most.blockages.size ? ballot->blockages : most.blockages;
        }
    }
    return most;
}

static void count_others(const struct tally *tally)
{
    const unsigned *outcomes = tally->outcomes;
    const struct redlock_round *round = tally->round;
    unsigned answers = outcomes[STORE_DONE] + outcomes[STORE_GONE];
    if (outcomes[STORE_INVALID] > 0) {
        decide(tally, first_who_said(round, STORE_INVALID));
    } else if (answers + tally->pending < tally->majority) {
        decide_failed(tally);
    } else if (answers < tally->majority) {
        return;
    } else if (round->question.verb != STORE_INSPECT) {
        bool gone = outcomes[STORE_GONE] >= tally->majority;
        decide(tally, gone ? (struct store_result){.outcome = STORE_GONE} : merge_done(round));
    } else if (!waits_for_stragglers(tally)) {
        tally->decision->view = redlock_merge_views(round);
        decide(tally, (struct store_result){STORE_DONE, .view = &tally->decision->view});
    }
}

void redlock_count(const struct redlock_round *round, struct redlock_conditions conditions,
                   struct redlock_decision *decision)
{
    struct tally tally = {round, conditions, decision, .majority = redlock_majority(round)};
    for (unsigned i = 0; i < round->servers; i++) {
        ++*(round->ballots[i] ? &tally.outcomes[round->ballots[i]->outcome] : &tally.pending);
    }
    decision->verdict = REDLOCK_UNDECIDED;
    decision->jitter = 0;
    decision->follow_up_servers = 0;
    if (conditions.refusal) {
        decide_failed(&tally);
    } else if (tally.outcomes[STORE_GRANTED] >= tally.majority &&
               tally.outcomes[STORE_REVOKED] == 0) {
        decide_granted(&tally);
    } else if (round->question.verb == STORE_ACQUIRE) {
        count_acquire(&tally);
    } else if (round->question.verb == STORE_RENEW) {
        count_renewal(&tally);
    } else {
        count_others(&tally);
    }
    if (decision->verdict == REDLOCK_UNDECIDED && tally.pending == 0) {
        decide_failed(&tally);
    }
}

bool redlock_patience_runs(const struct redlock_round *round)
{
    unsigned answers = 0;
    for (unsigned i = 0; i < round->servers; i++) {
        answers += round->ballots[i] && round->ballots[i]->outcome != STORE_FAILED;
    }
    return answers >= redlock_majority(round);
}

struct redlock_round redlock_first_round(unsigned servers, const struct store_op *op,
                                         uint64_t token)
{
    struct redlock_round round = {.servers = servers, .question = *op};
    if (op->verb == STORE_ACQUIRE) {
        /* Servers would set aside different ranges. They would also order a queue differently, so
         * its order is that of the moments at which the pods began to wait, by the tokens' clock.
         */
        nanos waited = op->waiting_since ? op->submitted_at - op->waiting_since : 0;
        round.question.count = 0;
        round.question.token = token;
        round.question.ticket = token - (uint64_t)clock_min(waited / MICROSECOND, (nanos)token - 1);
    }
    return round;
}
