#include "sidecar/core/release.h"

#include "sidecar/core/acquire.h"
#include "sidecar/core/lease.h"
#include "sidecar/core/queue.h"
#include "sidecar/core/reentry.h"

/* How long an id is refused after a release that came before its acquire. */
#define REFUSAL_TIME (300 * SECOND)

#define WAS_LOST "the lease had been lost before its release"

static void refuse_id(struct core_session *session, uint64_t lease_id, nanos now)
{
    struct core *core = session->core;
    if (core->refusal_count >= CORE_REFUSALS_MAX) {
        struct claim *oldest = CONTAINER_OF(core->refusals.next, struct claim, link);
        lease_free(core, CONTAINER_OF(oldest, struct lease, claims));
    }
    struct lease *lease = lease_new(session, lease_id, NULL, 0, text_of(""), now);
    task_at(&core->schedule, &lease->task, now + REFUSAL_TIME);
}

static bool has_grants(const struct lease *lease)
{
    for (size_t i = 0; i < lease->claim_count; i++) {
        if (lease->claims[i].grant) {
            return true;
        }
    }
    return false;
}

void release_review(struct core *core, struct lease *lease, nanos now)
{
    struct core_answer answer = {CORE_OK, .hold_count = lease->remaining_count};
    if (lease->gone) {
        answer.result = CORE_LOST;
        answer.message = WAS_LOST;
    }
    if (has_grants(lease) && now < lease->due) {
        task_at(&core->schedule, &lease->task, lease->due);
        return;
    }
    if (has_grants(lease) && !lease->gone) {
        answer.result = CORE_UNAVAILABLE;
        answer.message =
            "the lease is over, but Redis has not confirmed its release; the lock is free "
            "once Redis answers, or within a TTL";
    }
    lease_answer(lease, &answer);
    lease_detach(core, lease, LEAVING_RELEASED, false, now);
    lease_free(core, lease);
}

static void release(struct core *core, struct lease *lease, struct core_call *call, nanos now)
{
    bool was_over = lease->state == LEASE_OVER;
    bool valid = lease_is_valid(core, lease, now);
    lease_answer(lease, &(struct core_answer){CORE_CANCELLED, .message = "the lease was released"});
    lease_set_state(core, lease, LEASE_RELEASING, now);
    lease->gone = !valid;
    lease->remaining_count = was_over ? 0 : lease_hold_count(lease) - 1;
    lease->call = call;
    lease->due = now + ANSWER_TIME_LIMIT;
    /* The answer for a lease that lapsed is known, and Redis is probably not answering. */
    lease_detach(core, lease, LEAVING_RELEASED, call && valid, now);
    if (!was_over) {
        core->events->ended(lease->session->owner, lease->id, true);
    }
    release_review(core, lease, now);
}

static void cancel(struct core *core, struct lease *lease, nanos now)
{
    if (lease->wait->resuming) {
        lease_detach(core, lease, LEAVING_RELEASED, false, now);
    }
    struct core_session *session = lease->session;
    uint64_t lease_id = lease->id;
    acquire_refuse(core, lease, CORE_CANCELLED, "the wait was cancelled by a release", now);
    refuse_id(session, lease_id, now);
}

void core_release(struct core_session *session, uint64_t lease_id, struct core_call *call,
                  nanos now)
{
    struct core *core = session->core;
    struct lease *lease = lease_find(session, lease_id);
    struct core_answer answer = {CORE_NOT_HELD, "the session holds no such lease",
                                 .lease_id = lease_id};
    if (!lease) {
        refuse_id(session, lease_id, now);
    } else if (lease->state == LEASE_WAITING) {
        answer.result = CORE_CANCELLED;
        answer.message = "the lease was still waiting";
        cancel(core, lease, now);
    } else if (lease->state != LEASE_RELEASING && lease->state != LEASE_REFUSED) {
        release(core, lease, call, now);
        call = NULL;
    }
    if (call) {
        call->answered(call, &answer);
    }
    core_run(core, now);
}

nanos release_review_downgrade(struct lease *lease, nanos now)
{
    if (lease_is_written(lease)) {
        lease_answer(lease, &(struct core_answer){.result = CORE_OK});
    } else if (now >= lease->due) {
        lease_answer(lease,
                     &(struct core_answer){
                         CORE_UNAVAILABLE,
                         .message = "the lease is shared now, but Redis has not confirmed that; "
                                    "other holders can enter once it answers"});
    }
    return lease->call ? lease->due : NEVER;
}

static struct core_answer check_downgrade(struct core *core, struct lease *lease, nanos now)
{
    if (!lease ||
        (lease->state != LEASE_HELD && lease->state != LEASE_LOST && lease->state != LEASE_OVER)) {
        return (struct core_answer){CORE_NOT_HELD, .message = "the session holds no such lease"};
    }
    if (!lease_is_valid(core, lease, now)) {
        return (struct core_answer){CORE_LOST, .message = "the lease has been lost"};
    }
    uint32_t capacity = lease->claims[0].grant->capacity;
    if (capacity != CAPACITY_EXCLUSIVE && capacity != CAPACITY_SHARED) {
        return (struct core_answer){CORE_INVALID, .message = "a permit cannot be downgraded"};
    }
    if (capacity == CAPACITY_EXCLUSIVE && lease_hold_count(lease) > 1) {
        return (struct core_answer){
            CORE_INVALID,
            .message = "the lock has been re-entered; release the other leases first"};
    }
    return (struct core_answer){.result = CORE_OK};
}

void core_downgrade(struct core_session *session, uint64_t lease_id, struct core_call *call,
                    nanos now)
{
    struct core *core = session->core;
    struct lease *lease = lease_find(session, lease_id);
    struct core_answer answer = check_downgrade(core, lease, now);
    if (answer.result != CORE_OK) {
        answer.lease_id = lease_id;
        call->answered(call, &answer);
        core_run(core, now);
        return;
    }
    lease_answer(lease,
                 &(struct core_answer){CORE_CANCELLED, .message = "the downgrade was repeated"});
    lease->call = call;
    lease->due = now + ANSWER_TIME_LIMIT;
    for (size_t i = 0; i < lease->claim_count; i++) {
        struct grant *grant = lease->claims[i].grant;
        grant->capacity = CAPACITY_SHARED;
        grant->range = 0;
        reentry_add(core, grant, lease);
        grant_write_by(core, grant, now);
        queue_wake(core, grant->lock);
    }
    task_soon(&core->schedule, &lease->task);
    core_run(core, now);
}
