#include "sidecar/core/success.h"

#include "sidecar/core/lease.h"
#include "sidecar/core/lock.h"
#include "sidecar/core/note.h"
#include "sidecar/core/queue.h"
#include "sidecar/core/wait.h"
#include "sidecar/process/must.h"

/* A job that outlasts its `once` stays done for this long, so that its waiters hear of it. */
#define TIME_TO_HEAR SECOND

enum {
    /* In flight at once, as each new inquiry is compared with all the others. */
    INQUIRIES_MAX = 256,
};

struct inquiry {
    struct store_op op;
    struct list link;
    struct core *core;
    bool is_stale; /* there has been more news of the name since it was submitted */
    char name[];
};

/* --- The runner --- */

/* A client may repeat its release after a restart of the sidecar. The success then counts even if
 * Redis has not confirmed the resumed lease yet. */
static bool may_succeed(struct core *core, struct lease *lease, nanos now)
{
    bool is_resuming = lease->state == LEASE_WAITING && lease->wait->state == WAIT_RESUMING;
    return is_resuming ? grant_is_valid(core, lease->claims[0].grant, now)
                       : lease_is_valid(core, lease, now);
}

void core_note_success(struct core_session *session, uint64_t lease_id, nanos now)
{
    struct core *core = session->core;
    struct lease *lease = lease_find(session, lease_id);
    nanos once = lease && lease->limits ? lease->limits->once : 0;
    if (once > 0 && lease->claim_count == 1 && may_succeed(core, lease, now)) {
        struct text client = {session->client, session->client_size};
        grant_note_success(core, lease->claims[0].grant,
                           note_success(core->config.identity, client, now),
                           clock_max(lease->since + once, now + clock_min(once, TIME_TO_HEAR)));
    }
}

/* --- The other sidecars --- */

/* The success's remaining time counts from when Redis was asked, so that a slow answer cannot make
 * it last longer. */
static void remember(struct core *core, struct lock *lock, const struct store_holder *runner,
                     nanos asked_at)
{
    if (!lock_find_grant(lock, runner->id) && grant_can_remember_closed(core)) {
        struct success *success =
            note_success(runner->identity, runner->client, asked_at - runner->succeeded_ago);
        success->is_confirmed = true;
        grant_adopt_success(core, lock, runner, success, clock_after(asked_at, runner->remaining));
    }
}

/* Walks the queue from its back, where the jobs are that have come since the last answer. The walk
 * survives the end of a wait, as that only moves waiters from the head of `rest` to the end of
 * `leading`, in the same order. */
static struct waiter *waiter_before(struct queue *queue, const struct waiter *waiter)
{
    struct list *link = waiter ? waiter->link.prev : queue->rest.prev;
    link = link == &queue->rest ? queue->leading.prev : link;
    return link == &queue->leading ? NULL : CONTAINER_OF(link, struct waiter, link);
}

void success_heard(struct core *core, struct queue *queue, const struct store_view *view,
                   nanos asked_at, nanos now)
{
    const struct store_holder *runner = store_success_in(view);
    if (!runner) {
        return;
    }
    remember(core, queue->lock, runner, asked_at);
    for (struct waiter *waiter = waiter_before(queue, NULL), *next; waiter && queue->job_count > 0;
         waiter = next) {
        next = waiter_before(queue, waiter);
        /* A waiter that came after this success ran out is not ended. Its arrival has caused
         * another request to Redis. */
        if (waiter->terms.once > 0 && waiter->lease->since - asked_at <= runner->remaining) {
            wait_end_done(core, waiter->lease, runner, now);
        }
    }
}

static void submit(struct inquiry *inquiry, nanos now)
{
    struct store *store = inquiry->core->store;
    inquiry->is_stale = false;
    inquiry->op.submitted_at = now;
    store->submit(store, &inquiry->op);
}

static void inspected(struct store_op *op, const struct store_result *result, nanos now)
{
    struct inquiry *inquiry = CONTAINER_OF(op, struct inquiry, op);
    struct core *core = inquiry->core;
    bool is_stopped = !core->schedule.review;
    if (inquiry->is_stale && !is_stopped) {
        submit(inquiry, now);
        return;
    }
    const struct store_holder *runner = store_success_in(result->view);
    if (runner && !is_stopped) {
        struct lock *lock = lock_get(core, op->name);
        remember(core, lock, runner, op->submitted_at);
        lock_put(core, lock);
    }
    list_remove(&inquiry->link);
    core->inquiry_count--;
    free(inquiry);
    core_run(core, now);
}

void success_inquire(struct core *core, struct text name, nanos now)
{
    LIST_EACH (link, &core->inquiries) {
        struct inquiry *inquiry = CONTAINER_OF(link, struct inquiry, link);
        if (text_equal(inquiry->op.name, name)) {
            inquiry->is_stale = true;
            return;
        }
    }
    if (name_fault(name) || !core->schedule.review || core->inquiry_count >= INQUIRIES_MAX ||
        core->successes + core->inquiry_count >= CORE_HEARSAY_MAX) {
        return;
    }
    struct inquiry *inquiry = must_allocate(malloc(sizeof *inquiry + name.size));
    *inquiry = (struct inquiry){
        .op = {STORE_INSPECT, {inquiry->name, name.size}, .count = 1, .done = inspected},
        .core = core,
    };
    memcpy(inquiry->name, name.data, name.size);
    list_append(&core->inquiries, &inquiry->link);
    core->inquiry_count++;
    submit(inquiry, now);
}

void success_forget_inquiries(struct core *core)
{
    LIST_EACH (link, &core->inquiries) {
        free(CONTAINER_OF(link, struct inquiry, link));
    }
}
