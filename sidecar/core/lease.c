#include "sidecar/core/lease.h"

#include "sidecar/core/acquire.h"
#include "sidecar/core/lock.h"
#include "sidecar/core/release.h"
#include "sidecar/core/report.h"
#include "sidecar/core/resume.h"
#include "sidecar/core/session.h"
#include "sidecar/core/timeline.h"
#include "sidecar/process/must.h"

/* Somebody else may hold a lock whose key is gone, so there is time for little more than a signal.
 */
#define GRACE_WHEN_GONE SECOND

static int compare_leases(const struct lease *a, const struct lease *b)
{
    return (a->id > b->id) - (a->id < b->id);
}

RB_GENERATE_INTERNAL(lease_tree, lease, by_id, compare_leases, static inline)

struct lease *lease_find(struct core_session *session, uint64_t id)
{
    struct lease wanted;
    wanted.id = id;
    return RB_FIND(lease_tree, &session->leases, &wanted);
}

struct lease *lease_first(struct core_session *session)
{
    return RB_MIN(lease_tree, &session->leases);
}

struct lease *lease_new(struct core_session *session, uint64_t id, const struct text *names,
                        size_t name_count, struct text owner, nanos now)
{
    struct core *core = session->core;
    /* A refusal has no claims, but borrows the link of one. */
    size_t claims_size = (name_count ? name_count : 1) * sizeof(struct claim);
    struct lease *lease = must_allocate(malloc(sizeof *lease + claims_size + owner.size));
    *lease = (struct lease){
        .id = id,
        .session = session,
        .since = now,
        .owner_size = (uint16_t)owner.size,
        .claim_count = (uint8_t)name_count,
        .state = name_count ? LEASE_WAITING : LEASE_REFUSED,
    };
    task_init(&lease->task, TASK_LEASE);
    MUST(!RB_INSERT(lease_tree, &session->leases, lease));
    if (name_count == 0) {
        list_append(&core->refusals, &lease->claims[0].link);
        core->refusal_count++;
        return lease;
    }
    for (size_t i = 0; i < name_count; i++) {
        lease->claims[i] = (struct claim){.lease = lease, .lock = lock_get(core, names[i])};
    }
    memcpy(&lease->claims[name_count], owner.data, owner.size);
    core->claim_count += name_count;
    core->stats.waiting++;
    report_add(core, lease);
    return lease;
}

void lease_free(struct core *core, struct lease *lease)
{
    MUST(!lease->wait && !lease->call && lease->state != LEASE_HELD);
    if (lease->state == LEASE_REFUSED) {
        list_remove(&lease->claims[0].link);
        core->refusal_count--;
    } else {
        report_remove(core, lease);
    }
    for (size_t i = 0; i < lease->claim_count; i++) {
        MUST(!lease->claims[i].grant);
        lock_put(core, lease->claims[i].lock);
    }
    core->claim_count -= lease->claim_count;
    core->stats.waiting -= lease->state == LEASE_WAITING;
    task_cancel(&core->schedule, &lease->task);
    RB_REMOVE(lease_tree, &lease->session->leases, lease);
    free(lease->limits);
    free(lease);
}

bool lease_matches(const struct lease *lease, const struct core_request *request,
                   const struct text *names, size_t name_count)
{
    if (name_count != lease->claim_count || !text_equal(lease_owner(lease), request->owner)) {
        return false;
    }
    for (size_t i = 0; i < name_count; i++) {
        if (!text_equal(lock_name(lease->claims[i].lock), names[i])) {
            return false;
        }
    }
    const struct grant *grant = lease->claims[0].grant;
    return lease->wait ? lease->wait->terms.capacity == request->capacity
                       : !grant || grant->capacity == request->capacity;
}

void lease_set_state(struct core *core, struct lease *lease, enum lease_state state, nanos now)
{
    if (lease->state == LEASE_HELD) {
        core->stats.held--;
        histogram_add(&core->stats.hold, now - lease->since);
        session_track(lease, NEVER, now);
    }
    core->stats.waiting -= lease->state == LEASE_WAITING;
    core->stats.held += state == LEASE_HELD;
    lease->state = state;
}

void lease_hold(struct core *core, struct lease *lease, nanos now)
{
    lease_set_state(core, lease, LEASE_HELD, now);
    lease->since = now;
    session_track(lease, lease_end(lease), now);
    task_at(&core->schedule, &lease->task, limits_notice_at(lease->limits));
}

nanos lease_end(const struct lease *lease)
{
    nanos end = NEVER;
    for (size_t i = 0; i < lease->claim_count; i++) {
        MUST(lease->claims[i].grant);
        end = clock_min(end, lease->claims[i].grant->end);
    }
    return end;
}

uint32_t lease_hold_count(const struct lease *lease)
{
    uint32_t most = 0;
    for (size_t i = 0; i < lease->claim_count; i++) {
        const struct grant *grant = lease->claims[i].grant;
        most = grant && grant->hold_count > most ? grant->hold_count : most;
    }
    return most;
}

bool lease_is_written(const struct lease *lease)
{
    for (size_t i = 0; i < lease->claim_count; i++) {
        if (!grant_is_written(lease->claims[i].grant)) {
            return false;
        }
    }
    return true;
}

/* The first of its grants that is lost, or NULL. */
static const struct grant *lost_grant(struct core *core, struct lease *lease, nanos now)
{
    for (size_t i = 0; i < lease->claim_count; i++) {
        if (!grant_is_valid(core, lease->claims[i].grant, now)) {
            return lease->claims[i].grant;
        }
    }
    return NULL;
}

bool lease_is_valid(struct core *core, struct lease *lease, nanos now)
{
    return lease->state == LEASE_HELD && !lost_grant(core, lease, now) &&
           !limits_are_over(lease->limits, now);
}

struct core_answer lease_describe(const struct core *core, const struct lease *lease,
                                  char receipt[CORE_RECEIPT_SIZE_MAX])
{
    const struct limits *limits = lease->limits;
    return (struct core_answer){
        .result = CORE_OK,
        .hold_count = lease_hold_count(lease),
        .token = lease->token,
        .validity = timeline_validity(lease_end(lease), timeline_notice(core->config.ttl)),
        .limit =
            limits ? timeline_validity(limits->end, limits->notice) : timeline_validity(NEVER, 0),
        .receipt = resume_write_receipt(lease, receipt),
    };
}

void lease_answer(struct lease *lease, struct core_answer *answer)
{
    struct core_call *call = lease->call;
    if (call) {
        lease->call = NULL;
        answer->lease_id = lease->id;
        call->answered(call, answer);
    }
}

void lease_detach(struct core *core, struct lease *lease, enum leaving leaving, bool watch,
                  nanos now)
{
    for (size_t i = 0; i < lease->claim_count; i++) {
        if (lease->claims[i].grant) {
            grant_detach(core, &lease->claims[i], leaving, watch, now);
        }
    }
}

static void lose(struct core *core, struct lease *lease, enum core_loss loss, nanos now)
{
    lease->due = clock_min(lease_end(lease), lease->limits ? lease->limits->end : NEVER);
    lease_set_state(core, lease, LEASE_LOST, now);
    core->stats.losses[loss]++;
    nanos grace = clock_min(GRACE_WHEN_GONE, timeline_notice(core->config.ttl));
    nanos stop_by = loss == CORE_LOSS_GONE ? clock_min(lease->due, now + grace) : lease->due;
    if (lease->resumed && loss != CORE_LOSS_MAX_HOLD) {
        /* Its end may still be the deadline that its holder gave, after which a grace was promised.
         */
        lease->due += timeline_notice(core->config.ttl);
    }
    core->events->lost(lease->session->owner, lease->id, loss, stop_by);
    lease_answer(lease, &(struct core_answer){CORE_LOST, .message = "the lease has been lost"});
}

static void review_lost(struct core *core, struct lease *lease, nanos now)
{
    if (now < lease->due) {
        task_at(&core->schedule, &lease->task, lease->due);
        return;
    }
    lease_detach(core, lease, LEAVING_CRASHED, false, now);
    lease_set_state(core, lease, LEASE_OVER, now);
    task_at(&core->schedule, &lease->task, NEVER);
    core->events->ended(lease->session->owner, lease->id, false);
}

static void review_held(struct core *core, struct lease *lease, nanos now)
{
    const struct grant *lost = lost_grant(core, lease, now);
    if (lost || limits_are_over(lease->limits, now)) {
        lose(core, lease, limits_are_over(lease->limits, now) ? CORE_LOSS_MAX_HOLD : lost->loss,
             now);
        review_lost(core, lease, now);
        return;
    }
    session_track(lease, lease_end(lease), now);
    nanos next = lease->call ? release_review_downgrade(lease, now) : NEVER;
    task_at(&core->schedule, &lease->task, clock_min(next, limits_notice_at(lease->limits)));
}

void lease_review(struct core *core, struct lease *lease, nanos now)
{
    switch ((enum lease_state)lease->state) {
    case LEASE_WAITING:
        acquire_review(core, lease, now);
        break;
    case LEASE_HELD:
        review_held(core, lease, now);
        break;
    case LEASE_LOST:
        review_lost(core, lease, now);
        break;
    case LEASE_OVER:
        break;
    case LEASE_RELEASING:
        release_review(core, lease, now);
        break;
    case LEASE_REFUSED:
        lease_free(core, lease);
        break;
    }
}
