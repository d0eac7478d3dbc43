#include "sidecar/core/acquire.h"

#include "sidecar/core/grant.h"
#include "sidecar/core/lease.h"
#include "sidecar/core/lock.h"
#include "sidecar/core/queue.h"
#include "sidecar/core/reentry.h"
#include "sidecar/core/request.h"
#include "sidecar/core/resume.h"
#include "sidecar/process/must.h"

/* BUSY needs a recent answer from Redis, which a waiter asks for this long before its deadline. */
#define PROBE_LEAD (200 * MILLISECOND)

static void end_wait(struct core *core, struct lease *lease, struct core_answer *answer, nanos now)
{
    if (lease->wait->queue) {
        queue_leave(core, lease->wait);
    }
    if (!lease->wait->resuming) {
        core->stats.acquires[answer->result]++;
        histogram_add(&core->stats.wait, now - lease->since);
    }
    free(lease->wait);
    lease->wait = NULL;
    lease_answer(lease, answer);
}

static void give_up(struct core *core, struct lease *lease, struct core_answer *answer, nanos now)
{
    /* The holder of a lease that cannot be resumed has yet to stop. */
    enum leaving leaving = lease->wait->resuming ? LEAVING_DROPPED : LEAVING_CRASHED;
    end_wait(core, lease, answer, now);
    lease_detach(core, lease, leaving, false, now);
    lease_free(core, lease);
}

void acquire_refuse(struct core *core, struct lease *lease, enum core_result result,
                    const char *message, nanos now)
{
    give_up(core, lease, &(struct core_answer){.result = result, .message = message}, now);
}

/* An owner must not wait for itself, so its other waiters leave the queue, and re-enter. */
static void call_owners_waiters(struct core *core, struct queue *queue, struct wait *granted)
{
    for (struct wait *other; (other = queue_find_owner(queue, granted));) {
        queue_leave(core, other);
        task_soon(&core->schedule, &other->lease->task);
    }
}

static void deliver(struct core *core, struct lease *lease, nanos now)
{
    for (size_t i = 0; i < lease->claim_count; i++) {
        lease->claims[i].grant->delivered = true;
        reentry_add(core, lease->claims[i].grant, lease);
        if (lease->claims[i].lock->queue) {
            call_owners_waiters(core, lease->claims[i].lock->queue, lease->wait);
        }
    }
    char receipt[CORE_RECEIPT_SIZE_MAX];
    struct core_answer answer = lease_describe(core, lease, receipt);
    end_wait(core, lease, &answer, now);
    lease_hold(core, lease, now);
}

static void attach(struct core *core, struct wait *wait, struct grant *grant, uint64_t token,
                   nanos now)
{
    struct lease *lease = wait->lease;
    if (wait->queue) {
        queue_leave(core, wait);
    }
    grant_attach(core, grant, &lease->claims[wait->taken++], now);
    lease->token = token > lease->token ? token : lease->token;
    task_soon(&core->schedule, &lease->task);
}

void acquire_take(struct core *core, struct wait *wait, struct grant *grant, nanos now)
{
    attach(core, wait, grant, grant->token, now);
    /* A name that comes at the last moment leaves time to ask about the next one. */
    wait->limit = clock_min(clock_max(wait->limit, now + PROBE_LEAD), wait->answer_by);
}

/* If the waiter's owner holds the name that it is at, lets it in or refuses it, and returns true.
 */
static bool reenter(struct core *core, struct wait *wait, nanos now)
{
    struct lease *lease = wait->lease;
    struct claim *outer = reentry_find(core, lease->claims[wait->taken].lock, lease, now);
    if (!outer) {
        return false;
    }
    if (outer->grant->capacity != wait->terms.capacity) {
        char message[REQUEST_MESSAGE_SIZE];
        request_explain_reentry(message, outer->grant->capacity, wait->terms.capacity);
        acquire_refuse(core, lease, CORE_INVALID, message, now);
        return true;
    }
    limits_tighten(&lease->limits, outer->lease->limits);
    attach(core, wait, outer->grant, outer->lease->token, now);
    return true;
}

/* With all its names in hand, a lease gets its options, and one token that every name's counter
 * must know before a client does. Returns whether Redis has to confirm any of that. */
static bool seal(struct core *core, struct lease *lease, nanos now)
{
    struct limits *own = limits_new(core, &lease->wait->terms, now, now);
    bool written = false;
    for (size_t i = 0; i < lease->claim_count; i++) {
        struct grant *grant = lease->claims[i].grant;
        bool gets_options = own && !grant->delivered && !grant->limits;
        if (gets_options) {
            grant->limits = limits_copy(own);
        }
        if (gets_options || grant->token < lease->token) {
            grant->raised |= grant->token < lease->token;
            grant->token = grant->token < lease->token ? lease->token : grant->token;
            grant->range = 0;
            grant_write_by(core, grant, now);
        }
        written |= lease->claim_count > 1 && !grant_is_written(grant);
        limits_tighten(&lease->limits, grant->limits);
    }
    limits_tighten(&lease->limits, own);
    free(own);
    return written;
}

static bool lost_a_name(struct core *core, struct lease *lease, nanos now)
{
    for (size_t i = 0; i < lease->wait->taken; i++) {
        if (!grant_is_valid(core, lease->claims[i].grant, now)) {
            return true;
        }
    }
    return limits_are_over(lease->limits, now);
}

static void start_over(struct core *core, struct lease *lease, nanos now)
{
    struct wait *wait = lease->wait;
    if (wait->queue) {
        queue_leave(core, wait);
    }
    lease_detach(core, lease, LEAVING_CRASHED, false, now);
    free(lease->limits);
    lease->limits = NULL;
    lease->token = 0;
    wait->taken = 0;
    wait->sealing = false;
}

static void end_busy(struct core *core, struct lease *lease, nanos now)
{
    const struct queue *queue = lease->wait->queue;
    bool seen = queue->busy_at >= lease->wait->probe_at && queue->holder;
    struct core_answer answer = {
        .result = CORE_BUSY,
        .name = lock_name(queue->lock),
        .holder = seen ? text_of(queue->holder) : core->config.identity,
        .remaining = seen ? clock_max(queue->holder_until - now, 0) : core->config.ttl,
    };
    give_up(core, lease, &answer, now);
}

static void review_deadline(struct core *core, struct lease *lease, nanos now)
{
    struct wait *wait = lease->wait;
    struct queue *queue = wait->queue;
    bool answered = queue->answered_at > wait->probe_at;
    if (now >= wait->deadline && answered && !queue->failure &&
        (queue->busy_at > wait->probe_at ||
         (now >= wait->limit && !lock_admits(queue->lock, wait->terms.capacity)))) {
        end_busy(core, lease, now);
        return;
    }
    if (now >= wait->limit || (now >= wait->deadline && answered && queue->failure)) {
        acquire_refuse(core, lease, CORE_UNAVAILABLE,
                       queue->failure ? queue->failure : CORE_NO_ANSWER, now);
        return;
    }
    if (now >= wait->probe_at && !answered) {
        queue_probe(core, queue);
    }
    if (now >= wait->deadline) {
        queue_mark_overdue(wait);
    }
    nanos next = now < wait->probe_at   ? wait->probe_at
                 : now < wait->deadline ? wait->deadline
                                        : wait->limit;
    task_at(&core->schedule, &lease->task, next);
}

static void review_complete(struct core *core, struct lease *lease, nanos now)
{
    struct wait *wait = lease->wait;
    bool ready = wait->sealing ? lease_is_written(lease) : !seal(core, lease, now);
    wait->sealing = true;
    if (ready) {
        deliver(core, lease, now);
    } else if (now >= wait->limit) {
        acquire_refuse(core, lease, CORE_UNAVAILABLE, CORE_NO_ANSWER, now);
    } else {
        task_at(&core->schedule, &lease->task, wait->limit);
    }
}

void acquire_review(struct core *core, struct lease *lease, nanos now)
{
    struct wait *wait = lease->wait;
    if (lost_a_name(core, lease, now)) {
        if (wait->resuming) {
            acquire_refuse(core, lease, CORE_LOST, "the lease was lost before it could be resumed",
                           now);
            return;
        }
        start_over(core, lease, now);
    }
    if (wait->taken == lease->claim_count) {
        review_complete(core, lease, now);
        return;
    }
    if (!wait->queue) {
        if (reenter(core, wait, now)) {
            return;
        }
        struct lock *lock = lease->claims[wait->taken].lock;
        const struct grant *holder = lock_holder(lock);
        char message[REQUEST_MESSAGE_SIZE];
        if (holder && request_permits_differ(message, holder->capacity, wait->terms.capacity)) {
            acquire_refuse(core, lease, CORE_INVALID, message, now);
            return;
        }
        /* What Redis said before this lease came is no answer to it. */
        wait->probe_at = clock_max(wait->probe_at, now);
        queue_join(core, lock, wait);
    }
    review_deadline(core, lease, now);
}

static struct wait *wait_new(struct lease *lease, const struct core_request *request, nanos now)
{
    struct wait *wait = must_allocate(malloc(sizeof *wait));
    nanos deadline = clock_min(clock_after(now, request->wait), request->answer_by);
    *wait = (struct wait){
        .lease = lease,
        .terms = {request->capacity, request->max_hold, request->min_hold, request->crash_delay},
        .probe_at =
            deadline == NEVER ? NEVER : deadline - clock_min(PROBE_LEAD, (deadline - now) / 2),
        .deadline = deadline,
        .limit = clock_min(clock_max(deadline, now + ANSWER_TIME_LIMIT), request->answer_by),
        .answer_by = request->answer_by,
    };
    list_init(&wait->link);
    list_init(&wait->overdue_link);
    return wait;
}

/* The first request stands, with its place and its deadline; the repeat only takes over its answer.
 */
static void repeat(struct core *core, struct lease *lease, const struct core_request *request,
                   const struct text *names, size_t name_count, struct core_call *call, nanos now)
{
    char receipt[CORE_RECEIPT_SIZE_MAX];
    struct core_answer answer = {CORE_CANCELLED, .message = "this lease id has been released"};
    if (lease->state == LEASE_REFUSED || lease->state == LEASE_RELEASING) {
        /* as above */
    } else if (!lease_matches(lease, request, names, name_count)) {
        answer.result = CORE_INVALID;
        answer.message = "this lease id is in use for another request; choose a new one";
    } else if (lease->state == LEASE_WAITING) {
        answer.message = "a repeat of this request has taken its place";
        lease_answer(lease, &answer);
        lease->call = call;
        return;
    } else if (lease_is_valid(core, lease, now)) {
        answer = lease_describe(core, lease, receipt);
    } else {
        answer.result = CORE_LOST;
        answer.message = "this lease was granted, and has been lost since";
    }
    answer.lease_id = request->lease_id;
    call->answered(call, &answer);
}

void core_acquire(struct core_session *session, const struct core_request *request,
                  struct core_call *call, nanos now)
{
    struct core *core = session->core;
    struct text names[NAMES_PER_LEASE_MAX];
    size_t name_count = 0;
    struct core_answer refusal = {CORE_INVALID, .lease_id = request->lease_id};
    refusal.message = request_check(request, names, &name_count);
    struct lease *lease = refusal.message ? NULL : lease_find(session, request->lease_id);
    if (!refusal.message && !lease) {
        refusal.result = CORE_EXHAUSTED;
        refusal.message = request_check_room(core, request, name_count);
    }

    if (refusal.message) {
        core->stats.acquires[refusal.result]++;
        call->answered(call, &refusal);
    } else if (lease) {
        repeat(core, lease, request, names, name_count, call, now);
    } else {
        lease = lease_new(session, request->lease_id, names, name_count, request->owner, now);
        lease->call = call;
        lease->wait = wait_new(lease, request, now);
        task_soon(&core->schedule, &lease->task);
        if (request->resume) {
            resume_begin(core, lease, request, now);
        }
    }
    core_run(core, now);
}

void core_withdraw(struct core_session *session, uint64_t lease_id, nanos now)
{
    struct core *core = session->core;
    struct lease *lease = lease_find(session, lease_id);
    if (lease && lease->state == LEASE_WAITING) {
        acquire_refuse(core, lease, CORE_CANCELLED, "the call was cancelled", now);
        core_run(core, now);
    }
}
