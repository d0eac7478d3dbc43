#include "sidecar/core/wait.h"

#include "sidecar/core/lease.h"
#include "sidecar/core/lock.h"
#include "sidecar/core/queue.h"
#include "sidecar/core/reentry.h"
#include "sidecar/core/request.h"
#include "sidecar/core/terms.h"
#include "sidecar/process/must.h"

/* BUSY needs a recent answer from Redis, which a waiter asks for this long before its deadline. */
#define PROBE_LEAD (200 * MILLISECOND)

struct lease *wait_begin(struct core_session *session, const struct core_request *request,
                         const struct text *names, size_t name_count, struct core_call *call,
                         nanos now)
{
    struct wait *wait = must_allocate(malloc(sizeof *wait));
    nanos deadline = clock_min(clock_after(now, request->wait), request->answer_by);
    nanos limit =
        request->resume ? request->held_until : clock_max(deadline, now + ANSWER_TIME_LIMIT);
    *wait = (struct wait){
        .terms = {request->capacity, request->max_hold, request->min_hold, request->crash_delay},
        .probe_at =
            deadline == NEVER ? NEVER : deadline - clock_min(PROBE_LEAD, (deadline - now) / 2),
        .deadline = deadline,
        .limit = clock_min(limit, request->answer_by),
        .answer_by = request->answer_by,
        .state = request->resume ? WAIT_RESUMING : WAIT_TAKING,
    };
    struct lease *lease = lease_new(session, request, names, name_count, wait, call, now);
    /* The options of several names start only when all are held. */
    waiter_init(&wait->waiter, lease,
                name_count == 1 ? wait->terms : (struct terms){request->capacity, 0, 0, 0});
    task_soon(&session->core->schedule, &lease->task);
    return lease;
}

/* --- Ending --- */

static void count_outcome(struct core *core, const struct lease *lease, enum core_result result,
                          nanos now)
{
    if (lease->wait->state != WAIT_RESUMING) {
        core->stats.acquires[result]++;
        histogram_add(&core->stats.wait, now - lease->since);
    }
}

static void give_up(struct core *core, struct lease *lease, struct core_answer *answer, nanos now)
{
    struct wait *wait = lease->wait;
    queue_leave(core, &wait->waiter, now);
    count_outcome(core, lease, answer->result, now);
    /* The holder of a lease that cannot be resumed has yet to stop. */
    lease_discard(core, lease, answer,
                  wait->state == WAIT_RESUMING ? LEAVING_DROPPED : LEAVING_CRASHED, now);
    free(wait);
}

void wait_refuse(struct core *core, struct lease *lease, enum core_result result,
                 const char *message, nanos now)
{
    give_up(core, lease, &(struct core_answer){.result = result, .message = message}, now);
}

/* An owner must not wait for itself, so its other waiters leave the queue, and re-enter. */
static void call_owners_waiters(struct core *core, struct queue *queue, struct waiter *granted,
                                nanos now)
{
    for (struct waiter *other; queue && (other = queue_find_owner(queue, granted));) {
        queue_leave(core, other, now);
        task_soon(&core->schedule, &other->lease->task);
    }
}

static void deliver(struct core *core, struct lease *lease, nanos now)
{
    struct wait *wait = lease->wait;
    for (size_t i = 0; i < lease->claim_count; i++) {
        grant_deliver(core, lease->claims[i].grant, lease);
        call_owners_waiters(core, lease->claims[i].lock->queue, &wait->waiter, now);
    }
    count_outcome(core, lease, CORE_OK, now);
    lease_grant(core, lease, now);
    free(wait);
}

/* --- Taking names --- */

static void attach(struct core *core, struct lease *lease, struct grant *grant, nanos now)
{
    queue_leave(core, &lease->wait->waiter, now);
    grant_attach(core, grant, &lease->claims[lease->wait->taken++], now);
    task_soon(&core->schedule, &lease->task);
}

void wait_take(struct core *core, struct lease *lease, struct grant *grant, nanos now)
{
    struct wait *wait = lease->wait;
    attach(core, lease, grant, now);
    lease_take_on(lease, grant->token, NULL);
    /* A name that comes at the last moment leaves time to ask about the next one. */
    wait->limit = clock_min(clock_max(wait->limit, now + PROBE_LEAD), wait->answer_by);
}

void wait_take_back(struct core *core, struct lease *lease, struct grant *grant, nanos now)
{
    attach(core, lease, grant, now);
    grant_probe(core, grant, now);
}

/* A claim on the lock by a valid lease with the same session and owner as `lease`, or NULL. */
static struct claim *find_outer(struct core *core, struct lock *lock, const struct lease *lease,
                                nanos now)
{
    struct grant *grant = reentry_find(core, lock, lease);
    if (!grant) {
        return NULL;
    }
    LIST_EACH (link, &grant->claims) {
        struct claim *claim = CONTAINER_OF(link, struct claim, link);
        if (claim->lease->session != lease->session ||
            !text_equal(lease_owner(claim->lease), lease_owner(lease))) {
            return NULL;
        }
        if (lease_is_valid(core, claim->lease, now)) {
            return claim;
        }
    }
    return NULL;
}

/* If the waiter's owner holds the name that it is at, lets it in or refuses it, and returns true.
 */
static bool reenter(struct core *core, struct lease *lease, nanos now)
{
    const struct wait *wait = lease->wait;
    struct claim *outer = find_outer(core, lease->claims[wait->taken].lock, lease, now);
    if (!outer) {
        return false;
    }
    if (outer->grant->capacity != wait->terms.capacity) {
        char message[REQUEST_MESSAGE_SIZE];
        request_explain_reentry(message, outer->grant->capacity, wait->terms.capacity);
        wait_refuse(core, lease, CORE_INVALID, message, now);
        return true;
    }
    lease_take_on(lease, outer->lease->token, outer->lease->limits);
    attach(core, lease, outer->grant, now);
    return true;
}

/* With all its names in hand, a lease gets its options, and one token that every name's counter
 * must know before a client does. Returns whether Redis has to confirm any of that. */
static bool seal(struct core *core, struct lease *lease, nanos now)
{
    struct limits *options = limits_new(core, &lease->wait->terms, now, now);
    for (size_t i = 0; i < lease->claim_count; i++) {
        grant_seal(core, lease->claims[i].grant, lease->token, options, now);
        lease_take_on(lease, 0, lease->claims[i].grant->limits);
    }
    lease_take_on(lease, 0, options);
    free(options);
    lease->wait->state = WAIT_SEALING;
    return lease->claim_count > 1 && !lease_is_written(lease);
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
    queue_leave(core, &wait->waiter, now);
    lease_start_over(core, lease, now);
    wait->taken = 0;
    wait->state = WAIT_TAKING;
}

/* --- Reviews --- */

static void end_busy(struct core *core, struct lease *lease, nanos now)
{
    const struct queue *queue = lease->wait->waiter.queue;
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
    struct queue *queue = wait->waiter.queue;
    bool answered = queue->answered_at > wait->probe_at;
    if (now >= wait->deadline && answered && !queue->failure &&
        (queue->busy_at > wait->probe_at ||
         (now >= wait->limit && !lock_admits(queue->lock, wait->terms.capacity)))) {
        end_busy(core, lease, now);
        return;
    }
    if (now >= wait->limit || (now >= wait->deadline && answered && queue->failure)) {
        wait_refuse(core, lease, CORE_UNAVAILABLE, queue->failure ? queue->failure : CORE_NO_ANSWER,
                    now);
        return;
    }
    if (now >= wait->probe_at && !answered) {
        queue_probe(core, queue);
    }
    if (now >= wait->deadline) {
        queue_mark_overdue(&wait->waiter);
    }
    nanos next = now < wait->probe_at   ? wait->probe_at
                 : now < wait->deadline ? wait->deadline
                                        : wait->limit;
    task_at(&core->schedule, &lease->task, next);
}

static void review_complete(struct core *core, struct lease *lease, nanos now)
{
    struct wait *wait = lease->wait;
    bool ready = wait->state == WAIT_TAKING ? !seal(core, lease, now) : lease_is_written(lease);
    if (ready) {
        deliver(core, lease, now);
    } else if (now >= wait->limit) {
        wait_refuse(core, lease, CORE_UNAVAILABLE, CORE_NO_ANSWER, now);
    } else {
        task_at(&core->schedule, &lease->task, wait->limit);
    }
}

void wait_review(struct core *core, struct lease *lease, nanos now)
{
    struct wait *wait = lease->wait;
    if (lost_a_name(core, lease, now)) {
        if (wait->state == WAIT_RESUMING) {
            wait_refuse(core, lease, CORE_LOST, "the lease was lost before it could be resumed",
                        now);
            return;
        }
        start_over(core, lease, now);
    }
    if (wait->taken == lease->claim_count) {
        review_complete(core, lease, now);
        return;
    }
    if (!wait->waiter.queue) {
        if (reenter(core, lease, now)) {
            return;
        }
        struct lock *lock = lease->claims[wait->taken].lock;
        const struct grant *holder = lock_holder(lock);
        char message[REQUEST_MESSAGE_SIZE];
        if (holder && request_permits_differ(message, holder->capacity, wait->terms.capacity)) {
            wait_refuse(core, lease, CORE_INVALID, message, now);
            return;
        }
        /* What Redis said before this lease came is no answer to it. */
        wait->probe_at = clock_max(wait->probe_at, now);
        queue_join(core, lock, &wait->waiter);
    }
    review_deadline(core, lease, now);
}
