#include "sidecar/store/poll.h"

#include <stdio.h>

#include "common/arena.h"
#include "sidecar/process/must.h"
#include "sidecar/process/timer.h"

/* How long a split majority waits for the other servers, which may be dead. */
#define STRAGGLER_PATIENCE (20 * MILLISECOND)
/* A failed attempt is repeated at a random moment within this, so that rivals do not split again.
 */
#define SPLIT_JITTER (20 * MILLISECOND)
/* A proposed token is this far ahead of the servers' clocks, so that all of them take it as it is.
 */
#define PROPOSAL_LEAD (5 * MILLISECOND)

enum {
    LAG_MAX = 4096, /* operations by which a server may fall behind a majority */
};

struct ballot {
    struct store_op op;
    struct poll *poll;
    bool answered;
    struct store_result result; /* its texts are in the poll's arena */
};

struct poll {
    struct quorum *quorum;
    struct store_op *op;      /* NULL once it is decided, or if nobody waits for it */
    struct store_op question; /* what the servers were asked; its name is in the arena */
    /* Set in the second round of an acquire, which writes its token to a majority. */
    bool second_round;
    nanos valid_from;
    unsigned pending, outcomes[STORE_FAILED + 1];
    ev_timer patience;
    struct arena arena;
    struct ballot ballots[];
};

static struct poll *start(struct quorum *quorum, struct store_op *op,
                          const struct store_op *question, unsigned servers);

#define ALL_SERVERS (~0U)

static struct text keep_text(struct poll *poll, struct text text)
{
    char *copy = must_allocate(arena_allocate(&poll->arena, text.size + 1));
    *(char *)mempcpy(copy, text.data, text.size) = '\0';
    return (struct text){copy, text.size};
}

static const struct store_view *keep_view(struct poll *poll, const struct store_view *view)
{
    struct store_view *copy = must_allocate(arena_allocate(&poll->arena, sizeof *copy));
    struct store_holder *holders =
        must_allocate(arena_allocate(&poll->arena, (view->holders_shown + 1) * sizeof *holders));
    for (size_t i = 0; i < view->holders_shown; i++) {
        holders[i] = view->holders[i];
        holders[i].identity = keep_text(poll, view->holders[i].identity);
    }
    *copy = *view;
    copy->holders = holders;
    copy->waiting = NULL;
    copy->waiting_shown = 0;
    return copy;
}

static bool said(const struct ballot *ballot, enum store_outcome outcome)
{
    return ballot->answered && ballot->result.outcome == outcome;
}

/* The servers that gave an outcome, as bits. */
static unsigned those_who_said(const struct poll *poll, enum store_outcome outcome)
{
    unsigned servers = 0;
    for (unsigned i = 0; i < poll->quorum->count; i++) {
        servers |= (unsigned)said(&poll->ballots[i], outcome) << i;
    }
    return servers;
}

static struct store_result first_who_said(const struct poll *poll, enum store_outcome outcome)
{
    return poll->ballots[__builtin_ctz(those_who_said(poll, outcome))].result;
}

static void decide(struct poll *poll, const struct store_result *result, nanos now)
{
    struct store_op *op = poll->op;
    poll->op = NULL;
    op->done(op, result, now);
}

/* What a failed attempt took would block everybody else, so it is given back everywhere. */
static void undo(struct poll *poll, struct store_result *result)
{
    unsigned servers = 0;
    for (unsigned i = 0; i < poll->quorum->count; i++) {
        const struct ballot *ballot = &poll->ballots[i];
        bool clean =
            said(ballot, STORE_BUSY) || (said(ballot, STORE_FAILED) && ballot->result.unsent);
        servers |= (unsigned)(poll->second_round || !clean) << i;
    }
    const struct store_op release = {STORE_RELEASE, poll->question.name, poll->question.id,
                                     .quiet = true};
    if (servers && !poll->quorum->closing) {
        start(poll->quorum, NULL, &release, servers);
    }
    result->spent = true;
}

static void decide_failed(struct poll *poll, nanos now)
{
    const struct quorum *quorum = poll->quorum;
    struct store_result result = {STORE_FAILED, .message = "the others disagree"};
    if (poll->outcomes[STORE_FAILED] > 0) {
        result = first_who_said(poll, STORE_FAILED);
    }
    char message[REDIS_MESSAGE_SIZE];
    snprintf(message, sizeof message, "no majority of the %u Redlock servers (%u failed): %s",
             quorum->count, poll->outcomes[STORE_FAILED], result.message);
    result.message = quorum->twins ? quorum->twins_message : message;
    result.unsent = false;
    if (poll->op->verb == STORE_ACQUIRE) {
        undo(poll, &result);
    }
    decide(poll, &result, now);
}

/* The earliest validity and the highest token of the servers that granted. */
static struct store_result merge_grants(const struct poll *poll, unsigned *agreeing)
{
    struct store_result merged = {STORE_GRANTED, .valid_from = poll->valid_from};
    for (unsigned i = 0; i < poll->quorum->count; i++) {
        const struct store_result *result = &poll->ballots[i].result;
        if (said(&poll->ballots[i], STORE_GRANTED)) {
            merged.valid_from = clock_min(merged.valid_from, result->valid_from);
            *agreeing =
                result->token > merged.token ? 1 : *agreeing + (result->token == merged.token);
            merged.token = result->token > merged.token ? result->token : merged.token;
        }
    }
    return merged;
}

static void decide_granted(struct poll *poll, nanos now)
{
    struct quorum *quorum = poll->quorum;
    unsigned agreeing = 0;
    struct store_result result = merge_grants(poll, &agreeing);
    struct store_op renewal = poll->question;
    renewal.verb = STORE_RENEW;
    renewal.raise = true;
    if (poll->question.verb == STORE_RENEW) {
        /* A lease on a bare majority would be lost with one server, so it spreads to those that
         * lack it. */
        renewal.restore = true;
        result.token = renewal.token;
        if (poll->outcomes[STORE_GONE] > 0 && !quorum->closing) {
            start(quorum, NULL, &renewal, those_who_said(poll, STORE_GONE));
        }
    } else if (agreeing < quorum->majority && !quorum->closing) {
        /* The next holder's majority must include a counter that is past this token. */
        renewal.token = result.token;
        renewal.count = 1;
        struct poll *second = start(quorum, poll->op, &renewal, ALL_SERVERS);
        second->second_round = true;
        second->valid_from = result.valid_from;
        poll->op = NULL;
        return;
    }
    if (poll->op->verb == STORE_ACQUIRE && result.token > quorum->last_token) {
        quorum->last_token = result.token;
    }
    decide(poll, &result, now);
}

static void decide_busy(struct poll *poll, nanos now)
{
    const struct quorum *quorum = poll->quorum;
    struct store_result result = first_who_said(poll, STORE_BUSY);
    unsigned most = 0;
    for (unsigned i = 0; i < quorum->count; i++) {
        unsigned same = 0;
        for (unsigned j = i; j < quorum->count && said(&poll->ballots[i], STORE_BUSY); j++) {
            same += said(&poll->ballots[j], STORE_BUSY) &&
                    text_equal(poll->ballots[i].result.holder, poll->ballots[j].result.holder);
        }
        result = same > most ? poll->ballots[i].result : result;
        most = same > most ? same : most;
    }
    /* A holder announces its release, but a rival whose attempt fails does not. What looks like a
     * holder may be such a rival, so unless it has every server we look again within a second. */
    if (most < quorum->majority) {
        nanos longest =
            poll->outcomes[STORE_FAILED] + poll->pending > 0 ? 10 * SPLIT_JITTER : SPLIT_JITTER;
        result.split = poll->outcomes[STORE_GRANTED] > 0;
        result.retry_after = MILLISECOND + arc4random_uniform((uint32_t)longest);
    } else if (most < quorum->count - poll->pending - poll->outcomes[STORE_FAILED]) {
        result.retry_after = clock_min(result.retry_after, SECOND);
    }
    undo(poll, &result);
    decide(poll, &result, now);
}

static void count_acquire(struct poll *poll, bool patient, nanos now)
{
    const unsigned *outcomes = poll->outcomes;
    unsigned majority = poll->quorum->majority;
    bool hopeless = outcomes[STORE_GRANTED] + poll->pending < majority;
    if (outcomes[STORE_INVALID] > 0 && (hopeless || !patient)) {
        struct store_result result = first_who_said(poll, STORE_INVALID);
        undo(poll, &result);
        decide(poll, &result, now);
    } else if (outcomes[STORE_GRANTED] + outcomes[STORE_BUSY] >= majority) {
        if (outcomes[STORE_BUSY] >= majority || poll->pending == 0 || !patient) {
            decide_busy(poll, now);
        }
    } else if (outcomes[STORE_GRANTED] + outcomes[STORE_BUSY] + poll->pending < majority) {
        decide_failed(poll, now);
    }
}

static void count_renewal(struct poll *poll, nanos now)
{
    const unsigned *outcomes = poll->outcomes;
    const struct quorum *quorum = poll->quorum;
    if (!poll->second_round && outcomes[STORE_REVOKED] > 0) {
        decide(poll, &(struct store_result){.outcome = STORE_REVOKED}, now);
    } else if (!poll->second_round && quorum->count - outcomes[STORE_GONE] < quorum->majority) {
        decide(poll, &(struct store_result){.outcome = STORE_GONE}, now);
    } else if (outcomes[STORE_GRANTED] + poll->pending < quorum->majority &&
               (poll->pending == 0 || outcomes[STORE_GONE] == 0)) {
        decide_failed(poll, now);
    }
}

/* A server's view, if it shows the name as held. */
static const struct store_view *held_view(const struct poll *poll, unsigned server)
{
    const struct ballot *ballot = &poll->ballots[server];
    const struct store_view *view = said(ballot, STORE_DONE) ? ballot->result.view : NULL;
    return view && view->holders_shown > 0 ? view : NULL;
}

/* A server outside the majority that granted may have given another token, or to a rival. */
static unsigned count_agreeing(const struct poll *poll, const struct store_view *view)
{
    unsigned agreeing = 0;
    for (unsigned i = 0; i < poll->quorum->count; i++) {
        const struct store_view *other = held_view(poll, i);
        agreeing += other && other->holder_count == view->holder_count &&
                    other->holders[0].token == view->holders[0].token;
    }
    return agreeing;
}

/* A name counts as held unless a majority says that it is free. */
static void count_views(struct poll *poll, bool patient, nanos now)
{
    const struct quorum *quorum = poll->quorum;
    if (patient && poll->pending > 0) {
        return;
    }
    struct store_view view = {0};
    unsigned held = 0;
    unsigned first = 0;
    unsigned most = 0;
    for (unsigned i = quorum->count; i-- > 0;) {
        const struct store_view *seen = held_view(poll, i);
        unsigned agreeing = seen ? count_agreeing(poll, seen) : 0;
        if (seen) {
            view = agreeing >= most ? *seen : view;
            most = agreeing >= most ? agreeing : most;
            first = i;
            held++;
        }
    }
    if (poll->outcomes[STORE_DONE] - held >= quorum->majority) {
        view = (struct store_view){0};
    }
    view.server = first;
    decide(poll, &(struct store_result){STORE_DONE, .view = &view}, now);
}

static void count_others(struct poll *poll, bool patient, nanos now)
{
    const unsigned *outcomes = poll->outcomes;
    const struct quorum *quorum = poll->quorum;
    struct store_result result = {.outcome = STORE_DONE};
    unsigned answers = outcomes[STORE_DONE] + outcomes[STORE_GONE];
    if (outcomes[STORE_INVALID] > 0) {
        result = first_who_said(poll, STORE_INVALID);
        decide(poll, &result, now);
    } else if (answers + poll->pending < quorum->majority) {
        decide_failed(poll, now);
    } else if (answers >= quorum->majority && poll->question.verb == STORE_INSPECT) {
        count_views(poll, patient, now);
    } else if (answers >= quorum->majority) {
        for (unsigned i = 0; i < quorum->count; i++) {
            if (said(&poll->ballots[i], STORE_DONE) &&
                poll->ballots[i].result.count > result.count) {
                result.count = poll->ballots[i].result.count;
            }
        }
        result.outcome = outcomes[STORE_GONE] >= quorum->majority ? STORE_GONE : STORE_DONE;
        decide(poll, &result, now);
    }
}

static void count(struct poll *poll, bool patient, nanos now)
{
    const struct quorum *quorum = poll->quorum;
    if (quorum->twins) {
        decide_failed(poll, now);
    } else if (poll->outcomes[STORE_GRANTED] >= quorum->majority &&
               poll->outcomes[STORE_REVOKED] == 0) {
        decide_granted(poll, now);
    } else if (poll->question.verb == STORE_ACQUIRE) {
        count_acquire(poll, patient, now);
    } else if (poll->question.verb == STORE_RENEW) {
        count_renewal(poll, now);
    } else {
        count_others(poll, patient, now);
    }
}

static void patience_ended(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop;
    (void)events;
    struct poll *poll = timer->data;
    if (poll->op) {
        count(poll, false, clock_now());
    }
}

static void ballot_answered(struct store_op *op, const struct store_result *result, nanos now)
{
    struct ballot *ballot = CONTAINER_OF(op, struct ballot, op);
    struct poll *poll = ballot->poll;
    struct quorum *quorum = poll->quorum;
    quorum->unanswered[ballot - poll->ballots]--;
    poll->pending--;
    if (poll->op) {
        ballot->answered = true;
        ballot->result = *result;
        ballot->result.holder = result->holder.size ? keep_text(poll, result->holder) : text_of("");
        ballot->result.message =
            result->message ? keep_text(poll, text_of(result->message)).data : NULL;
        ballot->result.view = result->view ? keep_view(poll, result->view) : NULL;
        poll->outcomes[result->outcome]++;
        count(poll, true, now);
    }
    unsigned answers = quorum->count - poll->pending - poll->outcomes[STORE_FAILED];
    if (poll->op && answers >= quorum->majority && !ev_is_active(&poll->patience)) {
        timer_set(quorum->loop, &poll->patience, STRAGGLER_PATIENCE);
    }
    if (poll->pending == 0) {
        if (poll->op) {
            decide_failed(poll, now);
        }
        ev_timer_stop(quorum->loop, &poll->patience);
        arena_reset(&poll->arena);
        free(poll);
    }
}

/* The majority goes on without a slow server, whose backlog would grow without end. */
static bool lags(const struct quorum *quorum, unsigned server)
{
    unsigned ahead = 0;
    for (unsigned i = 0; i < quorum->count; i++) {
        ahead += quorum->unanswered[i] + LAG_MAX < quorum->unanswered[server];
    }
    return ahead >= quorum->majority;
}

static struct poll *start(struct quorum *quorum, struct store_op *op,
                          const struct store_op *question, unsigned servers)
{
    struct poll *poll = must_allocate(malloc(sizeof *poll + quorum->count * sizeof *poll->ballots));
    memset(poll, 0, offsetof(struct poll, arena));
    arena_init(&poll->arena, SIZE_MAX);
    poll->quorum = quorum;
    poll->op = op;
    poll->question = *question;
    poll->question.name = keep_text(poll, question->name);
    poll->question.done = ballot_answered;
    poll->valid_from = NEVER;
    timer_init(&poll->patience, patience_ended, poll);
    for (unsigned i = 0; i < quorum->count; i++) {
        poll->ballots[i] = (struct ballot){.op = poll->question, .poll = poll};
        if (op && lags(quorum, i)) {
            poll->ballots[i].answered = true;
            poll->ballots[i].result = (struct store_result){
                STORE_FAILED, .unsent = true, .message = "one is far behind the others"};
            poll->outcomes[STORE_FAILED]++;
        } else if (servers & 1U << i) {
            quorum->unanswered[i]++;
            struct store *server = &quorum->servers[i]->store;
            poll->pending++;
            server->submit(server, &poll->ballots[i].op);
        }
    }
    return poll;
}

/* A token that is above every server's clock and counter comes back unchanged from all of them, and
 * then needs no second round. */
static uint64_t propose_token(struct quorum *quorum, nanos now)
{
    nanos offset = 0;
    for (unsigned i = 0; i < quorum->count; i++) {
        offset = clock_max(offset, quorum->servers[i]->clock_offset);
    }
    uint64_t token = (uint64_t)((now + offset + PROPOSAL_LEAD) / MICROSECOND);
    quorum->last_token = token > quorum->last_token ? token : quorum->last_token + 1;
    return quorum->last_token;
}

void poll_begin(struct quorum *quorum, struct store_op *op)
{
    struct store_op question = *op;
    if (op->verb == STORE_ACQUIRE) {
        /* Servers would order a queue differently, and set aside different ranges. */
        question.enqueue = false;
        question.count = 0;
        question.token = propose_token(quorum, op->submitted_at);
    }
    start(quorum, op, &question, ALL_SERVERS);
}
