#include "sidecar/core/wait.h"

#include "sidecar/core/lease.h"
#include "sidecar/core/lock.h"
#include "sidecar/core/queue.h"
#include "sidecar/core/reentry.h"
#include "sidecar/core/refusal.h"
#include "sidecar/core/request.h"
#include "sidecar/core/terms.h"
#include "sidecar/core/tries.h"
#include "sidecar/process/must.h"

/* A wait may end with BUSY only if Redis answered, and a holder was seen, within twice this time
 * before the deadline. A waiter that lacks either when this much time is left asks Redis, which is
 * called a probe. One probe serves all the waiters whose deadlines are near. */
#define PROBE_LEAD (SCRIPT_LATELY_MS * MILLISECOND / 2)
/* A waiter probes again after this time if it met only a grant that no client was known to have. By
 * then, Redis has been told if a client got that grant. */
#define PROBE_GAP (25 * MILLISECOND)

#define NOT_GIVEN                                                                                  \
    "the lock is kept for another caller, which is still waiting or has not been given it yet; "   \
    "try again, or wait longer"

#define OWNER_REVOKED                                                                              \
    "the wait was cancelled, because a lease that its owner holds has been revoked; release "      \
    "that, and begin again"

struct lease *wait_begin(struct core_session *session, const struct core_request *request,
                         const struct text *names, size_t name_count, struct core_call *call,
                         nanos now)
{
    struct wait *wait = must_allocate(malloc(sizeof *wait));
    nanos deadline = clock_min(clock_after(now, request->wait), request->answer_by);
    nanos limit =
        request->resume ? request->held_until : clock_max(deadline, now + ANSWER_TIME_LIMIT);
    *wait = (struct wait){
        .terms = {request->capacity, request->value.size > 0, request->max_hold, request->min_hold,
                  request->crash_delay, request->once},
        .probe_at =
            deadline == NEVER ? NEVER : deadline - clock_min(2 * PROBE_LEAD, (deadline - now) / 2),
        .deadline = deadline,
        .limit = clock_min(limit, request->answer_by),
        .answer_by = request->answer_by,
        .state = request->resume ? WAIT_RESUMING : WAIT_TAKING,
    };
    struct lease *lease = lease_new(session, request, names, name_count, wait, call, now);
    /* The options of a lease on several names begin only when it has them all. */
    waiter_init(&wait->waiter, lease,
                name_count == 1 ? wait->terms : (struct terms){.capacity = request->capacity});
    wait->tries = request->resume ? NULL : tries_begin(session->core, lease, now);
    if (wait->tries) {
        wait->state = WAIT_TRYING;
        queue_stand_by(&wait->waiter);
    }
    task_soon(&session->core->schedule, &lease->task);
    return lease;
}

/* --- Ending --- */

static void count_outcome(struct core *core, const struct lease *lease, enum core_result result,
                          nanos now)
{
    if (lease->wait->state != WAIT_RESUMING) {
        core->stats.acquires[result]++;
        lease_record(core, lease, (struct core_record){CORE_ENDING_WAIT, .result = result}, now);
    } else if (result == CORE_LOST) {
        lease_record(core, lease, (struct core_record){.ending = CORE_ENDING_NOT_RESUMED}, now);
    }
}

static void undo_closing(struct lease *lease)
{
    for (size_t i = 0; i < lease->claim_count; i++) {
        if (lease->wait->fresh >> i & 1 && lease->claims[i].grant) {
            grant_disown(lease->claims[i].grant);
        }
    }
    lease->wait->fresh = 0;
}

static void give_up(struct core *core, struct lease *lease, struct core_answer *answer, nanos now)
{
    struct wait *wait = lease->wait;
    queue_leave(core, &wait->waiter, now);
    if (wait->state == WAIT_TRYING) {
        tries_end(core, wait->tries, now);
    }
    count_outcome(core, lease, answer->result, now);
    undo_closing(lease);
    /* If a lease cannot be resumed, its holder has yet to stop, so its key must stay. */
    lease_discard(core, lease, answer,
                  wait->state == WAIT_RESUMING ? LEAVING_DROPPED : LEAVING_CRASHED, now);
    free(wait);
}

void wait_refuse(struct core *core, struct lease *lease, enum core_result result,
                 const char *message, nanos now)
{
    give_up(core, lease, &(struct core_answer){.result = result, .message = message}, now);
}

void wait_end_done(struct core *core, struct lease *lease, const struct store_holder *runner,
                   nanos now)
{
    struct core_answer answer = {
        .result = CORE_DONE,
        .name = lock_name(lease->claims[0].lock),
        .holder = runner->identity,
        .remaining = runner->remaining,
        .client = runner->client,
        .succeeded_ago = runner->succeeded_ago,
    };
    give_up(core, lease, &answer, now);
}

/* An owner must not wait for itself, so its other waiters leave the queue, and re-enter. */
static void call_owners_waiters(struct core *core, struct queue *queue, const struct lease *granted,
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
        grant_deliver(core, lease->claims[i].grant, lease, now);
        queue_note_given(core, lease->claims[i].grant, now);
        /* A lock that a client has passed on may be lost already. Then there is nothing to
         * re-enter, and the owner's waiters keep their places. */
        if (grant_is_held(lease->claims[i].grant)) {
            call_owners_waiters(core, lease->claims[i].lock->queue, lease, now);
        }
    }
    queue_suspect(core, lease->session, now);
    count_outcome(core, lease, CORE_OK, now);
    lease_grant(core, lease, now);
    free(wait);
}

/* A min_hold or a crash delay must outlive a pod that dies just after answering its client. But it
 * must not take effect for a caller that is never answered. So it is sent to Redis one turn of the
 * event loop before the answer, and the answer does not wait for Redis. Returns whether the answer
 * may go now. */
static bool close_behind(struct core *core, struct lease *lease, nanos now)
{
    struct wait *wait = lease->wait;
    if (wait->state == WAIT_SEALING && (wait->terms.min_hold || wait->terms.crash_delay)) {
        wait->state = WAIT_CLOSING;
        wait->closing_at = now;
        for (size_t i = 0; i < lease->claim_count; i++) {
            wait->fresh |= (uint64_t)(lease->claims[i].grant->custody == CUSTODY_NOBODY) << i;
            grant_deliver(core, lease->claims[i].grant, lease, now);
        }
    }
    return wait->fresh == 0 || now > wait->closing_at;
}

/* --- Taking names --- */

static void attach(struct core *core, struct lease *lease, struct grant *grant, nanos now)
{
    queue_leave(core, &lease->wait->waiter, now);
    grant_attach(core, grant, &lease->claims[lease->wait->taken++], now);
    task_soon(&core->schedule, &lease->task);
}

static void note_taken(struct lease *lease, const struct grant *grant, nanos now)
{
    struct wait *wait = lease->wait;
    lease_take_on(lease, grant->token, NULL);
    /* If a name is won at the last moment, the wait is extended, to leave time to ask for the next
     * name. */
    wait->limit = clock_min(clock_max(wait->limit, now + PROBE_LEAD), wait->answer_by);
}

void wait_take(struct core *core, struct lease *lease, struct grant *grant, nanos now)
{
    attach(core, lease, grant, now);
    note_taken(lease, grant, now);
}

void wait_take_back(struct core *core, struct lease *lease, struct grant *grant, nanos now)
{
    attach(core, lease, grant, now);
    grant_probe(core, grant, now);
}

void wait_note_offer(struct lease *lease, uint64_t token)
{
    lease->wait->offered_token = token;
}

void wait_inherit(struct core *core, struct lease *lease, struct grant *grant, uint64_t token,
                  nanos now)
{
    attach(core, lease, grant, now);
    lease_take_on(lease, token, NULL);
    deliver(core, lease, now);
}

static struct claim *find_outer_in(struct core *core, struct grant *grant,
                                   const struct lease *lease, nanos now)
{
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

/* A claim on the lock by a valid lease with the same session and owner as `lease`, or NULL. */
static struct claim *find_outer(struct core *core, struct lock *lock, const struct lease *lease,
                                nanos now)
{
    struct claim *outer = NULL;
    size_t skip = 0;
    for (struct grant *grant; !outer && (grant = reentry_find(core, lock, lease, skip));) {
        outer = find_outer_in(core, grant, lease, now);
        /* A grant that has just been found lost is no longer listed. */
        skip += grant_is_held(grant);
    }
    return outer;
}

/* If the lease's owner already holds the name that the lease needs next, this lets the lease in or
 * refuses it, and returns true. */
static bool reenter(struct core *core, struct lease *lease, nanos now)
{
    const struct wait *wait = lease->wait;
    struct claim *outer = find_outer(core, lease->claims[wait->taken].lock, lease, now);
    if (!outer) {
        return false;
    }
    bool is_in_job = outer->lease->limits && outer->lease->limits->once;
    if (wait->terms.once || (is_in_job && wait->terms.capacity != CAPACITY_EXCLUSIVE)) {
        wait_refuse(core, lease, CORE_INVALID,
                    "this owner holds the lock; a job with once cannot re-enter one, and its own "
                    "is re-entered only exclusively",
                    now);
        return true;
    }
    uint32_t held = outer->grant->writers > 0 ? outer->grant->capacity : CAPACITY_SHARED;
    if (!capacity_covers(held, wait->terms.capacity)) {
        wait_refuse(core, lease, CORE_INVALID, request_explain_reentry(held, wait->terms.capacity),
                    now);
        return true;
    }
    /* The lease's other names may raise the token above the token that was offered to the next
     * holder. So the offers are withdrawn. */
    if (lease->claim_count > 1 && lease->session->takes_successors) {
        core->events->offered(lease->session->owner,
                              &(struct core_offer){.after_lease_id = outer->lease->id});
    }
    lease_take_on(lease, outer->lease->token, outer->lease->limits);
    attach(core, lease, outer->grant, now);
    return true;
}

/* Once a lease has all its names, it gets its options, and one token for all of them. Each name's
 * counter must reach that token before the client learns it. Returns whether the lease must wait
 * for Redis to confirm this. */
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
    undo_closing(lease);
    lease_start_over(core, lease, now);
    wait->taken = 0;
    wait->state = WAIT_TAKING;
}

/* --- Reviews --- */

/* Whether a client had the lock near the end of the wait, in a way that kept this lease out. */
static bool has_sighting(const struct wait *wait)
{
    const struct sighting *seen = &wait->waiter.queue->sighting;
    uint32_t wanted = wait->terms.capacity;
    /* If the permits in use kept out a request with some limit, they keep out any request with a
     * smaller limit. They keep out every request if the holders' own limit is no larger. */
    bool is_full = capacities_overlap(seen->refused, wanted) &&
                   (wanted <= seen->refused || seen->held_as <= seen->refused);
    return seen->at > wait->probe_at && (!capacities_overlap(seen->held_as, wanted) || is_full);
}

static void end_busy(struct core *core, struct lease *lease, nanos now)
{
    const struct queue *queue = lease->wait->waiter.queue;
    bool seen = has_sighting(lease->wait);
    struct core_answer answer = {
        .result = CORE_BUSY,
        .name = lock_name(queue->lock),
        .holder = seen ? text_of(queue->holder) : core->config.identity,
        .remaining = seen ? clock_max(queue->sighting.until - now, 0) : core->config.ttl,
    };
    give_up(core, lease, &answer, now);
}

/* As has_sighting, or else a client in this pod holds the lock in a mode that conflicts. */
static bool has_seen_holder(const struct wait *wait, nanos now)
{
    const struct queue *queue = wait->waiter.queue;
    const struct grant *own = lock_holder(queue->lock);
    return has_sighting(wait) || (now >= wait->limit && own && own->custody != CUSTODY_NOBODY &&
                                  !lock_admits(queue->lock, wait->terms.capacity));
}

/* A name that was re-entered is given back at its max_hold, as nobody else could take it. */
static void review_at(struct core *core, struct lease *lease, nanos at)
{
    task_at(&core->schedule, &lease->task, clock_min(at, limits_notice_at(lease->limits)));
}

static void review_deadline(struct core *core, struct lease *lease, nanos now)
{
    struct wait *wait = lease->wait;
    struct queue *queue = wait->waiter.queue;
    bool is_answered = queue->answered_at > wait->probe_at;
    bool is_known = is_answered && !queue->failure && has_seen_holder(wait, now);
    if (now >= wait->deadline && is_known) {
        end_busy(core, lease, now);
        return;
    }
    if (now >= wait->limit || (now >= wait->deadline && is_answered && queue->failure)) {
        const char *why = is_answered ? NOT_GIVEN : CORE_NO_ANSWER;
        wait_refuse(core, lease, CORE_UNAVAILABLE, queue->failure ? queue->failure : why, now);
        return;
    }
    nanos ask_at = wait->probe_at + clock_max(wait->deadline - wait->probe_at, 0) / 2;
    queue_set_overdue(&wait->waiter, now >= ask_at && !is_known);
    if (is_answered) {
        ask_at =
            is_known || queue->failure ? NEVER : clock_max(ask_at, queue->answered_at + PROBE_GAP);
    }
    if (now >= ask_at) {
        queue_probe(core, queue);
    }
    nanos ends_at = now < wait->deadline ? wait->deadline : wait->limit;
    review_at(core, lease, clock_min(ask_at > now ? ask_at : NEVER, ends_at));
}

static void review_complete(struct core *core, struct lease *lease, nanos now)
{
    struct wait *wait = lease->wait;
    bool ready = wait->state == WAIT_TAKING
                     ? !seal(core, lease, now)
                     : wait->state == WAIT_CLOSING || lease_is_written(lease);
    if (ready && close_behind(core, lease, now)) {
        deliver(core, lease, now);
    } else if (ready) {
        task_at(&core->schedule, &lease->task, now + 1);
    } else if (now >= wait->limit) {
        wait_refuse(core, lease, CORE_UNAVAILABLE, CORE_NO_ANSWER, now);
    } else {
        review_at(core, lease, wait->limit);
    }
}

/* `failure` is why Redis gave no answer when the next name was tried, or NULL. */
static void review_names(struct core *core, struct lease *lease, const char *failure, nanos now)
{
    struct wait *wait = lease->wait;
    if (lost_a_name(core, lease, now)) {
        if (wait->state == WAIT_RESUMING) {
            for (size_t i = 0; i < wait->taken; i++) {
                refusal_add_grant(lease, lease->claims[i].grant->id, now);
            }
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
        /* What Redis said before this lease joined the queue cannot justify telling it BUSY. */
        wait->probe_at = clock_max(wait->probe_at, now);
        queue_join(core, lease->claims[wait->taken].lock, &wait->waiter, now);
        if (failure) {
            queue_note_answer(core, lease->claims[wait->taken].lock, failure, now);
        }
    }
    review_deadline(core, lease, now);
}

static void review_tries(struct core *core, struct lease *lease, nanos now)
{
    struct wait *wait = lease->wait;
    /* A server that does not answer must not keep the later names from everybody else for long. */
    nanos until = clock_min(wait->limit, lease->since + ANSWER_TIME_LIMIT);
    if (tries_are_open(wait->tries) && now < until) {
        task_at(&core->schedule, &lease->task, until);
        return;
    }
    char *failure = tries_take_failure(wait->tries);
    queue_leave(core, &wait->waiter, now);
    for (size_t kept = tries_end(core, wait->tries, now); wait->taken < kept;) {
        note_taken(lease, lease->claims[wait->taken++].grant, now);
    }
    wait->state = WAIT_TAKING;
    review_names(core, lease, failure, now);
    free(failure);
}

void wait_review(struct core *core, struct lease *lease, nanos now)
{
    if (lease->wait->waiter.is_dismissed) {
        wait_refuse(core, lease, CORE_CANCELLED, OWNER_REVOKED, now);
    } else if (lease->wait->state == WAIT_TRYING) {
        review_tries(core, lease, now);
    } else {
        review_names(core, lease, NULL, now);
    }
}
