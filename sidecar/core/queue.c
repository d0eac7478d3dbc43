#include "sidecar/core/queue.h"

#include "sidecar/core/lock.h"
#include "sidecar/core/terms.h"
#include "sidecar/deadlock/blockage.h"
#include "sidecar/process/must.h"

/* Redis answers once for each of a crowd of callers that do not wait. Reviewing all of them after
 * every answer would take quadratic time. So each round of reviews is followed by a rest that is
 * about ten times as long. */
#define REST_PER_OVERDUE MICROSECOND

enum {
    OVERDUE_FEW = 16,
};

/* By owner, and then by queue. */
static int compare_places(const struct lease *lease, const struct queue *queue,
                          const struct waiter *waiter)
{
    int order = text_compare(lease_owner(lease), lease_owner(waiter->lease));
    uintptr_t own = (uintptr_t)queue;
    uintptr_t other = (uintptr_t)waiter->queue;
    return order != 0 ? order : (own > other) - (own < other);
}

static int compare_waiters(const struct waiter *a, const struct waiter *b)
{
    int order = compare_places(a->lease, a->queue, b);
    return order != 0 ? order : a->lease->id < b->lease->id ? -1 : 1;
}

RB_GENERATE_INTERNAL(waiter_tree, waiter, by_owner, compare_waiters, static inline)

struct waiter *queue_find_owner(const struct queue *queue, const struct lease *lease)
{
    struct waiter *found = NULL;
    struct waiter *waiter = lease->owner_size > 0 ? RB_ROOT(&lease->session->waiters) : NULL;
    while (waiter) {
        bool may_be_it = compare_places(lease, queue, waiter) <= 0;
        found = may_be_it ? waiter : found;
        waiter = may_be_it ? RB_LEFT(waiter, by_owner) : RB_RIGHT(waiter, by_owner);
    }
    return found && compare_places(lease, queue ? queue : found->queue, found) == 0 ? found : NULL;
}

static bool may_hold(const struct waiter *waiter)
{
    return waiter->lease->owner_size > 0 || waiter->lease->claim_count > 1;
}

struct waiter *queue_next_in_session(struct core_session *session, struct waiter *waiter)
{
    return waiter ? RB_NEXT(waiter_tree, &session->waiters, waiter)
                  : RB_MIN(waiter_tree, &session->waiters);
}

void queue_suspect(struct core *core, struct core_session *session, nanos now)
{
    if (!RB_EMPTY(&session->waiters) && list_empty(&session->suspect_link)) {
        list_append(&core->blocked.suspects, &session->suspect_link);
        task_by(&core->schedule, &core->blocked.task, now + BLOCKAGE_AGE);
    }
}

/* When a long wait ends, blocked.c must take back what it told Redis about that wait. */
static void review_blocked(struct core *core, nanos now)
{
    if (now >= core->blocked.rest_ends) {
        task_soon(&core->schedule, &core->blocked.task);
    } else {
        task_by(&core->schedule, &core->blocked.task, core->blocked.rest_ends);
    }
}

static struct queue *queue_of(struct core *core, struct lock *lock)
{
    if (!lock->queue) {
        struct queue *queue = must_allocate(malloc(sizeof *queue));
        *queue = (struct queue){.lock = lock};
        task_init(&queue->task, TASK_QUEUE);
        list_init(&queue->leading);
        list_init(&queue->rest);
        list_init(&queue->overdue);
        lock->queue = queue;
        tally_name(&core->load.listeners, lock->name_size, 1);
        lock_retain(lock);
    }
    return lock->queue;
}

void queue_free(struct core *core, struct queue *queue)
{
    task_cancel(&core->schedule, &queue->task);
    queue->lock->queue = NULL;
    tally_name(&core->load.listeners, queue->lock->name_size, -1);
    lock_put(core, queue->lock);
    free(queue->holder);
    free(queue->failure);
    free(queue);
}

struct waiter *queue_first(const struct queue *queue)
{
    return list_empty(&queue->leading) ? NULL
                                       : CONTAINER_OF(queue->leading.next, struct waiter, link);
}

static void fill_leading(struct queue *queue)
{
    LIST_EACH (link, &queue->rest) {
        struct waiter *waiter = CONTAINER_OF(link, struct waiter, link);
        if (queue->leading_count > 0 && !terms_equal(&waiter->terms, &queue->terms)) {
            return;
        }
        queue->terms = waiter->terms;
        list_remove(link);
        list_append(&queue->leading, link);
        waiter->is_leading = true;
        queue->leading_count++;
    }
}

void waiter_init(struct waiter *waiter, struct lease *lease, struct terms terms)
{
    *waiter = (struct waiter){.lease = lease, .terms = terms};
    list_init(&waiter->link);
    list_init(&waiter->overdue_link);
}

void queue_join(struct core *core, struct lock *lock, struct waiter *waiter, nanos now)
{
    struct queue *queue = queue_of(core, lock);
    waiter->queue = queue;
    waiter->is_leading = false;
    list_append(&queue->rest, &waiter->link);
    waiter->joined_at = now;
    if (may_hold(waiter)) {
        RB_INSERT(waiter_tree, &waiter->lease->session->waiters, waiter);
        queue_suspect(core, waiter->lease->session, now);
    }
    queue->waiter_count++;
    queue->job_count += waiter->terms.once > 0;
    /* The waiter's job may be done already, so Redis is asked even if other waiters are ahead. */
    queue->events.is_stirred |= waiter->terms.once > 0;
    fill_leading(queue);
    task_soon(&core->schedule, &queue->task);
}

void queue_stand_by(struct waiter *waiter)
{
    if (waiter->lease->owner_size > 0) {
        list_append(&waiter->lease->session->standing_by, &waiter->link);
    }
}

void queue_leave(struct core *core, struct waiter *waiter, nanos now)
{
    struct queue *queue = waiter->queue;
    list_remove(&waiter->link);
    if (!queue) {
        return;
    }
    waiter->queue = NULL;
    if (may_hold(waiter)) {
        RB_REMOVE(waiter_tree, &waiter->lease->session->waiters, waiter);
    }
    if (core->blocked.notices && now >= waiter->joined_at + BLOCKAGE_AGE) {
        review_blocked(core, now);
    }
    list_remove(&waiter->overdue_link);
    queue->leading_count -= waiter->is_leading;
    queue->job_count -= waiter->terms.once > 0;
    if (--queue->waiter_count == 0) {
        queue->empty_since = now;
        queue->needs_probe = false;
    }
    fill_leading(queue);
    task_soon(&core->schedule, &queue->task);
}

static void dismiss(struct core *core, struct waiter *waiter, nanos now)
{
    queue_leave(core, waiter, now);
    waiter->is_dismissed = true;
    task_soon(&core->schedule, &waiter->lease->task);
}

void queue_dismiss_owner(struct core *core, const struct lease *lease, nanos now)
{
    for (struct waiter *waiter; (waiter = queue_find_owner(NULL, lease));) {
        dismiss(core, waiter, now);
    }
    LIST_EACH (link, &lease->session->standing_by) {
        struct waiter *waiter = CONTAINER_OF(link, struct waiter, link);
        if (text_equal(lease_owner(waiter->lease), lease_owner(lease))) {
            dismiss(core, waiter, now);
        }
    }
}

void queue_set_overdue(struct waiter *waiter, bool is_overdue)
{
    if (!is_overdue) {
        list_remove(&waiter->overdue_link);
    } else if (list_empty(&waiter->overdue_link)) {
        list_append(&waiter->queue->overdue, &waiter->overdue_link);
    }
}

nanos queue_review_overdue(struct core *core, struct queue *queue, nanos now)
{
    if (!queue->has_news || now < queue->overdue_rest_ends) {
        return queue->has_news ? queue->overdue_rest_ends : NEVER;
    }
    nanos count = 0;
    LIST_EACH (link, &queue->overdue) {
        task_soon(&core->schedule, &CONTAINER_OF(link, struct waiter, overdue_link)->lease->task);
        count++;
    }
    queue->has_news = false;
    queue->overdue_rest_ends = count > OVERDUE_FEW ? now + count * REST_PER_OVERDUE : 0;
    return NEVER;
}

static void tell_overdue(struct core *core, struct queue *queue, nanos now)
{
    queue->has_news = true;
    if (queue_review_overdue(core, queue, now) != NEVER) {
        task_soon(&core->schedule, &queue->task);
    }
}

void queue_probe(struct core *core, struct queue *queue)
{
    queue->needs_probe = true;
    task_soon(&core->schedule, &queue->task);
}

struct waiter *queue_successor(const struct lock *lock, uint32_t capacity)
{
    const struct terms plain = {.capacity = capacity};
    struct waiter *first = lock->queue ? queue_first(lock->queue) : NULL;
    return first && first->lease->claim_count == 1 && terms_equal(&first->terms, &plain) ? first
                                                                                         : NULL;
}

struct queue_events queue_take_events(struct queue *queue)
{
    struct queue_events events = queue->events;
    queue->events = (struct queue_events){0};
    return events;
}

void queue_pause(struct core *core, struct queue *queue, nanos until)
{
    queue->paused_until = until;
    task_soon(&core->schedule, &queue->task);
}

void queue_stir(struct core *core, struct lock *lock)
{
    if (lock->queue) {
        lock->queue->events.is_stirred = true;
        task_soon(&core->schedule, &lock->queue->task);
    }
}

void queue_note_answer(struct core *core, struct lock *lock, const char *failure, nanos now)
{
    struct queue *queue = lock->queue;
    if (!queue) {
        return;
    }
    free(queue->failure);
    queue->failure = failure ? must_allocate(strdup(failure)) : NULL;
    queue->answered_at = now;
    queue->needs_probe = false;
    tell_overdue(core, queue, now);
}

void queue_note_holder(struct core *core, struct queue *queue, struct text holder,
                       struct sighting sighting, nanos now)
{
    if (sighting.at < queue->sighting.at) {
        return;
    }
    if (!queue->holder || !text_equal(text_of(queue->holder), holder)) {
        free(queue->holder);
        queue->holder = must_allocate(strndup(holder.data, holder.size));
    }
    queue->sighting = sighting;
    tell_overdue(core, queue, now);
}

void queue_note_given(struct core *core, const struct grant *grant, nanos now)
{
    struct queue *queue = grant->lock->queue;
    if (queue && queue->waiter_count > 0 && grant->capacity == CAPACITY_EXCLUSIVE &&
        grant->custody != CUSTODY_NOBODY) {
        nanos until = clock_min(grant->end, grant->limits ? grant->limits->end : NEVER);
        queue_note_holder(core, queue, core->config.identity,
                          (struct sighting){now, until, CAPACITY_EXCLUSIVE, CAPACITY_EXCLUSIVE},
                          now);
    }
}

void queue_note_hand_over(const struct grant *grant, nanos now)
{
    if (grant->capacity != CAPACITY_EXCLUSIVE) {
        grant->lock->queue->passed_at = now;
    }
}

void queue_note_releasing(struct core *core, const struct grant *grant, nanos now)
{
    /* The next request goes out behind the release, in the same script call. But if Redisson may be
     * waiting, only the answer to the release says whether it is Redisson's turn. */
    if (core->config.foreign_waiters) {
        queue_pause(core, queue_of(core, grant->lock), now + STORE_RESERVATION);
    }
    struct queue *queue = grant->lock->queue;
    if (queue) {
        queue->events.releases++;
        queue->events.hand_overs = grant->hand_overs;
        queue_stir(core, grant->lock);
    }
}

void queue_note_released(struct core *core, struct lock *lock, nanos hold_back, nanos now)
{
    if (core->config.foreign_waiters && (lock->queue || hold_back > 0)) {
        queue_pause(core, queue_of(core, lock), now + hold_back);
    }
}
