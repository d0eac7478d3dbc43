#include "sidecar/core/lease.h"

#include "sidecar/core/catalog.h"
#include "sidecar/core/heartbeat.h"
#include "sidecar/core/lock.h"
#include "sidecar/core/receipt.h"
#include "sidecar/core/terms.h"
#include "sidecar/core/timeline.h"
#include "sidecar/process/must.h"

/* If a lock's key is gone, somebody else may hold the lock already. So its holder gets only this
 * long to stop. */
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

struct lease *lease_next(struct lease *lease)
{
    return RB_NEXT(lease_tree, &lease->session->leases, lease);
}

static void tally_claims(struct core *core, const struct lease *lease, int change)
{
    size_t note_size = lease->session->client_size + lease->value_size;
    for (size_t i = 0; i < lease->claim_count; i++) {
        tally_name(&core->load.operations, lease->claims[i].lock->name_size + note_size, change);
        core->note_bytes += (size_t)change * note_size;
    }
}

static void tally_waiter(struct core *core, const struct lease *lease, int change)
{
    size_t longest = 0;
    for (size_t i = 1; i < lease->claim_count; i++) {
        size_t size = lease->claims[i].lock->name_size;
        longest = size > longest ? size : longest;
    }
    if (lease->claim_count > 1) {
        tally_name(&core->load.listeners, longest, change);
        core->further_names += (size_t)change * (lease->claim_count - 1U);
    }
}

struct lease *lease_new(struct core_session *session, const struct core_request *request,
                        const struct text *names, size_t name_count, struct wait *wait,
                        struct core_call *call, nanos now)
{
    struct core *core = session->core;
    struct text owner = request->owner;
    struct text value = request->value.size > 0 ? request->value : text_of("");
    struct lease *lease = must_allocate(
        malloc(sizeof *lease + name_count * sizeof(struct claim) + owner.size + value.size));
    *lease = (struct lease){
        .id = request->lease_id,
        .session = session,
        .call = call,
        .wait = wait,
        .since = now,
        .slot = catalog_add(&core->catalog, lease),
        .owner_size = (uint16_t)owner.size,
        .value_size = (uint16_t)value.size,
        .claim_count = (uint8_t)name_count,
        .state = LEASE_WAITING,
        .is_shared = request->capacity == CAPACITY_SHARED,
    };
    task_init(&lease->task, TASK_LEASE);
    MUST(!RB_INSERT(lease_tree, &session->leases, lease));
    for (size_t i = 0; i < name_count; i++) {
        lease->claims[i] = (struct claim){.lease = lease, .lock = lock_get(core, names[i])};
    }
    memcpy(mempcpy(&lease->claims[name_count], owner.data, owner.size), value.data, value.size);
    tally_claims(core, lease, 1);
    tally_waiter(core, lease, 1);
    core->stats.waiting++;
    return lease;
}

void lease_record(struct core *core, const struct lease *lease, struct core_record record,
                  nanos now)
{
    if (!core->events->recorded) {
        return;
    }
    struct text names[NAMES_PER_LEASE_MAX];
    for (size_t i = 0; i < lease->claim_count; i++) {
        names[i] = lock_name(lease->claims[i].lock);
    }
    record.names = names;
    record.name_count = lease->claim_count;
    record.client = (struct text){lease->session->client, lease->session->client_size};
    record.owner = lease_owner(lease);
    record.token = lease->token;
    record.is_resumed = lease->is_resumed;
    nanos age =
        lease_is_releasing(lease) ? (nanos)lease->held_for : clock_max(now - lease->since, 0);
    record.waited = record.ending == CORE_ENDING_WAIT ? age : (nanos)lease->waited;
    record.held = record.ending == CORE_ENDING_WAIT ? 0 : age;
    core->events->recorded(lease->session->owner, &record, now);
}

/* This is the only way to change a lease's state, because the statistics and the heartbeats depend
 * on it. */
static void set_state(struct core *core, struct lease *lease, enum lease_state state, nanos now)
{
    if (lease->state == LEASE_HELD) {
        core->stats.held--;
        heartbeat_track(lease, NEVER, now);
    }
    if (lease->state == LEASE_WAITING) {
        core->stats.waiting--;
        tally_waiter(core, lease, -1);
    }
    core->stats.held += state == LEASE_HELD;
    lease->state = state;
}

void lease_discard(struct core *core, struct lease *lease, struct core_answer *answer,
                   enum leaving leaving, nanos now)
{
    if (lease->state == LEASE_HELD) {
        enum core_ending how =
            leaving == LEAVING_DROPPED ? CORE_ENDING_DROPPED : CORE_ENDING_HUNG_UP;
        lease_record(core, lease, (struct core_record){.ending = how}, now);
    } else if (lease->state == LEASE_RELEASING) { /* only Redis's answer shows a key to be gone */
        enum core_ending how =
            answer->result == CORE_LOST ? CORE_ENDING_LOST : CORE_ENDING_RELEASED;
        lease_record(core, lease, (struct core_record){how, .loss = CORE_LOSS_GONE}, now);
    }
    lease_answer(lease, answer);
    lease_detach(core, lease, leaving, now);
    set_state(core, lease, LEASE_OVER, now);
    catalog_remove(&core->catalog, lease->slot);
    tally_claims(core, lease, -1);
    for (size_t i = 0; i < lease->claim_count; i++) {
        lock_put(core, lease->claims[i].lock);
    }
    task_cancel(&core->schedule, &lease->task);
    RB_REMOVE(lease_tree, &lease->session->leases, lease);
    free(lease->limits);
    free(lease);
}

/* --- Reading --- */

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
    if (lease->state == LEASE_OVER) {
        return true;
    }
    /* A client that has downgraded a lease resumes it as shared, even if the sidecar has not heard
     * of the downgrade yet. */
    return request->resume ? capacity_covers(lease_capacity(lease), request->capacity)
                           : lease_capacity(lease) == request->capacity;
}

uint32_t lease_capacity(const struct lease *lease)
{
    return lease->wait        ? lease->wait->terms.capacity
           : lease->is_shared ? CAPACITY_SHARED
                              : lease->claims[0].grant->capacity;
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
        if (!grant_has_written(lease->claims[i].grant, ~0U)) {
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

static bool may_be_handed_over(const struct lease *lease)
{
    bool has_range = false;
    for (size_t i = 0; i < lease->claim_count; i++) {
        has_range |= lease->claims[i].grant->range > 0;
    }
    return has_range;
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
        .hand_over_time = may_be_handed_over(lease) ? TIMELINE_LONG_TURN : 0,
        .receipt = receipt_write(lease, receipt),
    };
}

/* --- Calls --- */

void lease_answer(struct lease *lease, struct core_answer *answer)
{
    struct core_call *call = lease->call;
    if (call) {
        lease->call = NULL;
        answer->lease_id = lease->id;
        call->answered(call, answer);
    }
}

void lease_replace_call(struct lease *lease, struct core_call *call, const char *why)
{
    lease_answer(lease, &(struct core_answer){CORE_CANCELLED, .message = why});
    lease->call = call;
}

/* --- While it waits --- */

void lease_take_on(struct lease *lease, uint64_t token, const struct limits *limits)
{
    lease->token = token > lease->token ? token : lease->token;
    limits_tighten(&lease->limits, limits);
}

void lease_resume(struct lease *lease, uint64_t token, const struct limits *limits, nanos since)
{
    lease->is_resumed = true;
    lease->since = since ? since : lease->since;
    lease_take_on(lease, token, limits);
}

void lease_detach(struct core *core, struct lease *lease, enum leaving leaving, nanos now)
{
    for (size_t i = 0; i < lease->claim_count; i++) {
        if (lease->claims[i].grant && lease_is_releasing(lease)) {
            grant_unwatch(core, &lease->claims[i]);
        } else if (lease->claims[i].grant) {
            grant_detach(core, &lease->claims[i], leaving, now);
        }
    }
}

void lease_start_over(struct core *core, struct lease *lease, nanos now)
{
    lease_detach(core, lease, LEAVING_CRASHED, now);
    free(lease->limits);
    lease->limits = NULL;
    lease->token = 0;
}

void lease_grant(struct core *core, struct lease *lease, nanos now)
{
    char receipt[CORE_RECEIPT_SIZE_MAX];
    lease->wait = NULL;
    if (!lease->is_resumed) {
        lease->waited = (float)(now - lease->since);
        lease->since = now;
    }
    struct core_answer answer = lease_describe(core, lease, receipt);
    set_state(core, lease, LEASE_HELD, now);
    heartbeat_track(lease, lease_end(lease), now);
    /* This comes after the change of state, as the callback may ask whether the session holds
     * anything. */
    lease_answer(lease, &answer);
    task_at(&core->schedule, &lease->task, limits_notice_at(lease->limits));
}

/* --- Loss --- */

/* Records why a held lease is no longer valid, and returns the reason. */
static enum core_loss record_loss(struct core *core, struct lease *lease, nanos now)
{
    const struct grant *lost = lost_grant(core, lease, now);
    enum core_loss loss =
        !lost || limits_are_over(lease->limits, now) ? CORE_LOSS_MAX_HOLD : lost->loss;
    lease_record(core, lease, (struct core_record){CORE_ENDING_LOST, .loss = loss}, now);
    return loss;
}

static void lose(struct core *core, struct lease *lease, nanos now)
{
    enum core_loss loss = record_loss(core, lease, now);
    nanos end = clock_min(lease_end(lease), lease->limits ? lease->limits->end : NEVER);
    nanos notice = timeline_notice(core->config.ttl);
    set_state(core, lease, LEASE_LOST, now);
    core->stats.losses[loss]++;
    /* A resumed lease's end may still be the deadline that its holder gave. The holder was promised
     * time to stop after that deadline. */
    lease->ends_at = end + (lease->is_resumed && loss != CORE_LOSS_MAX_HOLD ? notice : 0);
    nanos grace = clock_min(GRACE_WHEN_GONE, notice);
    nanos stop_by = loss == CORE_LOSS_GONE ? clock_min(end, now + grace) : end;
    core->events->lost(lease->session->owner, lease->id, loss, stop_by);
    lease_answer(lease, &(struct core_answer){CORE_LOST, .message = "the lease has been lost"});
}

static void review_lost(struct core *core, struct lease *lease, nanos now)
{
    if (now < lease->ends_at) {
        task_at(&core->schedule, &lease->task, lease->ends_at);
        return;
    }
    /* A resumed lease leaves its key in place. An earlier sidecar with a longer TTL may have
     * promised its holder more time to stop, though never past its max_hold. And its owner may have
     * leases that it has not resumed. */
    bool has_run_out = lease->limits && now >= lease->limits->end;
    bool may_work_on = lease->is_resumed && (!has_run_out || lease->owner_size > 0);
    lease_detach(core, lease, may_work_on ? LEAVING_DROPPED : LEAVING_CRASHED, now);
    set_state(core, lease, LEASE_OVER, now);
    task_at(&core->schedule, &lease->task, NEVER);
    core->events->ended(lease->session->owner, lease->id, false);
}

/* --- Downgrade --- */

void lease_downgrade(struct core *core, struct lease *lease, struct core_call *call, nanos now)
{
    lease_replace_call(lease, call, "the downgrade was repeated");
    lease->answer_by = now + ANSWER_TIME_LIMIT;
    for (size_t i = 0; i < lease->claim_count && !lease->is_shared; i++) {
        grant_drop_writer(core, lease->claims[i].grant, now);
    }
    lease->is_shared = true;
    task_soon(&core->schedule, &lease->task);
}

/* Whether Redis has yet to hear that one of its grants has become shared. */
static bool is_downgrading(const struct lease *lease)
{
    for (size_t i = 0; i < lease->claim_count; i++) {
        const struct grant *grant = lease->claims[i].grant;
        if (grant && grant_is_held(grant) && !grant_has_written(grant, UNWRITTEN_MODE)) {
            return true;
        }
    }
    return false;
}

/* Returns when to review the lease again, or NEVER. */
static nanos review_downgrade(struct lease *lease, nanos now)
{
    if (!is_downgrading(lease)) {
        lease_answer(lease, &(struct core_answer){.result = CORE_OK});
    } else if (now >= lease->answer_by) {
        lease_answer(lease,
                     &(struct core_answer){
                         CORE_UNAVAILABLE,
                         .message = "the lease is shared now, but Redis has not confirmed that; "
                                    "other holders can enter once it answers"});
    }
    return lease->call ? lease->answer_by : NEVER;
}

static void review_held(struct core *core, struct lease *lease, nanos now)
{
    if (!lease_is_valid(core, lease, now)) {
        lose(core, lease, now);
        review_lost(core, lease, now);
        return;
    }
    heartbeat_track(lease, lease_end(lease), now);
    nanos next = lease->call ? review_downgrade(lease, now) : NEVER;
    task_at(&core->schedule, &lease->task, clock_min(next, limits_notice_at(lease->limits)));
}

/* --- Release --- */

bool lease_begin_release(struct core *core, struct lease *lease, struct core_call *call, nanos now)
{
    bool was_over = lease->state == LEASE_OVER;
    bool is_valid = lease_is_valid(core, lease, now);
    if (!is_valid && lease->state == LEASE_HELD) {
        record_loss(core, lease, now);
    }
    lease_replace_call(lease, call, "the lease was released");
    set_state(core, lease, is_valid ? LEASE_RELEASING : LEASE_RELEASING_LATE, now);
    lease->held_for = (float)clock_max(now - lease->since, 0);
    lease->remaining_count = was_over ? 0 : lease_hold_count(lease) - 1;
    lease->answer_by = now + ANSWER_TIME_LIMIT;
    return is_valid;
}

static void review_releasing(struct core *core, struct lease *lease, nanos now)
{
    bool is_unanswered = is_downgrading(lease);
    bool was_lost = lease->state == LEASE_RELEASING_LATE;
    for (size_t i = 0; i < lease->claim_count; i++) {
        const struct grant *grant = lease->claims[i].grant;
        is_unanswered |= grant && grant->state == GRANT_RELEASING;
        was_lost |= grant && grant->state == GRANT_MISSED;
    }
    if (is_unanswered && now < lease->answer_by) {
        task_at(&core->schedule, &lease->task, lease->answer_by);
        return;
    }
    struct core_answer answer = {CORE_OK, .hold_count = lease->remaining_count};
    if (was_lost) {
        answer.result = CORE_LOST;
        answer.message = "the lease had been lost before its release";
    } else if (is_unanswered) {
        answer.result = CORE_UNAVAILABLE;
        answer.message = "the lease is over, but Redis has not confirmed its release; the lock is "
                         "free once Redis answers, or within a TTL";
    }
    lease_discard(core, lease, &answer, LEAVING_RELEASED, now);
}

void lease_review(struct core *core, struct lease *lease, nanos now)
{
    if (lease->state == LEASE_HELD) {
        review_held(core, lease, now);
    } else if (lease->state == LEASE_LOST) {
        review_lost(core, lease, now);
    } else if (lease_is_releasing(lease)) {
        review_releasing(core, lease, now);
    }
}
