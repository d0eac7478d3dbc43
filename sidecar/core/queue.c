#include "sidecar/core/queue.h"

#include "sidecar/core/acquire.h"
#include "sidecar/core/ask.h"
#include "sidecar/core/lease.h"
#include "sidecar/core/lock.h"
#include "sidecar/process/must.h"

/* A contended lock is soon wanted again, and subscribing anew would cost two round trips. */
#define LISTENER_LINGER SECOND

enum {
    RANGE_MAX = 8192
};

static int compare_owners(const struct lease *a, const struct lease *b)
{
    if (a->session != b->session) {
        return (uintptr_t)a->session < (uintptr_t)b->session ? -1 : 1;
    }
    return text_compare(lease_owner(a), lease_owner(b));
}

/* One that is in no queue comes before all of its owner's that are. */
static int compare_waits(const struct wait *a, const struct wait *b)
{
    int order = compare_owners(a->lease, b->lease);
    return order != 0 ? order : !a->queue || a->lease->id < b->lease->id ? -1 : 1;
}

RB_GENERATE_INTERNAL(wait_tree, wait, by_owner, compare_waits, static inline)

struct wait *queue_find_owner(struct queue *queue, struct wait *wait)
{
    struct wait *found = RB_NFIND(wait_tree, &queue->owners, wait);
    return found && compare_owners(found->lease, wait->lease) == 0 ? found : NULL;
}

static struct queue *queue_of(struct core *core, struct lock *lock)
{
    if (!lock->queue) {
        struct queue *queue = must_allocate(malloc(sizeof *queue));
        *queue = (struct queue){.core = core, .lock = lock, .room = PERMITS_MAX};
        task_init(&queue->task, TASK_QUEUE);
        list_init(&queue->front);
        list_init(&queue->rest);
        list_init(&queue->overdue);
        lock->queue = queue;
        lock->references++;
    }
    return lock->queue;
}

void queue_free(struct core *core, struct queue *queue)
{
    if (queue->listener) {
        core->store->unlisten(core->store, queue->listener);
    }
    task_cancel(&core->schedule, &queue->task);
    queue->lock->queue = NULL;
    lock_put(core, queue->lock);
    free(queue->holder);
    free(queue->failure);
    free(queue);
}

struct wait *queue_first(const struct queue *queue)
{
    return list_empty(&queue->front) ? NULL : CONTAINER_OF(queue->front.next, struct wait, link);
}

static void fill_front(struct queue *queue)
{
    LIST_EACH (link, &queue->rest) {
        struct wait *wait = CONTAINER_OF(link, struct wait, link);
        struct terms terms = acquire_terms_for_redis(wait);
        if (queue->front_count > 0 && !terms_equal(&terms, &queue->terms)) {
            return;
        }
        queue->terms = terms;
        list_remove(link);
        list_append(&queue->front, link);
        wait->in_front = true;
        queue->front_count++;
    }
}

void queue_join(struct core *core, struct lock *lock, struct wait *wait)
{
    struct queue *queue = queue_of(core, lock);
    wait->queue = queue;
    wait->in_front = false;
    list_append(&queue->rest, &wait->link);
    if (wait->lease->owner_size > 0) {
        RB_INSERT(wait_tree, &queue->owners, wait);
    }
    queue->waiter_count++;
    queue->idle_since = 0;
    fill_front(queue);
    task_soon(&core->schedule, &queue->task);
}

void queue_leave(struct core *core, struct wait *wait)
{
    struct queue *queue = wait->queue;
    wait->queue = NULL;
    if (wait->lease->owner_size > 0) {
        RB_REMOVE(wait_tree, &queue->owners, wait);
    }
    list_remove(&wait->link);
    list_remove(&wait->overdue_link);
    queue->front_count -= wait->in_front;
    queue->waiter_count--;
    fill_front(queue);
    task_soon(&core->schedule, &queue->task);
}

void queue_mark_overdue(struct wait *wait)
{
    if (list_empty(&wait->overdue_link)) {
        list_append(&wait->queue->overdue, &wait->overdue_link);
    }
}

void queue_probe(struct core *core, struct queue *queue)
{
    queue->probe = true;
    task_soon(&core->schedule, &queue->task);
}

bool queue_wants_hand_over(const struct lock *lock)
{
    const struct terms plain = {CAPACITY_EXCLUSIVE, 0, 0, 0};
    const struct wait *first = lock->queue ? queue_first(lock->queue) : NULL;
    return first && first->lease->claim_count == 1 && terms_equal(&first->terms, &plain);
}

void queue_give(struct core *core, struct grant *grant, nanos now)
{
    acquire_take(core, queue_first(grant->lock->queue), grant, now);
}

void queue_wake(struct core *core, struct lock *lock)
{
    if (lock->queue) {
        lock->queue->ask_at = 0;
        task_soon(&core->schedule, &lock->queue->task);
    }
}

static void note_answer(struct core *core, struct queue *queue, const char *failure, nanos now)
{
    free(queue->failure);
    queue->failure = failure ? must_allocate(strdup(failure)) : NULL;
    queue->answered_at = now;
    queue->probe = false;
    LIST_EACH (link, &queue->overdue) {
        task_soon(&core->schedule, &CONTAINER_OF(link, struct wait, overdue_link)->lease->task);
    }
}

void queue_note_holder(struct core *core, struct queue *queue, struct text holder, nanos until,
                       nanos now)
{
    if (!queue->holder || !text_equal(text_of(queue->holder), holder)) {
        free(queue->holder);
        queue->holder = must_allocate(strndup(holder.data, holder.size));
    }
    queue->holder_until = until;
    queue->busy_at = now;
    note_answer(core, queue, NULL, now);
}

void queue_note_own_holder(struct core *core, const struct grant *grant, nanos now)
{
    struct queue *queue = grant->lock->queue;
    if (!queue || queue->waiter_count == 0) {
        return;
    }
    if (grant->capacity == CAPACITY_EXCLUSIVE) {
        nanos until = clock_min(grant->end, grant->limits ? grant->limits->end : NEVER);
        queue_note_holder(core, queue, core->config.identity, until, now);
    } else if (grant->renewals == 0) {
        /* There may be room for more, so this shows only that Redis answers. */
        note_answer(core, queue, NULL, now);
    }
}

void queue_note_failure(struct core *core, struct lock *lock, const char *message, nanos now)
{
    if (lock->queue) {
        note_answer(core, lock->queue, message, now);
    }
}

void queue_note_releasing(struct core *core, const struct grant *grant, nanos now)
{
    /* The next request goes out behind the release, in the same script call. But if Redisson may be
     * waiting, only the answer to the release says whether it is Redisson's turn. */
    if (core->config.foreign_waiters) {
        queue_of(core, grant->lock)->not_before = now + STORE_RESERVATION;
    }
    struct queue *queue = grant->lock->queue;
    if (!queue) {
        return;
    }
    /* Tokens come from one counter for the server, so ask for little more than the last turn used.
     */
    uint32_t range = queue->waiter_count > 0 ? 2 * grant->hand_overs + 8 : 0;
    queue->range = range < RANGE_MAX ? range : RANGE_MAX;
    queue->room += queue->room < PERMITS_MAX;
    queue->refused = false;
    queue_wake(core, grant->lock);
}

void queue_note_released(struct core *core, struct lock *lock, nanos hold_back, nanos now)
{
    if (core->config.foreign_waiters && (lock->queue || hold_back > 0)) {
        struct queue *queue = queue_of(core, lock);
        queue->not_before = now + hold_back;
        task_soon(&core->schedule, &queue->task);
    }
}

static void review_idle(struct core *core, struct queue *queue, nanos now)
{
    ask_leave(core, queue, now);
    queue->probe = false;
    if (queue->idle_since == 0) {
        queue->idle_since = now;
    }
    nanos keep_until = queue->listener ? queue->idle_since + LISTENER_LINGER : 0;
    keep_until = clock_max(keep_until, queue->not_before);
    if (queue->asking > 0) {
        task_at(&core->schedule, &queue->task, NEVER);
    } else if (now < keep_until) {
        task_at(&core->schedule, &queue->task, keep_until);
    } else {
        queue_free(core, queue);
    }
}

void queue_review(struct core *core, struct queue *queue, nanos now)
{
    if (queue_first(queue)) {
        task_at(&core->schedule, &queue->task, ask_for_waiters(core, queue, now));
    } else {
        review_idle(core, queue, now);
    }
}
