#include "sidecar/store/poll.h"

#include "common/arena.h"
#include "common/name.h"
#include "sidecar/process/must.h"
#include "sidecar/process/timer.h"
#include "sidecar/redlock/count.h"

/* A proposed token is this far ahead of the servers' clocks, so that all of them take it as it is.
 */
#define PROPOSAL_LEAD (5 * MILLISECOND)

enum {
    UNDECIDED_MAX = 512, /* polls of each agenda */
    LAG_MAX = 2048,      /* operations by which a server may fall behind a majority */
};

_Static_assert((int)STORE_REDLOCK_SERVERS_MAX <= (int)REDLOCK_SERVERS_MAX,
               "a round has a ballot for each server");

struct ballot {
    struct store_op op;
    struct poll *poll;
    struct store_result result; /* its texts are in the poll's arena */
    uint64_t write_backs;       /* its server's, when it answered */
};

struct poll {
    struct quorum *quorum;
    struct store_op *op;        /* NULL once it is decided, or if nobody waits for it */
    struct redlock_round round; /* its question's texts are in the arena */
    unsigned pending;
    ev_timer patience;
    struct arena arena;
    struct ballot ballots[];
};

static void start(struct quorum *quorum, struct store_op *op, const struct redlock_round *round,
                  unsigned servers);

static void take_up(struct quorum *quorum, struct agenda *agenda);

#define ALL_SERVERS (~0U)

static struct text keep_text(struct poll *poll, struct text text)
{
    char *copy = must_allocate(arena_allocate(&poll->arena, text.size + 1));
    *(char *)mempcpy(copy, text.size > 0 ? text.data : "", text.size) = '\0';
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
        holders[i].client = keep_text(poll, view->holders[i].client);
        holders[i].value = keep_text(poll, view->holders[i].value);
    }
    struct text *waiting =
        must_allocate(arena_allocate(&poll->arena, (view->waiting_shown + 1) * sizeof *waiting));
    for (size_t i = 0; i < view->waiting_shown; i++) {
        waiting[i] = keep_text(poll, view->waiting[i]);
    }
    *copy = *view;
    copy->holders = holders;
    copy->waiting = waiting;
    return copy;
}

static void keep_ballot(struct ballot *ballot, const struct store_result *result)
{
    struct poll *poll = ballot->poll;
    ballot->result = *result;
    ballot->write_backs = poll->quorum->servers[ballot - poll->ballots]->write_backs;
    ballot->result.holder = result->holder.size ? keep_text(poll, result->holder) : text_of("");
    if (result->blockages.size > 0) {
        ballot->result.blockages = keep_text(poll, result->blockages);
    }
    ballot->result.message =
        result->message ? keep_text(poll, text_of(result->message)).data : NULL;
    ballot->result.view = result->view ? keep_view(poll, result->view) : NULL;
    poll->round.ballots[ballot - poll->ballots] = &ballot->result;
}

static struct agenda *agenda_of(struct quorum *quorum, const struct store_op *op)
{
    return op->verb == STORE_RENEW ? &quorum->renewals : &quorum->others;
}

static void put_to_vote(struct quorum *quorum, struct store_op *op);

static void carry_out(struct poll *poll, struct redlock_decision *decision, nanos now)
{
    struct quorum *quorum = poll->quorum;
    struct store_result *result = &decision->result;
    struct store_op *op = poll->op;
    poll->op = NULL;
    for (unsigned i = 0; i < quorum->count; i++) {
        poll->ballots[i].op.is_decided = true;
    }
    bool second = decision->verdict == REDLOCK_SECOND_ROUND;
    if (decision->follow_up_servers) {
        struct redlock_round next = {quorum->count, decision->follow_up, .second = second,
                                     .valid_from = result->valid_from};
        start(quorum, second ? op : NULL, &next, decision->follow_up_servers);
    }
    if (second) {
        return;
    }
    if (op->verb == STORE_RENEW && result->outcome == STORE_GONE && op->doubted_at == 0 &&
        !quorum->closing) {
        /* A break that took the key away would let it be written back, so look for one first. */
        op->doubted_at = now;
        put_to_vote(quorum, op);
        return;
    }
    if (decision->jitter > 0) {
        result->retry_after += arc4random_uniform((uint32_t)decision->jitter);
    }
    if (op->verb == STORE_ACQUIRE && result->outcome == STORE_GRANTED &&
        result->token > quorum->last_token) {
        quorum->last_token = result->token;
    }
    struct agenda *agenda = agenda_of(quorum, op);
    agenda->undecided--;
    op->done(op, result, now);
    take_up(quorum, agenda);
}

/* The core writes back only the grants that it has. One that is still being polled for would be
 * missing from a server that has forgotten it since, though this sidecar answered its roll call. */
static void spoil_forgotten_grants(struct poll *poll)
{
    for (unsigned i = 0; i < poll->quorum->count; i++) {
        struct ballot *ballot = &poll->ballots[i];
        if (redlock_said(&poll->round, i, STORE_GRANTED) &&
            ballot->write_backs != poll->quorum->servers[i]->write_backs) {
            ballot->result = (struct store_result){STORE_FAILED, .holder = text_of(""),
                                                   .message = "one has begun a new epoch"};
        }
    }
}

static void count(struct poll *poll, bool out_of_patience, nanos now)
{
    const struct quorum *quorum = poll->quorum;
    if (!quorum->closing) { /* or some servers are freed already, and nobody takes a grant */
        spoil_forgotten_grants(poll);
    }
    struct redlock_conditions conditions = {
        out_of_patience, quorum->closing, quorum->has_duplicate ? quorum->duplicate_message : NULL};
    struct redlock_decision decision;
    redlock_count(&poll->round, conditions, &decision);
    if (decision.verdict != REDLOCK_UNDECIDED) {
        carry_out(poll, &decision, now);
    }
}

static void patience_ended(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop;
    (void)events;
    struct poll *poll = timer->data;
    if (poll->op) {
        count(poll, true, clock_now());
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
        keep_ballot(ballot, result);
        count(poll, false, now);
    }
    if (poll->op && redlock_patience_runs(&poll->round) && !ev_is_active(&poll->patience)) {
        timer_set(quorum->loop, &poll->patience, REDLOCK_PATIENCE);
    }
    if (poll->pending == 0) {
        ev_timer_stop(quorum->loop, &poll->patience);
        arena_reset(&poll->arena);
        free(poll);
        quorum->polls--;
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

static void start(struct quorum *quorum, struct store_op *op, const struct redlock_round *round,
                  unsigned servers)
{
    static const struct store_result left_out = {STORE_FAILED, .unsent = true,
                                                 .message = "one is far behind the others"};
    struct poll *poll = must_allocate(malloc(sizeof *poll + quorum->count * sizeof *poll->ballots));
    memset(poll, 0, offsetof(struct poll, arena));
    arena_init(&poll->arena, SIZE_MAX);
    quorum->polls++;
    poll->quorum = quorum;
    poll->op = op;
    poll->round = *round;
    poll->round.question.name = keep_text(poll, round->question.name);
    poll->round.question.note = keep_text(poll, round->question.note);
    poll->round.question.done = ballot_answered;
    timer_init(&poll->patience, patience_ended, poll);
    for (unsigned i = 0; i < quorum->count; i++) {
        poll->ballots[i] = (struct ballot){.op = poll->round.question, .poll = poll};
        if (op && lags(quorum, i)) {
            poll->round.ballots[i] = &left_out;
        } else if (servers & 1U << i) {
            quorum->unanswered[i]++;
            struct store *server = &quorum->servers[i]->store;
            poll->pending++;
            server->submit(server, &poll->ballots[i].op);
        }
    }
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

static void put_to_vote(struct quorum *quorum, struct store_op *op)
{
    uint64_t token = op->verb == STORE_ACQUIRE ? propose_token(quorum, op->submitted_at) : 0;
    struct redlock_round round = redlock_first_round(quorum->count, op, token);
    start(quorum, op, &round, ALL_SERVERS);
}

static void take_up(struct quorum *quorum, struct agenda *agenda)
{
    static const struct store_result stopping = {STORE_FAILED, .unsent = true,
                                                 .message = "the sidecar is stopping"};
    while (agenda->undecided < UNDECIDED_MAX && !list_empty(&agenda->waiting)) {
        struct store_op *op = CONTAINER_OF(list_pop(&agenda->waiting), struct store_op, link);
        if (quorum->closing) {
            op->done(op, &stopping, clock_now());
        } else {
            agenda->undecided++;
            put_to_vote(quorum, op);
        }
    }
}

void poll_begin(struct quorum *quorum, struct store_op *op)
{
    struct agenda *agenda = agenda_of(quorum, op);
    list_append(&agenda->waiting, &op->link);
    take_up(quorum, agenda);
}

size_t poll_memory_owed(const struct quorum *quorum, struct name_tally *operations)
{
    const size_t most = 2 * UNDECIDED_MAX + LAG_MAX;
    operations->count = operations->count < most ? operations->count : most;
    size_t bytes = operations->count * (NAME_SIZE_MAX + STORE_NOTE_SIZE_MAX);
    operations->bytes = operations->bytes < bytes ? operations->bytes : bytes;
    size_t to_come = operations->count > quorum->polls ? operations->count - quorum->polls : 0;
    return to_come * (sizeof(struct poll) + quorum->count * sizeof(struct ballot));
}
