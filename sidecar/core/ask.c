#include "sidecar/core/ask.h"

#include "sidecar/core/back_off.h"
#include "sidecar/core/grant.h"
#include "sidecar/core/hand_over.h"
#include "sidecar/core/lock.h"
#include "sidecar/core/success.h"
#include "sidecar/core/succession.h"
#include "sidecar/core/terms.h"
#include "sidecar/core/timeline.h"
#include "sidecar/core/wait.h"
#include "sidecar/process/must.h"

/* A pod that a message did not name asks Redis after this time, in case the pods ahead of it are
 * dead. */
#define BYSTANDER_DELAY (SCRIPT_BYSTANDER_DELAY_MS * MILLISECOND)
/* A contended lock is soon wanted again, and subscribing anew would cost two round trips. */
#define LISTENER_LINGER SECOND

enum {
    ASKING_MAX = 4096, /* requests in flight for one lock */
    RANGE_PER_WAITER = 4,
    RANGE_FIRST_MAX = 1024,
    RANGE_MAX = 8192,
    FULL_RANGES = 4, /* how many requests for one lock ask for a whole range at once */
};

enum ask_state {
    ASK_HOPEFUL, /* the next request may well succeed */
    ASK_BEHIND,  /* the last request was kept out by other waiters */
    ASK_BUSY,    /* the last request was kept out by a holder */
    ASK_FAILING,
};

struct ask {
    struct core *core;
    struct queue *queue;
    enum ask_state state;
    struct grant *place; /* the request that holds the pod's place in Redis's queue, or NULL */
    struct terms place_terms;
    nanos due_at;     /* when `place` asks again; NEVER until there is a reason to */
    nanos since;      /* when the pod began to wait for this turn, or 0 */
    nanos round_trip; /* how long the last refused request took */
    uint64_t leader;  /* the serial of a shared grant, which `followers` may enter along with */
    uint32_t followers;
    uint32_t in_flight; /* how many requests are unanswered, `place` included */
    uint32_t room;      /* a guess at the free permits */
    uint16_t range;     /* tokens to ask for */
    uint8_t failures;
    struct store_listener *listener;
};

/* Makes the next request due by `at`, and returns whether that is earlier than before. News never
 * delays a request, so wrong or stale news cannot stall a waiter. */
static bool ask_by(struct ask *ask, nanos at)
{
    bool is_sooner = at < ask->due_at;
    ask->due_at = is_sooner ? at : ask->due_at;
    return is_sooner;
}

/* --- Answers --- */

static void fail(struct ask *ask, const char *message, nanos retry_after, nanos now)
{
    ask->failures += ask->failures < UINT8_MAX;
    ask->state = ASK_FAILING;
    /* This overrides any earlier news, because a failing Redis must not be asked without a
     * pause. */
    ask->due_at = now + (retry_after > 0 ? clock_min(retry_after, SECOND)
                                         : back_off(ask->core, ask->failures));
    queue_note_answer(ask->core, ask->queue->lock, message, now);
}

static void won(struct ask *ask, struct grant *grant, const struct operation *asked,
                const struct store_result *result, nanos now)
{
    struct core *core = ask->core;
    struct queue *queue = ask->queue;
    bool has_waited = ask->place == grant && ask->state != ASK_HOPEFUL;
    if (ask->place == grant) {
        ask->place = NULL;
        ask->since = 0;
    }
    ask->failures = 0;
    ask->state = ASK_HOPEFUL;
    ask->room = result->count;
    ask_by(ask, 0);

    if (!queue_first(queue) || !terms_equal(&queue->terms, &asked->terms)) {
        hand_over_unwanted(core, grant, now);
    } else if (now >= grant->end - timeline_notice(core->config.ttl) ||
               limits_are_over(grant->limits, now)) {
        grant_release(core, grant, now);
        fail(ask, "Redis answered too late for the lease to be of use", 0, now);
    } else if (!lock_admits(grant->lock, grant->capacity)) {
        /* Redis has forgotten another grant of this sidecar. That grant's holder must be told
         * before anybody else gets the lock. */
        grant_rewrite(core, lock_holder(grant->lock), UNWRITTEN_CHANGE, now);
        grant_release(core, grant, now);
        fail(ask, "Redis has lost a lease that is still held in this pod", 0, now);
    } else {
        grant_hold(core, grant, asked->op.submitted_at);
        wait_take(core, queue_first(queue)->lease, grant, now);
        queue_note_answer(core, queue->lock, NULL, now);
        if (has_waited && grant->capacity == CAPACITY_SHARED) {
            ask->leader = grant->id.serial;
            ask->followers = queue->leading_count;
        }
    }
}

/* Whether to join Redis's queue. A lone caller that does not wait would only have to leave it
 * again. It joins nevertheless if it met only other waiters, as it cannot be told BUSY then. */
static bool wants_place(const struct ask *ask, nanos now)
{
    const struct waiter *first = queue_first(ask->queue);
    return ask->queue->waiter_count > 1 ||
           (first && (first->lease->wait->deadline > now || ask->state == ASK_BEHIND));
}

static void note_busy(struct ask *ask, bool is_place, const struct store_op *asked,
                      const struct store_result *result, nanos now)
{
    struct core *core = ask->core;
    ask->state = result->held_ago == 0 && !result->could_join ? ASK_BUSY : ASK_BEHIND;
    ask->failures = 0;
    ask->round_trip = now - asked->submitted_at;
    if (result->held_ago != NEVER) {
        nanos at = result->held_ago == 0 ? now : asked->submitted_at - result->held_ago;
        queue_note_holder(
            core, ask->queue, result->holder,
            (struct sighting){at, clock_after(now, result->remaining), result->held_as,
                              result->could_join ? CAPACITY_EXCLUSIVE : asked->capacity},
            now);
    }
    queue_note_answer(core, ask->queue->lock, NULL, now);
    if (is_place) {
        /* The request did not join Redis's queue, but a waiter has come since. No message would
         * wake that waiter, so the pod asks again at once. */
        bool is_unqueued = !asked->enqueue && wants_place(ask, now);
        ask_by(ask, now + (is_unqueued ? 0 : clock_min(result->retry_after, core->config.ttl)));
    }
}

static void refused(struct ask *ask, struct grant *grant, const struct operation *asked,
                    const struct store_result *result, nanos now)
{
    struct core *core = ask->core;
    struct queue *queue = ask->queue;
    bool is_place = ask->place == grant;
    ask->room = ask->followers = 0;
    if (result->outcome == STORE_BUSY) {
        success_heard(core, queue, result->view, asked->op.submitted_at, now);
        note_busy(ask, is_place, &asked->op, result, now);
    } else if (result->outcome == STORE_INVALID) {
        ask_by(ask, 0);
        if (queue_first(queue) && queue->terms.capacity == grant->capacity) {
            wait_refuse(core, queue_first(queue)->lease, CORE_INVALID, result->message, now);
        }
    } else {
        fail(ask, result->message, result->retry_after, now);
    }

    if (is_place && result->spent) {
        bool may_be_queued = asked->op.enqueue || grant->place != grant->id.serial;
        ask->place = may_be_queued ? grant_succeed(core, grant) : NULL;
    }
    if (ask->place != grant) {
        grant_release(core, grant, now);
    }
}

static void answered(struct store_op *op, const struct store_result *result, nanos now)
{
    const struct operation asked = *CONTAINER_OF(op, struct operation, op);
    struct core *core = asked.core;
    struct grant *grant = grant_answered(CONTAINER_OF(op, struct operation, op));
    if (!grant) {
        core_run(core, now);
        return;
    }
    struct ask *ask = grant->lock->queue->ask;
    ask->in_flight--;
    grant_note_answer(core, grant, &asked, result, now);
    (result->outcome == STORE_GRANTED ? won : refused)(ask, grant, &asked, result, now);
    task_soon(&core->schedule, &ask->queue->task);
    core_run(core, now);
}

/* --- News --- */

/* A release in another pod has granted the lock to `place`. Any of the requests that `place` has
 * sent may have earned this grant, so the lease counts from the first of them. If a request is
 * still in flight, its answer is ignored, but the grant's next operation waits for that answer. */
static void take_hand_over(struct ask *ask, struct store_result granted, nanos now)
{
    struct grant *grant = ask->place;
    const struct operation asked = {.op.submitted_at = ask->since, .terms = ask->place_terms};
    granted.valid_from -= now - ask->since;
    ask->in_flight -= grant->operation != NULL;
    grant_note_answer(ask->core, grant, &asked, &granted, now);
    won(ask, grant, &asked, &granted, now);
    task_soon(&ask->core->schedule, &ask->queue->task);
}

static void heard(void *argument, enum store_news news, uint64_t serial,
                  const struct store_result *granted, nanos now)
{
    struct ask *ask = argument;
    struct core *core = ask->core;
    bool ours = ask->place && ask->place->place == serial;
    if (ours && granted) {
        take_hand_over(ask, *granted, now);
        core_run(core, now);
        return;
    }
    nanos delay = BYSTANDER_DELAY;
    if (news == STORE_NEWS_OPEN || (news == STORE_NEWS_CALLED && ours)) {
        delay = 0;
    } else if (news == STORE_NEWS_NEXT && ours) {
        delay = STORE_RESERVATION;
    } else if (news == STORE_NEWS_YIELDED) {
        delay = 0;
        queue_pause(core, ask->queue, now + STORE_FOREIGN_TURN);
    }
    if (ask_by(ask, now + delay)) {
        task_soon(&core->schedule, &ask->queue->task);
    }
    core_run(core, now);
}

/* --- Requests --- */

static uint32_t range_wanted(const struct ask *ask)
{
    if (!queue_successor(ask->queue->lock, ask->queue->terms.capacity)) {
        return 0;
    }
    uint32_t for_waiters = (ask->queue->waiter_count - 1) * RANGE_PER_WAITER;
    uint32_t range = ask->range + (for_waiters < RANGE_FIRST_MAX ? for_waiters : RANGE_FIRST_MAX);
    /* A crowd that enters together must not use up the tokens of the whole server. */
    return range / (ask->in_flight / FULL_RANGES + 1);
}

/* Whether a release in another pod may grant the lock to this pod directly. The time that the pod
 * has waited is taken off such a lease. So the wait must be recent, and the lease much longer than
 * the wait. */
static bool invites_hand_over(const struct ask *ask, nanos now)
{
    return now < ask->since + STORE_RESERVATION && !ask->place_terms.max_hold &&
           ask->core->config.ttl >= 8 * STORE_RESERVATION;
}

static void send_request(struct ask *ask, struct grant *grant, uint64_t leader, nanos now)
{
    struct core *core = ask->core;
    const struct terms *terms = &ask->queue->terms;
    struct operation *operation =
        grant_operation(core, grant, STORE_ACQUIRE, text_of(""), answered, now);
    operation->terms = *terms;
    struct store_op *op = &operation->op;
    op->ttl = clock_min(core->config.ttl, terms->max_hold ? terms->max_hold : NEVER);
    op->count = range_wanted(ask);
    op->leader = leader;
    op->enqueue = grant == ask->place && wants_place(ask, now);
    if (grant == ask->place) {
        op->waiting_since = ask->since;
        op->invites_hand_over = op->enqueue && invites_hand_over(ask, now);
        op->round_trip = ask->state != ASK_HOPEFUL ? ask->round_trip : 0;
    }
    ask->in_flight++;
    grant_submit(operation);
}

/* Gives up the pod's place in Redis's queue, unless an answer about it is on its way. */
static void leave_place(struct ask *ask, nanos now)
{
    if (ask->place && ask->place->operation) {
        return;
    }
    if (ask->place) {
        grant_release(ask->core, ask->place, now);
        ask->place = NULL;
    }
    ask_by(ask, 0);
    ask->state = ASK_HOPEFUL;
    ask->since = 0;
    ask->followers = 0;
}

/* How many requests could succeed together. */
static uint32_t requests_wanted(const struct ask *ask)
{
    uint32_t most = ask->queue->terms.capacity;
    if (ask->state != ASK_HOPEFUL) {
        most = 1; /* waiting then costs Redis the same, however many callers wait */
    } else if (most != CAPACITY_SHARED && ask->room < most) {
        most = ask->room;
    }
    most = most < 1 ? 1 : most < ASKING_MAX ? most : ASKING_MAX;
    return ask->queue->leading_count < most ? ask->queue->leading_count : most;
}

/* Returns when to try again, or NEVER. */
static nanos send_requests(struct ask *ask, nanos now)
{
    struct core *core = ask->core;
    struct queue *queue = ask->queue;
    uint32_t wanted = requests_wanted(ask);
    bool is_place_out = ask->place && ask->place->operation;
    for (; ask->followers > 0 && ask->in_flight < wanted; ask->followers--) {
        send_request(ask, grant_new(core, queue->lock, CAPACITY_SHARED), ask->leader, now);
    }
    ask->followers = ask->in_flight < queue->leading_count ? ask->followers : 0;
    if (ask->in_flight >= wanted) {
        return NEVER;
    }
    uint64_t leader = 0;
    if (!is_place_out) {
        nanos at = clock_max(queue->needs_probe ? 0 : ask->due_at, queue->paused_until);
        if (now < at) {
            return at;
        }
        if (!ask->place) {
            ask->place = grant_new(core, queue->lock, queue->terms.capacity);
            ask->place_terms = queue->terms;
        }
        ask->due_at = NEVER;
        ask->since = ask->since ? ask->since : now;
        send_request(ask, ask->place, 0, now);
        leader = queue->terms.capacity == CAPACITY_SHARED ? ask->place->id.serial : 0;
    }
    while (ask->in_flight < wanted && !queue->failure) {
        send_request(ask, grant_new(core, queue->lock, queue->terms.capacity), leader, now);
    }
    return NEVER;
}

static nanos review_waiting(struct ask *ask, nanos now)
{
    struct core *core = ask->core;
    struct queue *queue = ask->queue;
    struct grant *holder = lock_holder(queue->lock);
    if (holder && holder->capacity == CAPACITY_EXCLUSIVE) {
        leave_place(ask, now);
        succession_offer(core, queue, holder, now);
        if (queue->needs_probe && !holder->operation) {
            grant_probe(core, holder, now);
        }
        return NEVER;
    }
    if (!terms_equal(&ask->place_terms, &queue->terms)) {
        leave_place(ask, now);
    }
    bool is_refused = ask->state == ASK_BEHIND || ask->state == ASK_BUSY;
    if (is_refused && !ask->listener && wants_place(ask, now)) {
        ask->listener = core->store->listen(core->store, lock_name(queue->lock), heard, ask);
    }
    return send_requests(ask, now);
}

static void take_back(struct ask *ask, struct grant *grant, nanos now)
{
    bool is_ours = grant->operation && grant->operation->op.done == answered;
    if (is_ours && grant_is_asking(grant)) {
        ask->place = ask->place == grant ? NULL : ask->place;
        ask->in_flight--;
        grant_take_back(ask->core, grant, now);
    }
}

/* Takes back the requests in flight, as no waiter is left for what they may win. Apart from
 * `place`, they are the lock's newest grants, so the walk seldom passes a closed grant. */
static void take_back_requests(struct ask *ask, nanos now)
{
    if (ask->place) {
        take_back(ask, ask->place, now);
    }
    struct lock *lock = ask->queue->lock;
    for (struct grant *grant = NULL;
         ask->in_flight > 0 && (grant = lock_previous_grant(lock, grant));) {
        take_back(ask, grant, now);
    }
    ask->in_flight = 0;
}

/* Until this moment, the lock's next caller asks for a range of tokens even if nobody waits behind
 * it. */
static nanos brisk_until(const struct queue *queue)
{
    return queue->passed_at ? queue->passed_at + TIMELINE_TURN : 0;
}

static void review_empty(struct ask *ask, nanos now)
{
    struct queue *queue = ask->queue;
    /* A request whose waiter got a grant from within the pod is not taken back at once. The caller
     * that gave up that grant is likely to want it. */
    if (now < queue->passed_at + TIMELINE_SPARE) {
        if (now >= ask->due_at) {
            leave_place(ask, now);
        }
        task_at(&ask->core->schedule, &queue->task, queue->passed_at + TIMELINE_SPARE);
        return;
    }
    take_back_requests(ask, now);
    leave_place(ask, now);
    nanos keep_until = ask->listener ? queue->empty_since + LISTENER_LINGER : 0;
    keep_until = clock_max(keep_until, clock_max(queue->paused_until, brisk_until(queue)));
    if (now < keep_until) {
        task_at(&ask->core->schedule, &queue->task, keep_until);
    } else {
        ask_end(ask->core, queue);
    }
}

static void take_events(struct ask *ask, nanos now)
{
    struct queue_events events = queue_take_events(ask->queue);
    if (events.releases > 0) {
        /* All locks on a server draw their tokens from one counter, so the pod asks for only about
         * twice as many as its last turn used. */
        uint32_t range = 2 * events.hand_overs + 8;
        range = range > ask->range / 2 ? range : ask->range / 2;
        bool is_wanted = ask->queue->waiter_count > 0 || now < brisk_until(ask->queue);
        ask->range = !is_wanted ? 0 : range < RANGE_MAX ? range : RANGE_MAX;
        ask->room =
            ask->room + events.releases < PERMITS_MAX ? ask->room + events.releases : PERMITS_MAX;
        ask->state = ask->queue->terms.capacity == CAPACITY_SHARED ? ask->state : ASK_HOPEFUL;
    }
    if (events.is_stirred) {
        ask_by(ask, 0);
    }
}

void ask_review(struct core *core, struct queue *queue, nanos now)
{
    if (!queue->ask) {
        queue->ask = must_allocate(malloc(sizeof *queue->ask));
        *queue->ask = (struct ask){core, queue, .room = PERMITS_MAX};
    }
    take_events(queue->ask, now);
    if (hand_over_spares(core, queue, now)) {
        task_soon(&core->schedule, &queue->task); /* to ask behind those releases */
    } else if (queue_first(queue)) {
        nanos asks_at = review_waiting(queue->ask, now);
        task_at(&core->schedule, &queue->task,
                clock_min(asks_at, queue_review_overdue(core, queue, now)));
    } else {
        review_empty(queue->ask, now);
    }
}

void ask_end(struct core *core, struct queue *queue)
{
    if (queue->ask && queue->ask->listener) {
        core->store->unlisten(core->store, queue->ask->listener);
    }
    free(queue->ask);
    queue_free(core, queue);
}
