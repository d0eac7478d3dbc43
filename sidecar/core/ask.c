#include "sidecar/core/ask.h"

#include "sidecar/core/acquire.h"
#include "sidecar/core/grant.h"
#include "sidecar/core/lock.h"
#include "sidecar/core/timeline.h"

/* When a pod that was not named looks for itself, in case all those that were named are dead. */
#define BYSTANDER_DELAY SECOND

enum {
    ASKING_MAX = 4096, /* for one lock at once */
    RANGE_PER_WAITER = 4,
    RANGE_FIRST_MAX = 1024,
};

static void heard(void *argument, enum store_news news, uint64_t serial, nanos now)
{
    struct queue *queue = argument;
    bool ours = queue->place && queue->place->id.serial == serial;
    nanos delay = BYSTANDER_DELAY;
    if (news == STORE_NEWS_OPEN || (news == STORE_NEWS_CALLED && ours)) {
        delay = 0;
    } else if (news == STORE_NEWS_NEXT && ours) {
        delay = STORE_RESERVATION;
    } else if (news == STORE_NEWS_YIELDED) {
        delay = 0;
        queue->not_before = now + STORE_FOREIGN_TURN;
    }
    /* News only ever brings the next request forward, so wrong or stale news cannot stall a waiter.
     */
    if (now + delay < queue->ask_at) {
        queue->ask_at = now + delay;
        task_soon(&queue->core->schedule, &queue->task);
        core_run(queue->core, now);
    }
}

static void ask_again_in(struct queue *queue, nanos delay, nanos now)
{
    queue->ask_at = clock_min(queue->ask_at, now + delay);
}

static void fail(struct core *core, struct queue *queue, const char *message, nanos retry_after,
                 nanos now)
{
    queue->failures += queue->failures < UINT8_MAX;
    queue->refused = true;
    /* News may be pending, but a failing Redis must not be asked without pause. */
    queue->ask_at = now + (retry_after > 0 ? clock_min(retry_after, SECOND)
                                           : core_back_off(core, queue->failures));
    queue_note_failure(core, queue->lock, message, now);
}

static void won(struct core *core, struct grant *grant, const struct operation *asked,
                const struct store_result *result, nanos now)
{
    struct queue *queue = grant->lock->queue;
    nanos end = timeline_end(result->valid_from, core->config.ttl);
    grant->end = end;
    grant->token = result->token;
    grant->range = result->range < UINT16_MAX ? (uint16_t)result->range : UINT16_MAX;
    grant->granted_at = now;
    grant->limits = limits_new(core, &asked->terms, asked->op.submitted_at, now);
    queue->failures = 0;
    queue->refused = false;
    queue->room = result->count;
    queue->ask_at = 0;

    if (!queue_first(queue) || !terms_equal(&queue->terms, &asked->terms)) {
        grant_release(core, grant, now);
    } else if (now >= end - timeline_notice(core->config.ttl) ||
               limits_are_over(grant->limits, now)) {
        grant_release(core, grant, now);
        fail(core, queue, "Redis answered too late for the lease to be of use", 0, now);
    } else if (!lock_admits(grant->lock, grant->capacity)) {
        /* Redis has lost a grant of ours, whose holder must hear of that first. */
        grant_write_by(core, lock_holder(grant->lock), now);
        grant_release(core, grant, now);
        fail(core, queue, "Redis has lost a lease that is still held in this pod", 0, now);
    } else {
        grant_hold(core, grant, asked->op.submitted_at, end);
        queue_give(core, grant, now);
        queue_note_own_holder(core, grant, now);
    }
}

/* A lone try would only have to leave Redis's queue again. */
static bool wants_place(const struct queue *queue, nanos now)
{
    return queue->waiter_count > 1 || (queue_first(queue) && queue_first(queue)->deadline > now);
}

static void refused(struct core *core, struct grant *grant, const struct operation *asked,
                    const struct store_result *result, nanos now)
{
    struct queue *queue = grant->lock->queue;
    bool is_place = queue->place == grant;
    bool left_something = result->outcome == STORE_FAILED ? !result->unsent : asked->op.enqueue;
    if (result->spent) {
        grant->end = 0;
    } else if (left_something) {
        grant->end = now + clock_max(core->config.ttl, asked->op.keep);
    }
    queue->refused = true;
    queue->room = 0;

    if (result->outcome == STORE_BUSY && result->split && !asked->op.enqueue) {
        /* If every try took this for an answer, nobody would do the work. */
        queue->ask_at = 0;
        queue->not_before = now + result->retry_after;
    } else if (result->outcome == STORE_BUSY) {
        queue->failures = 0;
        queue_note_holder(core, queue, result->holder, clock_after(now, result->remaining), now);
        if (is_place) {
            /* A waiter that came during a try has no place, so no message would wake it. */
            bool unqueued = !asked->op.enqueue && wants_place(queue, now);
            ask_again_in(queue, unqueued ? 0 : clock_min(result->retry_after, core->config.ttl),
                         now);
        }
    } else if (result->outcome == STORE_INVALID) {
        queue->ask_at = 0;
        if (queue_first(queue) && queue->terms.capacity == grant->capacity) {
            acquire_refuse(core, queue_first(queue)->lease, CORE_INVALID, result->message, now);
        }
    } else {
        fail(core, queue, result->message, result->retry_after, now);
    }

    if (!is_place || result->spent) {
        queue->place = is_place ? NULL : queue->place;
        grant_release(core, grant, now);
    }
}

static void answered(struct store_op *op, const struct store_result *result, nanos now)
{
    const struct operation asked = *CONTAINER_OF(op, struct operation, op);
    struct core *core = asked.core;
    struct grant *grant = grant_answered(CONTAINER_OF(op, struct operation, op));
    if (!grant) {
        return;
    }
    struct queue *queue = grant->lock->queue;
    queue->asking--;
    if (result->outcome == STORE_GRANTED) {
        queue->place = queue->place == grant ? NULL : queue->place;
        won(core, grant, &asked, result, now);
    } else {
        refused(core, grant, &asked, result, now);
    }
    task_soon(&core->schedule, &queue->task);
    core_run(core, now);
}

static uint32_t range_wanted(const struct queue *queue)
{
    if (!queue_wants_hand_over(queue->lock)) {
        return 0;
    }
    uint32_t for_waiters = (queue->waiter_count - 1) * RANGE_PER_WAITER;
    return queue->range + (for_waiters < RANGE_FIRST_MAX ? for_waiters : RANGE_FIRST_MAX);
}

static void ask(struct core *core, struct queue *queue, struct grant *grant, uint64_t leader,
                nanos now)
{
    const struct terms *terms = &queue->terms;
    struct operation *operation = grant_operation(core, grant, STORE_ACQUIRE, answered, now);
    operation->terms = *terms;
    struct store_op *op = &operation->op;
    op->ttl = clock_min(core->config.ttl, terms->max_hold ? terms->max_hold : NEVER);
    op->keep = clock_max(terms->min_hold, terms->crash_delay ? op->ttl + terms->crash_delay : 0);
    op->count = range_wanted(queue);
    op->leader = leader;
    op->enqueue = grant == queue->place && wants_place(queue, now);
    queue->asking++;
    grant_submit(operation);
}

void ask_leave(struct core *core, struct queue *queue, nanos now)
{
    if (queue->place && queue->place->operation) {
        return;
    }
    if (queue->place) {
        grant_release(core, queue->place, now);
        queue->place = NULL;
    }
    queue->ask_at = 0;
    queue->refused = false;
}

/* How many requests could succeed together. */
static uint32_t asks_wanted(const struct queue *queue)
{
    uint32_t most = queue->terms.capacity;
    if (most != CAPACITY_SHARED && queue->room < most) {
        most = queue->room;
    }
    most = most < 1 ? 1 : most < ASKING_MAX ? most : ASKING_MAX;
    return queue->front_count < most ? queue->front_count : most;
}

nanos ask_for_waiters(struct core *core, struct queue *queue, nanos now)
{
    struct grant *holder = lock_holder(queue->lock);
    if (holder && holder->capacity == CAPACITY_EXCLUSIVE) {
        ask_leave(core, queue, now);
        if (queue->probe && !holder->operation) {
            grant_write_by(core, holder, now);
        }
        return NEVER;
    }
    if (!terms_equal(&queue->place_terms, &queue->terms)) {
        ask_leave(core, queue, now);
    }
    if (queue->refused && !queue->failure && !queue->listener &&
        queue_first(queue)->deadline > now) {
        queue->listener = core->store->listen(core->store, lock_name(queue->lock), heard, queue);
    }

    uint32_t wanted = asks_wanted(queue);
    bool place_asking = queue->place && queue->place->operation;
    if (queue->asking >= wanted || (place_asking && queue->refused)) {
        return NEVER;
    }
    uint64_t leader = 0;
    if (!place_asking) {
        nanos at = clock_max(queue->probe ? 0 : queue->ask_at, queue->not_before);
        if (now < at) {
            return at;
        }
        if (!queue->place) {
            queue->place = grant_new(core, queue->lock, queue->terms.capacity);
            queue->place_terms = queue->terms;
        }
        queue->ask_at = NEVER;
        ask(core, queue, queue->place, 0, now);
        leader = queue->terms.capacity == CAPACITY_SHARED ? queue->place->id.serial : 0;
    }
    while (queue->asking < wanted && !queue->failure) {
        ask(core, queue, grant_new(core, queue->lock, queue->terms.capacity), leader, now);
    }
    return NEVER;
}
