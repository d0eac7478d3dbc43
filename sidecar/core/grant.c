#include "sidecar/core/grant.h"

#include "sidecar/core/lock.h"
#include "sidecar/core/queue.h"
#include "sidecar/core/reentry.h"
#include "sidecar/core/timeline.h"
#include "sidecar/process/must.h"

/* Many renewals are spread at about this distance, so that calls never queue behind a burst. */
#define RENEWAL_SPACING (100 * MICROSECOND)

enum {
    RENEWALS_AT_ONCE = 256
};

static void set_state(struct core *core, struct grant *grant, enum grant_state state)
{
    core->stats.releasing += (state == GRANT_RELEASING) - (grant->state == GRANT_RELEASING);
    grant->state = state;
    list_remove(&grant->link);
    struct list *grants = &grant->lock->grants;
    list_append(state == GRANT_HELD ? grants->next : grants, &grant->link);
    if (state != GRANT_HELD) {
        reentry_remove(core, grant);
    }
}

static void review_leases(struct core *core, struct grant *grant)
{
    LIST_EACH (link, &grant->claims) {
        task_soon(&core->schedule, &CONTAINER_OF(link, struct claim, link)->lease->task);
    }
}

struct grant *grant_new(struct core *core, struct lock *lock, uint32_t capacity)
{
    struct grant *grant = must_allocate(malloc(sizeof *grant));
    *grant = (struct grant){
        .lock = lock,
        .id = {core->config.instance, ++core->last_serial},
        .capacity = capacity,
        .state = GRANT_ASKING,
    };
    lock->references++;
    task_init(&grant->task, TASK_GRANT);
    list_init(&grant->claims);
    list_append(&lock->grants, &grant->link);
    return grant;
}

void grant_forget(struct core *core, struct grant *grant)
{
    review_leases(core, grant);
    for (struct list *link; (link = list_pop(&grant->claims));) {
        CONTAINER_OF(link, struct claim, link)->grant = NULL;
    }
    if (grant->state == GRANT_HELD) {
        queue_wake(core, grant->lock);
    }
    set_state(core, grant, GRANT_FORGOTTEN);
    task_cancel(&core->schedule, &grant->task);
    if (grant->operation) {
        return;
    }
    list_remove(&grant->link);
    lock_put(core, grant->lock);
    free(grant->limits);
    free(grant);
}

struct operation *grant_operation(struct core *core, struct grant *grant, enum store_verb verb,
                                  store_done_fn *done, nanos now)
{
    MUST(!grant->operation);
    grant->operation = must_allocate(malloc(sizeof *grant->operation));
    *grant->operation = (struct operation){
        .op = {.verb = verb,
               .name = lock_name(grant->lock),
               .id = grant->id,
               .capacity = grant->capacity,
               .submitted_at = now,
               .done = done},
        .core = core,
        .grant = grant,
    };
    return grant->operation;
}

void grant_submit(struct operation *operation)
{
    struct store *store = operation->core->store;
    store->submit(store, &operation->op);
}

struct grant *grant_answered(struct operation *operation)
{
    struct core *core = operation->core;
    struct grant *grant = operation->grant;
    grant->operation = NULL;
    free(operation);
    if (grant->state == GRANT_FORGOTTEN) {
        grant_forget(core, grant);
        return NULL;
    }
    task_soon(&core->schedule, &grant->task);
    return grant;
}

/* --- The watchdog --- */

static nanos give_up_at(const struct core *core, const struct grant *grant)
{
    /* The end of a resuming grant is its holder's own deadline, which has the notice in it. */
    return grant->end - (grant->resuming ? 0 : timeline_notice(core->config.ttl));
}

/* Renewals that were `spread` once stay so, until a failure brings them together. They are spread
 * in the order of their grants, which is that of their memory. */
static nanos next_renewal(const struct core *core, const struct grant *grant, nanos sent_at,
                          bool spread)
{
    nanos ttl = core->config.ttl;
    nanos at = sent_at + ttl / 3;
    if (spread && core->stats.held >= RENEWALS_AT_ONCE) {
        at -= (nanos)(grant->id.serial * RENEWAL_SPACING % (uint64_t)(ttl / 4));
    }
    /* On a grid, so that neighbours share one wake-up and one script call. */
    return at - at % (ttl / 3000);
}

static void set_timer(struct core *core, struct grant *grant)
{
    nanos write_at = grant->operation ? NEVER : grant->write_at;
    task_at(&core->schedule, &grant->task, clock_min(write_at, give_up_at(core, grant)));
}

void grant_hold(struct core *core, struct grant *grant, nanos sent_at, nanos end)
{
    MUST(lock_admits(grant->lock, grant->capacity));
    set_state(core, grant, GRANT_HELD);
    grant->end = end;
    grant->write_at = next_renewal(core, grant, sent_at, true);
    set_timer(core, grant);
}

void grant_write_by(struct core *core, struct grant *grant, nanos at)
{
    grant->changed = true;
    if (grant->state == GRANT_HELD && at < grant->write_at) {
        grant->write_at = at;
        set_timer(core, grant);
    }
}

void grant_write_back(struct core *core, struct grant *grant, nanos at)
{
    grant->write_back = WRITE_BACK_DUE;
    grant->range = 0;
    grant_write_by(core, grant, at);
}

static void lose(struct core *core, struct grant *grant, enum core_loss loss)
{
    set_state(core, grant, GRANT_LOST);
    grant->loss = loss;
    task_at(&core->schedule, &grant->task, NEVER);
    review_leases(core, grant);
    queue_wake(core, grant->lock);
}

bool grant_is_valid(struct core *core, struct grant *grant, nanos now)
{
    if (grant->state == GRANT_HELD && now >= give_up_at(core, grant)) {
        lose(core, grant, CORE_LOSS_UNCONFIRMED);
    }
    return grant->state == GRANT_HELD;
}

static void extend(struct core *core, struct grant *grant, nanos sent_at, nanos valid_from,
                   nanos now)
{
    nanos next = next_renewal(core, grant, sent_at,
                              grant->failures > 0 || grant->resuming ||
                                  grant->write_back != WRITE_BACK_DONE);
    grant->end = clock_max(grant->end, timeline_end(valid_from, core->config.ttl));
    grant->resuming = false;
    grant->write_back = grant->write_back == WRITE_BACK_DUE ? WRITE_BACK_DUE : WRITE_BACK_DONE;
    grant->raised &= grant->changed; /* unless it was raised again meanwhile */
    grant->failures = 0;
    grant->renewals++;
    core->stats.renewals++;
    grant->write_at = clock_min(grant->write_at, next);
    review_leases(core, grant);
    queue_note_own_holder(core, grant, now);
}

static void retry_later(struct core *core, struct grant *grant, nanos now)
{
    grant->failures += grant->failures < UINT8_MAX;
    /* A write-back that was asked for meanwhile means that Redis answers again. */
    grant->write_at = clock_min(grant->write_back == WRITE_BACK_DUE ? grant->write_at : NEVER,
                                now + core_back_off(core, grant->failures));
}

static void renewed(struct store_op *op, const struct store_result *result, nanos now)
{
    struct operation *operation = CONTAINER_OF(op, struct operation, op);
    struct core *core = operation->core;
    nanos sent_at = op->submitted_at;
    struct grant *grant = grant_answered(operation);
    if (!grant || !grant_is_valid(core, grant, now)) {
        /* Too late: its holder may have given up already. */
    } else if (result->outcome == STORE_GRANTED) {
        extend(core, grant, sent_at, result->valid_from, now);
    } else if (result->outcome == STORE_FAILED) {
        core->stats.renewal_failures++;
        grant->changed = true;
        retry_later(core, grant, now);
        queue_note_failure(core, grant->lock, result->message, now);
    } else {
        lose(core, grant, result->outcome == STORE_REVOKED ? CORE_LOSS_REVOKED : CORE_LOSS_GONE);
    }
    core_run(core, now);
}

static void renew(struct core *core, struct grant *grant, nanos now)
{
    struct operation *operation = grant_operation(core, grant, STORE_RENEW, renewed, now);
    struct store_op *op = &operation->op;
    op->token = grant->token;
    op->raise = grant->raised;
    op->count = grant->hold_count;
    op->ttl = core->config.ttl;
    const struct limits *limits = grant->limits;
    if (limits) {
        nanos left = clock_max(clock_min(limits->end - now, op->ttl), 0);
        op->ttl = clock_min(op->ttl, left + timeline_drift(left + left / 50));
        op->keep = clock_max(limits->closed_until - now, op->ttl + limits->crash_delay);
    }
    grant->changed = false;
    grant->write_back = grant->write_back == WRITE_BACK_DONE ? WRITE_BACK_DONE : WRITE_BACK_SENT;
    grant->write_at = NEVER;
    grant_submit(operation);
}

/* --- Release --- */

static void released(struct store_op *op, const struct store_result *result, nanos now)
{
    struct operation *operation = CONTAINER_OF(op, struct operation, op);
    struct core *core = operation->core;
    struct grant *grant = grant_answered(operation);
    if (grant) {
        queue_note_released(core, grant->lock,
                            result->outcome == STORE_DONE ? result->retry_after : 0, now);
    }
    if (grant && result->outcome == STORE_FAILED) {
        retry_later(core, grant, now);
    } else if (grant) {
        /* After a failure, it may be our own earlier attempt that removed it. */
        if (result->outcome == STORE_GONE && grant->failures == 0) {
            LIST_EACH (link, &grant->claims) {
                CONTAINER_OF(link, struct claim, link)->lease->gone = true;
            }
        }
        grant_forget(core, grant);
    }
    core_run(core, now);
}

static void send_release(struct core *core, struct grant *grant, nanos now)
{
    struct operation *operation = grant_operation(core, grant, STORE_RELEASE, released, now);
    if (grant->limits && grant->delivered) {
        operation->op.keep = clock_max(grant->limits->closed_until - now, 0);
    }
    grant_submit(operation);
    if (grant->token != 0) {
        queue_note_releasing(core, grant, now);
    }
}

static void begin_release(struct core *core, struct grant *grant, nanos now)
{
    set_state(core, grant, GRANT_RELEASING);
    grant->failures = 0;
    grant->write_back = WRITE_BACK_DONE; /* or a release that fails would be repeated at once */
    grant->write_at = now;
    grant->end = clock_max(grant->end, now + core->config.ttl);
    struct limits *limits = grant->limits;
    if (limits) {
        grant->end = clock_max(grant->end + limits->crash_delay, limits->closed_until);
        if (grant->crashed) {
            limits->closed_until = clock_max(limits->closed_until, now + limits->crash_delay);
        }
    }
    task_soon(&core->schedule, &grant->task);
}

void grant_release(struct core *core, struct grant *grant, nanos now)
{
    if (grant->end == 0 && !grant->operation) {
        grant_forget(core, grant);
    } else {
        begin_release(core, grant, now);
    }
}

void grant_review(struct core *core, struct grant *grant, nanos now)
{
    if (grant_is_valid(core, grant, now)) {
        if (!grant->operation && now >= grant->write_at) {
            renew(core, grant, now);
        }
        set_timer(core, grant);
    } else if (grant->state != GRANT_RELEASING || grant->operation) {
        task_at(&core->schedule, &grant->task, NEVER);
    } else if (grant->failures > 0 && now >= grant->end) {
        grant_forget(core, grant);
    } else if (now >= grant->write_at) {
        task_at(&core->schedule, &grant->task, NEVER);
        send_release(core, grant, now);
    } else {
        task_at(&core->schedule, &grant->task, grant->write_at);
    }
}

/* --- Claims --- */

/* Redis hears of a new count or token soon, but not so soon that a short hold pays for it. */
static void write_soon(struct core *core, struct grant *grant, nanos now)
{
    grant_write_by(core, grant, now + TIMELINE_LONG_TURN + 2 * MILLISECOND);
}

void grant_attach(struct core *core, struct grant *grant, struct claim *claim, nanos now)
{
    claim->grant = grant;
    list_append(&grant->claims, &claim->link);
    if (++grant->hold_count > 1) {
        write_soon(core, grant, now);
    }
}

/* The next holder gets the same field in Redis, the same validity, and a token that Redis set
 * aside. */
static bool hand_over(struct core *core, struct grant *grant, nanos now)
{
    if (grant->range == 0 || now >= grant->granted_at + timeline_turn(grant->hand_overs) ||
        grant->limits || !grant_is_valid(core, grant, now) || !queue_wants_hand_over(grant->lock)) {
        return false;
    }
    grant->range--;
    grant->token++;
    grant->hand_overs++;
    grant->delivered = false;
    core->stats.hand_overs++;
    write_soon(core, grant, now);
    queue_give(core, grant, now);
    return true;
}

void grant_detach(struct core *core, struct claim *claim, enum leaving leaving, bool watch,
                  nanos now)
{
    struct grant *grant = claim->grant;
    list_remove(&claim->link);
    claim->grant = NULL;
    if (grant->state == GRANT_RELEASING) {
        return; /* it was only watching */
    }
    grant->abandoned |= leaving == LEAVING_DROPPED && grant->delivered;
    if (--grant->hold_count > 0) {
        write_soon(core, grant, now);
        return;
    }
    if (grant->abandoned) {
        /* The end of a resuming grant leaves out the grace that its holder was promised. */
        nanos stopped_by = grant->end + (grant->resuming ? timeline_notice(core->config.ttl) : 0);
        core->abandoned_until = clock_max(core->abandoned_until, stopped_by);
        grant_forget(core, grant);
        return;
    }
    if (leaving == LEAVING_RELEASED && hand_over(core, grant, now)) {
        return;
    }
    grant->crashed = leaving != LEAVING_RELEASED;
    begin_release(core, grant, now);
    if (watch) {
        claim->grant = grant;
        list_append(&grant->claims, &claim->link);
    }
}
