#include "sidecar/store/dispatch.h"

#include <stdio.h>

#include "lua/constants.h"
#include "sidecar/process/later.h"
#include "sidecar/process/must.h"
#include "sidecar/process/timer.h"
#include "sidecar/redis/reply.h"
#include "sidecar/store/admission.h"
#include "sidecar/store/answer.h"
#include "sidecar/store/keys.h"
#include "sidecar/store/request.h"
#include "sidecar/trust/verdict.h"

/* A free lock cannot be taken while its slot moves, which usually takes some milliseconds. */
#define MOVING_SLOT_PAUSE (10 * MILLISECOND)

enum {
    ATTEMPTS_MAX = 64, /* redirections and the like, for one operation */
    /* The work that a lane may have in flight: some tens of milliseconds of Redis's time. */
    LANE_WORK_MAX = 2048,
    /* An operation is one unit of work, and one more for each so many bytes of its key and note. */
    BYTES_PER_WORK = 128,
    OPERATION_BYTES = 80, /* of a command, for each operation, besides its key */
    CALL_BYTES = 384,     /* of a command, besides its operations */
};

static struct store_op *pop_op(struct list *ops)
{
    struct list *link = list_pop(ops);
    return link ? CONTAINER_OF(link, struct store_op, link) : NULL;
}

/* `unrun` is about this attempt alone. */
static void fail(struct store_op *op, const char *message, bool unrun, nanos now)
{
    struct store_result result = {STORE_FAILED, .message = message,
                                  .unsent = unrun && !op->has_run};
    op->done(op, &result, now);
}

static void send_later(struct server *server, struct store_op *op)
{
    list_append(&server->pending, &op->link);
    later_schedule(server->loop, &server->flush);
}

static bool is_question(const struct store_op *op)
{
    return op->verb != STORE_ACQUIRE && op->verb != STORE_RENEW && op->verb != STORE_RELEASE;
}

static struct lane *lane_of(struct primary *primary, const struct store_op *op)
{
    if (op->verb == STORE_RENEW) {
        return &primary->lanes[LANE_RENEWALS];
    }
    return &primary->lanes[is_question(op) ? LANE_QUESTIONS : LANE_LOCKS];
}

/* Where names are spread over slots, each operation tends to be a script call of its own. */
static size_t extra_bytes(const struct server *server)
{
    return strlen(server->config.prefix) + (server_spreads_slots(server) ? CALL_BYTES : 0);
}

static unsigned work_of(const struct server *server, const struct store_op *op)
{
    unsigned of_size =
        (unsigned)(op->name.size + op->note.size + extra_bytes(server)) / BYTES_PER_WORK;
    /* An inspection reads each holder that it shows, and that holder's note. */
    return of_size + (op->verb == STORE_INSPECT ? 2 + op->count * 2 : 1);
}

size_t dispatch_memory_owed(const struct server *server, struct name_tally operations)
{
    size_t all = operations.bytes + operations.count * (OPERATION_BYTES + extra_bytes(server));
    size_t in_lanes =
        redis_node_count(server->redis) * 2 * LANE_WORK_MAX * (OPERATION_BYTES + BYTES_PER_WORK);
    /* A buffer that grows is there twice while it is copied. */
    return 2 * (all < in_lanes ? all : in_lanes);
}

/* --- Answers --- */

static void leave_lanes(const struct batch *batch)
{
    struct server *server = batch->primary->server;
    LIST_EACH (link, &batch->ops) {
        const struct store_op *op = CONTAINER_OF(link, struct store_op, link);
        lane_of(batch->primary, op)->work -= op->work;
    }
    if (!list_empty(&server->full_lanes)) {
        later_schedule(server->loop, &server->flush);
    }
}

static void send_again(struct server *server, struct store_op *op, const char *why, nanos now)
{
    /* Once a Redlock poll is decided, the acquire's release may have been sent, and must stay the
     * last word. */
    if (++op->attempts > ATTEMPTS_MAX || (op->is_decided && op->verb == STORE_ACQUIRE)) {
        fail(op, why, true, now);
    } else {
        send_later(server, op);
    }
}

static void send_alone(struct server *server, struct store_op *op, const char *why, nanos now)
{
    if (op->alone && op->attempts < ATTEMPTS_MAX) {
        op->attempts++;
        list_append(&server->deferred, &op->link);
        if (!ev_is_active(&server->defer)) {
            timer_set(server->loop, &server->defer, MOVING_SLOT_PAUSE);
        }
        return;
    }
    op->alone = true;
    send_again(server, op, why, now);
}

static void batch_refused(struct batch *batch, const char *error, nanos now)
{
    struct primary *primary = batch->primary;
    struct server *server = primary->server;
    struct text text = text_of(error);
    struct redis_node *target = redis_note_error(primary->node, error);
    bool again = target != NULL;
    if (text_starts_with(text, text_of("NOSCRIPT"))) {
        primary->has_lock_script = false;
        again = true;
    } else if (strstr(error, "UNCHECKED ")) {
        bool is_older = strstr(error, "counter has gone back");
        trust_batch_refused(&primary->trust, batch->epoch, is_older, batch->sent_at, now);
        server_review_soon(server);
        again = true;
    }
    char message[REDIS_MESSAGE_SIZE];
    answer_explain_error(error, message);
    for (struct store_op *op; (op = pop_op(&batch->ops));) {
        op->asked_node = text_starts_with(text, text_of("ASK ")) ? target : NULL;
        if (again) {
            send_again(server, op, message, now);
        } else if (text_starts_with(text, text_of("TRYAGAIN"))) {
            send_alone(server, op, message, now);
        } else {
            if (op->verb == STORE_ACQUIRE) {
                trial_note_refusal(primary, op->name);
            }
            fail(op, message, answer_shows_unrun(error), now);
        }
    }
}

static struct primary *owner_of(struct server *server, uint16_t slot)
{
    return primary_of(server, redis_route(server->redis, slot));
}

static void op_answered(const struct batch *batch, struct store_op *op, const redisReply *reply,
                        nanos now)
{
    struct server *server = batch->primary->server;
    struct primary *owner = batch->is_asked ? owner_of(server, batch->slot) : batch->primary;
    if (reply_is(reply, SCRIPT_SKIPPED)) {
        send_again(server, op, "the lock's slot keeps moving between servers", now);
        return;
    }
    struct answer answer;
    struct store_result *result = &answer.result;
    answer_read(&answer, op, reply);
    op->has_run = true;
    op->asked_node = NULL;
    if (answer.error) {
        redis_note_error(batch->primary->node, answer.error);
    }
    if (op->verb == STORE_ACQUIRE && answer.error) {
        trial_note_refusal(owner, op->name);
    } else if (op->verb == STORE_ACQUIRE && result->outcome == STORE_GRANTED) {
        trial_note_grant(&owner->trial, op->name);
    }
    bool is_gone = result->outcome == STORE_GONE && op->verb == STORE_RENEW;
    if ((is_gone || result->outcome == STORE_GRANTED) &&
        !admission_confirms(owner, op, batch->epoch, now)) {
        static const char why[] = "Redis could not prove in time that it is the primary";
        /* Under Redlock its release may have been sent already, and must stay the last word. */
        server->config.redlock ? fail(op, why, false, now) : send_again(server, op, why, now);
        return;
    }
    if (result->outcome == STORE_GRANTED && op->grows && !trust_is_known(&owner->trust)) {
        fail(op, "the other sidecars do not know of this one's longer --ttl yet", false, now);
        return;
    }
    bool needs_key = op->verb == STORE_RENEW || op->keep > 0;
    if (result->outcome == STORE_GONE && needs_key && !batch->shows_absence) {
        fail(op, "Redis lacks the lease, but may only have forgotten it", false, now);
        return;
    }
    if (is_gone && op->doubted_at == 0 && !batch->settling && !server->config.redlock) {
        /* A break that took the key away would let it be written back, so look for one first. */
        op->doubted_at = now;
        send_later(server, op);
        return;
    }
    if (result->outcome == STORE_GONE && op->verb == STORE_RELEASE && batch->settling) {
        result->outcome = STORE_DONE;
    }
    if (result->outcome == STORE_GRANTED) {
        result->valid_from = trust_valid_from(&owner->trust, op->submitted_at);
    }
    op->done(op, result, now);
}

static nanos reading(const redisReply *number)
{
    return clock_min(clock_max(number->integer, 0), NEVER / 4 / MICROSECOND);
}

/* `replies` are those to its operations, and then the slot's token counter. */
static void batch_answered(struct batch *batch, redisReply *const *replies, nanos clock, nanos now)
{
    struct primary *primary = batch->primary;
    if (!batch->is_asked &&
        !trust_batch_answered(&primary->trust, batch->epoch,
                              server_trust_slot(primary->server, batch->slot), clock,
                              (uint64_t)reading(replies[batch->size]), batch->sent_at, now)) {
        server_review_soon(primary->server);
    }
    for (size_t i = 0; i < batch->size; i++) {
        op_answered(batch, pop_op(&batch->ops), replies[i], now);
    }
}

/* The refusal of a call may be about its first slot alone. */
static void send_apart(struct batch *batch, const char *error, nanos now)
{
    for (struct store_op *op; (op = pop_op(&batch->ops));) {
        send_again(batch->primary->server, op, error, now);
    }
}

static void batch_unanswered(struct batch *batch, nanos now)
{
    char message[REDIS_MESSAGE_SIZE];
    snprintf(message, sizeof message, "the connection to Redis at %s failed before it answered",
             redis_node_address(batch->primary->node));
    for (struct store_op *op; (op = pop_op(&batch->ops));) {
        fail(op, message, false, now);
    }
}

static void call_answered(void *argument, const redisReply *reply)
{
    struct batch *first = argument;
    nanos now = clock_now();
    size_t elements = first->call_size + 1;
    for (const struct batch *batch = first; batch; batch = batch->further) {
        leave_lanes(batch);
        elements++;
    }
    const char *error = reply_error(reply);
    bool has_run = reply && reply->type == REDIS_REPLY_ARRAY && reply->elements == elements;
    if (has_run) {
        histogram_add(&first->primary->server->latency, now - first->sent_at);
    }
    size_t at = 0;
    for (struct batch *batch = first, *next; batch; batch = next) {
        if (has_run) {
            nanos clock = reading(reply->element[elements - 1]) * MICROSECOND;
            batch_answered(batch, reply->element + at, clock, now);
        } else if (!error) {
            batch_unanswered(batch, now);
        } else if (at > 0 && answer_shows_unrun(error)) {
            send_apart(batch, error, now);
        } else {
            batch_refused(batch, error, now);
        }
        at += batch->size + 1;
        next = batch->further;
        free(batch);
    }
}

/* --- Sending --- */

static void close_batch(struct batch *batch, nanos now)
{
    struct server *server = batch->primary->server;
    const struct trust *trust = &owner_of(server, batch->slot)->trust;
    batch->epoch = trust->epoch;
    unsigned slot = server_trust_slot(server, batch->slot);
    batch->settling = trust_may_have_forgotten(trust, slot);
    batch->may_spread = trust_allows_spreading(trust, slot, now);
    batch->shows_absence = trust_shows_absence(trust, slot, batch->is_asked, now);
    batch->sent_at = now;
    batch->call_size = batch->size;
}

/* Puts it in the call of another slot of its primary if it can. The flags of a call are those of
 * its first batch, and they differ only for a slot that is settling. */
static void join_call(struct batch *batch)
{
    struct batch *first = batch->primary->joinable;
    if (batch->settling || batch->is_repeat) {
        return;
    }
    if (!first || first->call_size + batch->size > BATCH_SIZE_MAX) {
        batch->primary->joinable = batch;
        return;
    }
    list_remove(&batch->link);
    batch->further = first->further;
    first->further = batch;
    first->call_size += batch->size;
    first->may_grant |= batch->may_grant;
}

static void send_call(struct batch *first)
{
    list_remove(&first->link);
    first->primary->joinable = NULL;
    request_send(first, call_answered);
}

static void add_to_batch(struct server *server, struct list *batches, struct primary *primary,
                         struct store_op *op, nanos now)
{
    bool alone = op->alone || op->asked_node;
    struct batch *batch = alone ? NULL : server->open[op->slot];
    if (!batch) {
        batch = must_allocate(malloc(sizeof *batch));
        *batch = (struct batch){.primary = primary, .slot = op->slot, .is_asked = op->asked_node};
        list_init(&batch->ops);
        list_append(batches, &batch->link);
    }
    list_append(&batch->ops, &op->link);
    batch->may_grant |= op->verb == STORE_ACQUIRE;
    batch->is_repeat |= op->attempts > 0;
    bool full = ++batch->size == BATCH_SIZE_MAX;
    if (!alone) {
        server->open[op->slot] = full ? NULL : batch;
    }
    if (alone || full) {
        close_batch(batch, now);
        send_call(batch);
    }
}

static uint16_t slot_of(const struct server *server, struct text name)
{
    char key[KEY_SIZE_MAX];
    bool cluster = redis_topology(server->redis) == REDIS_CLUSTER;
    return cluster ? redis_key_slot(keys_lock(&server->config, name, key)) : 0;
}

static void park(struct server *server, struct store_op *op, nanos until, nanos now)
{
    list_append(&server->parked, &op->link);
    if (until < server->unpark_at) {
        server->unpark_at = until;
        timer_set(server->loop, &server->unpark, until - now);
    }
}

/* Under Redlock a release can follow its acquire at once, and must not overtake it. But one that
 * writes a closed lock back cannot wait, as acquires are parked until the roll call is over. */
static bool must_stay_behind(const struct primary *owner, const struct store_op *op)
{
    const struct server *server = owner->server;
    return server->config.redlock && op->verb == STORE_RELEASE && !list_empty(&server->parked) &&
           !(op->keep > 0 && trust_may_have_forgotten(&owner->trust, 0));
}

/* `from` is the lane whose turn it has come to, or NULL. */
static void route(struct server *server, struct list *batches, struct store_op *op,
                  const struct lane *from, nanos now)
{
    op->slot = slot_of(server, op->name);
    struct primary *owner = owner_of(server, op->slot);
    struct primary *primary = op->asked_node ? primary_of(server, op->asked_node) : owner;
    struct lane *lane = lane_of(primary, op);
    struct store_result refusal = {STORE_FAILED, .unsent = !op->has_run};
    nanos until = NEVER;
    enum admission admission = admission_judge(owner, primary, op, &refusal, &until, now);
    if (admission == ADMIT_PARK || (admission == ADMIT_SEND && must_stay_behind(owner, op))) {
        park(server, op, admission == ADMIT_PARK ? until : NEVER, now);
    } else if (admission == ADMIT_FAIL) {
        op->done(op, &refusal, now);
    } else if (lane != from && (lane->work >= LANE_WORK_MAX || !list_empty(&lane->waiting))) {
        list_append(&lane->waiting, &op->link);
        if (list_empty(&lane->link)) {
            list_append(&server->full_lanes, &lane->link);
        }
    } else {
        op->work = (uint8_t)work_of(server, op);
        lane->work += op->work;
        add_to_batch(server, batches, primary, op, now);
    }
}

static void move_lane(struct server *server, struct list *batches, struct lane *lane, nanos now)
{
    for (struct store_op *op; lane->work < LANE_WORK_MAX && (op = pop_op(&lane->waiting));) {
        if (is_question(op) && now - op->submitted_at > ANSWER_TIME_LIMIT) {
            fail(op, "Redis is too busy with this sidecar's other questions; ask fewer at once",
                 true, now);
        } else {
            route(server, batches, op, lane, now);
        }
    }
    if (list_empty(&lane->waiting)) {
        list_remove(&lane->link);
    }
}

static void flush(struct ev_loop *loop, ev_idle *later, int events)
{
    (void)loop;
    (void)events;
    struct server *server = later->data;
    nanos now = clock_now();
    struct list ops;
    struct list batches;
    list_init(&ops);
    list_init(&batches);
    list_splice(&ops, &server->pending);
    LIST_EACH (link, &server->full_lanes) {
        move_lane(server, &batches, CONTAINER_OF(link, struct lane, link), now);
    }
    for (struct store_op *op; (op = pop_op(&ops));) {
        route(server, &batches, op, NULL, now);
    }
    LIST_EACH (link, &batches) {
        struct batch *batch = CONTAINER_OF(link, struct batch, link);
        server->open[batch->slot] = NULL;
        close_batch(batch, now);
        join_call(batch);
    }
    LIST_EACH (link, &batches) {
        send_call(CONTAINER_OF(link, struct batch, link));
    }
}

void dispatch_submit(struct store *store, struct store_op *op)
{
    op->asked_node = NULL;
    op->attempts = 0;
    op->alone = op->has_run = op->is_decided = false;
    send_later(CONTAINER_OF(store, struct server, store), op);
}

static void unpark(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    struct server *server = timer->data;
    server->unpark_at = NEVER;
    server_unpark(server);
}

static void send_deferred(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)events;
    struct server *server = timer->data;
    list_splice(&server->pending, &server->deferred);
    later_schedule(loop, &server->flush);
}

void dispatch_avoid(struct primary *primary)
{
    struct server *server = primary->server;
    for (size_t i = 0; i < LANES; i++) {
        list_remove(&primary->lanes[i].link);
        list_splice(server->parked.next, &primary->lanes[i].waiting);
    }
    server_unpark(server);
    LIST_EACH (link, &server->pending) {
        struct store_op *op = CONTAINER_OF(link, struct store_op, link);
        op->asked_node = op->asked_node == primary->node ? NULL : op->asked_node;
    }
}

void dispatch_init(struct server *server)
{
    list_init(&server->pending);
    list_init(&server->parked);
    list_init(&server->deferred);
    list_init(&server->full_lanes);
    server->open = must_allocate(calloc(REDIS_SLOTS, sizeof(struct batch *)));
    later_init(&server->flush, flush, server);
    timer_init(&server->defer, send_deferred, server);
    timer_init(&server->unpark, unpark, server);
    server->unpark_at = NEVER;
}

void dispatch_end(struct server *server)
{
    list_splice(&server->pending, &server->parked);
    list_splice(&server->pending, &server->deferred);
    for (struct store_op *op; (op = pop_op(&server->pending));) {
        fail(op, "the sidecar is stopping", true, clock_now());
    }
    later_cancel(server->loop, &server->flush);
    ev_timer_stop(server->loop, &server->defer);
    ev_timer_stop(server->loop, &server->unpark);
    free(server->open);
}
