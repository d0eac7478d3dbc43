#include "sidecar/core/grant.h"

#include "sidecar/core/back_off.h"
#include "sidecar/core/lock.h"
#include "sidecar/core/note.h"
#include "sidecar/core/queue.h"
#include "sidecar/core/reentry.h"
#include "sidecar/core/terms.h"
#include "sidecar/core/timeline.h"
#include "sidecar/process/must.h"

/* Many renewals are spread at about this distance, so that calls never queue behind a burst. */
#define RENEWAL_SPACING (100 * MICROSECOND)

/* A new count is written this much later for each lease that has the grant, as the answer has to
 * be passed on to them all. */
#define WRITE_DELAY_PER_CLAIM (5 * MICROSECOND)

#define CLOSED_GRANT_SIZE                                                                          \
    (sizeof(struct grant) + sizeof(struct limits) + sizeof(struct lock) + sizeof(struct operation))

enum {
    RENEWALS_AT_ONCE = 256
};

static struct success *success_of(const struct grant *grant)
{
    return grant->limits ? grant->limits->success : NULL;
}

static void set_state(struct core *core, struct grant *grant, enum grant_state state)
{
    core->stats.releasing += (state == GRANT_RELEASING) - (grant->state == GRANT_RELEASING);
    int closing = (state == GRANT_CLOSED) - (grant->state == GRANT_CLOSED);
    core->stats.closed += closing;
    /* A success is there twice while it is written back. */
    const struct success *success = success_of(grant);
    core->closed_memory +=
        (size_t)closing * (CLOSED_GRANT_SIZE + grant->lock->name_size +
                           (success ? sizeof *success + 2 * (size_t)success->runner_size : 0));
    bool was_held = grant_is_held(grant);
    grant->state = state;
    if (grant_is_held(grant) != was_held) {
        lock_remove_grant(grant);
        lock_add_grant(grant);
    }
    if (!grant_is_held(grant)) {
        reentry_remove(core, grant->reentry);
        grant->reentry = NULL;
    }
}

static void review_leases(struct core *core, struct grant *grant)
{
    LIST_EACH (link, &grant->claims) {
        task_soon(&core->schedule, &CONTAINER_OF(link, struct claim, link)->lease->task);
    }
}

static struct grant *make(struct lock *lock, struct grant_id id, uint32_t capacity)
{
    struct grant *grant = must_allocate(malloc(sizeof *grant));
    *grant = (struct grant){
        .lock = lock, .id = id, .place = id.serial, .capacity = capacity, .state = GRANT_NEW};
    task_init(&grant->task, TASK_GRANT);
    list_init(&grant->claims);
    lock_retain(lock);
    lock_add_grant(grant);
    return grant;
}

static void free_if_unused(struct core *core, struct grant *grant)
{
    if (!grant->operation && list_empty(&grant->claims)) {
        lock_remove_grant(grant);
        lock_put(core, grant->lock);
        core->successes -= success_of(grant) != NULL;
        free(success_of(grant));
        free(grant->limits);
        free(grant);
    }
}

static void end(struct core *core, struct grant *grant, enum grant_state state)
{
    review_leases(core, grant);
    if (grant_is_held(grant)) {
        queue_stir(core, grant->lock);
    }
    set_state(core, grant, state);
    task_cancel(&core->schedule, &grant->task);
    free_if_unused(core, grant);
}

void grant_forget(struct core *core, struct grant *grant, bool unanswered)
{
    if (unanswered) {
        free(grant->operation);
        core->operations--;
        grant->operation = NULL;
    }
    end(core, grant, GRANT_ENDED);
}

/* --- Operations --- */

struct operation *grant_operation(struct core *core, struct grant *grant, enum store_verb verb,
                                  struct text note, store_done_fn *done, nanos now)
{
    MUST(!grant->operation);
    grant->operation = must_allocate(malloc(sizeof *grant->operation + note.size));
    core->operations++;
    *grant->operation = (struct operation){
        .op = {.verb = verb,
               .name = lock_name(grant->lock),
               .id = grant->id,
               .place = grant->place,
               .capacity = grant->capacity,
               .note = {grant->operation->note, note.size},
               .submitted_at = now,
               .done = done},
        .core = core,
        .grant = grant,
    };
    memcpy(grant->operation->note, note.data, note.size);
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
    bool was_asking = operation->op.verb == STORE_ACQUIRE;
    grant->operation = NULL;
    free(operation);
    core->operations--;
    if (grant_has_ended(grant)) {
        free_if_unused(core, grant);
        return NULL;
    }
    task_soon(&core->schedule, &grant->task);
    return was_asking && grant->state == GRANT_RELEASING ? NULL : grant;
}

static struct operation *begin_write(struct core *core, struct grant *grant, enum store_verb verb,
                                     struct text note, store_done_fn *done, nanos now)
{
    bool is_news = !grant_has_written(grant, ~0U);
    grant->unconfirmed |= grant->unsent | UNWRITTEN_CHANGE;
    grant->unsent = 0;
    grant->write_at = NEVER;
    struct operation *operation = grant_operation(core, grant, verb, note, done, now);
    operation->op.is_news = is_news;
    operation->op.token = grant->token;
    return operation;
}

static void retry_later(struct core *core, struct grant *grant, nanos now)
{
    grant->failures += grant->failures < UINT8_MAX;
    /* A write-back that was asked for meanwhile means that Redis answers again. */
    nanos wanted_at =
        grant_is_held(grant) && grant->unsent & UNWRITTEN_ALL ? grant->write_at : NEVER;
    grant->write_at = clock_min(wanted_at, now + back_off(core, grant->failures));
}

/* --- The watchdog --- */

static nanos give_up_at(const struct core *core, const struct grant *grant)
{
    /* A resuming holder has had its notice, as the end is its own deadline. */
    return grant->end - (grant->state == GRANT_RESUMING ? 0 : timeline_notice(core->config.ttl));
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

static void write_by(struct core *core, struct grant *grant, enum unwritten what, nanos at)
{
    grant->unsent |= what;
    if (grant_is_held(grant) && at < grant->write_at) {
        grant->write_at = at;
        set_timer(core, grant);
    }
}

/* Redis hears of a new holder, count or token soon, but not so soon that a short hold pays for it.
 */
static void write_soon(struct core *core, struct grant *grant, nanos now)
{
    nanos delay = TIMELINE_LONG_TURN + 2 * MILLISECOND;
    write_by(core, grant, UNWRITTEN_CHANGE,
             now + clock_max(delay, grant->hold_count * WRITE_DELAY_PER_CLAIM));
}

void grant_rewrite(struct core *core, struct grant *grant, enum unwritten what, nanos at)
{
    grant->range = 0;
    write_by(core, grant, what, at);
    if (grant->state == GRANT_CLOSED) {
        set_state(core, grant, GRANT_RELEASING);
        grant->write_at = at;
        task_soon(&core->schedule, &grant->task);
    }
}

void grant_probe(struct core *core, struct grant *grant, nanos now)
{
    write_by(core, grant, UNWRITTEN_CHANGE, now);
}

static void lose(struct core *core, struct grant *grant, enum core_loss loss)
{
    set_state(core, grant, GRANT_LOST);
    grant->loss = loss;
    task_at(&core->schedule, &grant->task, NEVER);
    review_leases(core, grant);
    queue_stir(core, grant->lock);
}

bool grant_is_valid(struct core *core, struct grant *grant, nanos now)
{
    if (grant_is_held(grant) && now >= give_up_at(core, grant)) {
        lose(core, grant, CORE_LOSS_UNCONFIRMED);
    }
    return grant_is_held(grant);
}

static void extend(struct core *core, struct grant *grant, nanos sent_at, nanos valid_from,
                   nanos now)
{
    bool came_together =
        grant->failures > 0 || grant->renewals == 0 || !grant_has_written(grant, UNWRITTEN_ALL);
    grant->write_at = clock_min(grant->write_at, next_renewal(core, grant, sent_at, came_together));
    grant->end = clock_max(grant->end, timeline_end(valid_from, core->config.ttl));
    set_state(core, grant, GRANT_HELD);
    grant->unconfirmed = 0;
    grant->failures = 0;
    grant->renewals++;
    core->stats.renewals++;
    review_leases(core, grant);
    if (grant->capacity == CAPACITY_EXCLUSIVE) {
        queue_note_given(core, grant, now);
        queue_note_answer(core, grant->lock, NULL, now);
    }
}

/* An owner that was robbed of one lock must not go on as if it held that and the next. */
static void dismiss_owner(struct core *core, struct grant *grant, nanos now)
{
    LIST_EACH (link, &grant->claims) {
        const struct lease *lease = CONTAINER_OF(link, struct claim, link)->lease;
        if (lease->state == LEASE_HELD || lease->is_resumed) {
            queue_dismiss_owner(core, lease, now);
        }
    }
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
        retry_later(core, grant, now);
        queue_note_answer(core, grant->lock, result->message, now);
    } else if (result->outcome == STORE_REVOKED) {
        lose(core, grant, CORE_LOSS_REVOKED);
        dismiss_owner(core, grant, now);
    } else {
        lose(core, grant, CORE_LOSS_GONE);
    }
    core_run(core, now);
}

static void renew(struct core *core, struct grant *grant, nanos now)
{
    bool is_given = grant->custody != CUSTODY_NOBODY;
    char note[STORE_NOTE_SIZE_MAX];
    struct operation *operation =
        begin_write(core, grant, STORE_RENEW, note_of_holder(grant, note), renewed, now);
    struct store_op *op = &operation->op;
    op->raise = grant->unconfirmed & UNWRITTEN_RAISE;
    op->count = is_given ? grant->hold_count : 0;
    op->ttl = core->config.ttl;
    const struct limits *limits = grant->limits;
    if (limits) {
        nanos left = clock_max(clock_min(limits->end - now, op->ttl), 0);
        op->ttl = clock_min(op->ttl, left + timeline_drift(left + left / 50));
    }
    /* Only a client that was given the lock earns that it stays closed. */
    if (limits && is_given) {
        op->keep = clock_max(limits->closed_until - now, op->ttl + limits->crash_delay);
    }
    grant_submit(operation);
}

/* --- Release --- */

static bool keeps_closed(const struct grant *grant, nanos now)
{
    return (grant->state == GRANT_RELEASING || grant->state == GRANT_CLOSED) && grant->limits &&
           grant->limits->closed_until > now;
}

bool grant_needs_its_key(const struct grant *grant, nanos now)
{
    return grant_is_held(grant) || keeps_closed(grant, now);
}

bool grant_can_remember_closed(const struct core *core)
{
    size_t most = core->config.closed_memory_max;
    return core->stats.closed < CORE_CLOSED_MAX && (most == 0 || core->closed_memory < most);
}

/* It is remembered for as long as its lock is closed, as Redis may forget that. */
static void close_lock(struct core *core, struct grant *grant, nanos now)
{
    review_leases(core, grant);
    set_state(core, grant, GRANT_CLOSED);
    grant->unconfirmed = grant->failures = 0;
    if (success_of(grant)) {
        success_of(grant)->is_confirmed = true;
    }
    if (grant->unsent) {
        grant_rewrite(core, grant, grant->unsent, now);
    }
}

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
    } else if (grant && result->outcome == STORE_DONE && keeps_closed(grant, now) &&
               grant_can_remember_closed(core)) {
        close_lock(core, grant, now);
    } else if (grant) {
        /* After a failure, it may be our own earlier attempt that removed it. */
        end(core, grant,
            result->outcome == STORE_GONE && grant->failures == 0 ? GRANT_MISSED : GRANT_ENDED);
    }
    core_run(core, now);
}

static void send_release(struct core *core, struct grant *grant, nanos now)
{
    const struct success *success = keeps_closed(grant, now) ? success_of(grant) : NULL;
    struct text runner =
        success ? (struct text){success->runner, success->runner_size} : text_of("");
    struct operation *operation = begin_write(core, grant, STORE_RELEASE, runner, released, now);
    operation->op.succeeded_at = success ? success->at : 0;
    operation->op.restore = success && !success->is_confirmed;
    operation->op.count = grant->custody != CUSTODY_NOBODY;
    operation->op.keep = keeps_closed(grant, now) ? grant->limits->closed_until - now : 0;
    grant_submit(operation);
    if (grant->token != 0) {
        queue_note_releasing(core, grant, now);
    }
}

static void begin_release(struct core *core, struct grant *grant, bool has_crashed, nanos now)
{
    bool was_revoked = grant->state == GRANT_LOST && grant->loss == CORE_LOSS_REVOKED;
    set_state(core, grant, GRANT_RELEASING);
    grant->failures = 0;
    grant->write_at = now;
    grant->retry_until = clock_max(grant->end, now + core->config.ttl);
    struct limits *limits = grant->limits;
    if (limits) {
        grant->retry_until =
            clock_max(grant->retry_until + limits->crash_delay, limits->closed_until);
        if (grant->custody == CUSTODY_NOBODY || was_revoked) {
            limits->closed_until = 0;
        } else if (has_crashed) {
            limits->closed_until = clock_max(limits->closed_until, now + limits->crash_delay);
        }
    }
    task_soon(&core->schedule, &grant->task);
}

void grant_release(struct core *core, struct grant *grant, nanos now)
{
    if (grant->state == GRANT_NEW && !grant->operation) {
        end(core, grant, GRANT_ENDED);
    } else {
        begin_release(core, grant, false, now);
    }
}

void grant_take_back(struct core *core, struct grant *grant, nanos now)
{
    struct grant *twin = make(grant->lock, grant->id, grant->capacity);
    twin->place = grant->place;
    begin_release(core, twin, false, now);
    begin_release(core, grant, false, now);
}

void grant_note_success(struct core *core, struct grant *grant, struct success *success,
                        nanos until)
{
    if (success_of(grant)) {
        free(success);
        return;
    }
    grant->limits = grant->limits ? grant->limits : limits_copy(&(struct limits){.end = NEVER});
    grant->limits->success = success;
    grant->limits->closed_until = clock_max(grant->limits->closed_until, until);
    core->successes++;
}

void grant_witness(struct core *core, struct lock *lock, const struct store_holder *runner,
                   struct success *success, nanos until)
{
    struct grant *grant = make(lock, runner->id, CAPACITY_EXCLUSIVE);
    grant->token = runner->token;
    grant->retry_until = until;
    grant_note_success(core, grant, success, until);
    set_state(core, grant, GRANT_CLOSED);
    task_soon(&core->schedule, &grant->task);
}

static void review_release(struct core *core, struct grant *grant, nanos now)
{
    if (grant->failures > 0 && now >= grant->retry_until) {
        end(core, grant, GRANT_ENDED);
    } else if (now >= grant->write_at) {
        task_at(&core->schedule, &grant->task, NEVER);
        send_release(core, grant, now);
    } else {
        task_at(&core->schedule, &grant->task, grant->write_at);
    }
}

static void note_owner(struct core *core, struct grant *grant, const struct lease *lease)
{
    grant->reentry = grant->reentry ? grant->reentry : reentry_add(core, grant, lease);
}

/* An exclusive lease that was abandoned may still be at work. */
static bool has_only_readers(const struct grant *grant)
{
    return grant->capacity == CAPACITY_EXCLUSIVE && grant->writers == 0 && grant->hold_count > 0 &&
           grant->custody != CUSTODY_ABANDONED;
}

void grant_review(struct core *core, struct grant *grant, nanos now)
{
    if (grant_is_valid(core, grant, now)) {
        /* Not before its review, so that it stays exclusive if its whole session ends. */
        if (has_only_readers(grant)) {
            grant->capacity = CAPACITY_SHARED;
            note_owner(core, grant, grant_first_lease(grant));
            queue_stir(core, grant->lock);
        }
        if (!grant->operation && now >= grant->write_at) {
            renew(core, grant, now);
        }
        set_timer(core, grant);
    } else if (grant->state == GRANT_CLOSED && keeps_closed(grant, now)) {
        task_at(&core->schedule, &grant->task, grant->limits->closed_until);
    } else if (grant->state == GRANT_CLOSED) {
        end(core, grant, GRANT_ENDED);
    } else if (grant->state == GRANT_RELEASING && !grant->operation) {
        review_release(core, grant, now);
    } else {
        task_at(&core->schedule, &grant->task, NEVER);
    }
}

/* --- Winning --- */

struct grant *grant_new(struct core *core, struct lock *lock, uint32_t capacity)
{
    return make(lock, (struct grant_id){core->config.instance, ++core->last_serial}, capacity);
}

struct grant *grant_succeed(struct core *core, const struct grant *spent)
{
    struct grant *grant = grant_new(core, spent->lock, spent->capacity);
    grant->place = spent->place;
    set_state(core, grant, GRANT_ASKED);
    return grant;
}

void grant_note_answer(struct core *core, struct grant *grant, const struct operation *asked,
                       const struct store_result *result, nanos now)
{
    bool is_won = result->outcome == STORE_GRANTED;
    bool left_something = result->outcome == STORE_FAILED ? !result->unsent : asked->op.enqueue;
    if (result->spent && !is_won) {
        set_state(core, grant, GRANT_NEW);
    } else if (is_won || left_something) {
        set_state(core, grant, GRANT_ASKED);
    }
    if (is_won) {
        grant->end = timeline_end(result->valid_from, core->config.ttl);
        grant->token = result->token;
        grant->range = result->range < UINT16_MAX ? (uint16_t)result->range : UINT16_MAX;
        grant->granted_at = now;
        grant->limits = limits_new(core, &asked->terms, asked->op.submitted_at, now);
    }
}

static void start_watchdog(struct core *core, struct grant *grant, enum grant_state state,
                           nanos sent_at)
{
    MUST(lock_admits(grant->lock, grant->capacity));
    set_state(core, grant, state);
    grant->write_at = next_renewal(core, grant, sent_at, true);
    set_timer(core, grant);
}

void grant_hold(struct core *core, struct grant *grant, nanos sent_at)
{
    start_watchdog(core, grant, GRANT_HELD, sent_at);
}

struct grant *grant_resume(struct core *core, struct lock *lock, struct grant_id id,
                           const struct core_request *request, const struct limits *limits,
                           nanos now)
{
    struct grant *grant = make(lock, id, request->capacity);
    grant->limits = limits_copy(limits);
    grant->custody = CUSTODY_CLAIMS;
    grant->token = request->token;
    grant->end = request->held_until;
    start_watchdog(core, grant, GRANT_RESUMING, now);
    return grant;
}

bool grant_rejoin(struct grant *grant, const struct lease *lease, uint32_t capacity)
{
    if (grant->state == GRANT_LOST) {
        grant->custody = CUSTODY_ABANDONED; /* its holder has yet to stop */
    }
    if (!grant_is_held(grant) || !capacity_covers(grant->capacity, capacity) ||
        grant_first_lease(grant)->session != lease->session) {
        return false;
    }
    /* The key must outlive each lease on it, whichever of them came back first. */
    if (grant->limits) {
        grant->limits->end =
            clock_max(grant->limits->end, lease->limits ? lease->limits->end : NEVER);
    }
    grant->token = grant->token > lease->token ? grant->token : lease->token;
    return true;
}

void grant_seal(struct core *core, struct grant *grant, uint64_t token,
                const struct limits *options, nanos now)
{
    if (options && grant->custody == CUSTODY_NOBODY && !grant->limits) {
        grant->limits = limits_copy(options);
    }
    if (grant->token < token) {
        grant->token = token;
        grant_rewrite(core, grant, UNWRITTEN_CHANGE | UNWRITTEN_RAISE, now);
    }
}

void grant_deliver(struct core *core, struct grant *grant, const struct lease *lease, nanos now)
{
    note_owner(core, grant, lease);
    /* Watchers are waiting for a value, and the next holder in this pod must not be shown with it.
     */
    if (lease->value_size > 0) {
        grant_rewrite(core, grant, UNWRITTEN_CHANGE, now);
    }
    if (grant->custody != CUSTODY_NOBODY) {
        return;
    }
    /* Others hear BUSY, and the lock stays closed, only once Redis has been told of this. */
    grant->custody = CUSTODY_CLAIMS;
    if (grant->limits && (grant->limits->closed_until || grant->limits->crash_delay)) {
        write_by(core, grant, UNWRITTEN_CHANGE, now);
        task_soon(&core->schedule, &grant->task);
    } else {
        write_soon(core, grant, now);
    }
}

void grant_disown(struct grant *grant)
{
    if (grant->custody == CUSTODY_CLAIMS && !grant->was_reentered) {
        grant->custody = CUSTODY_NOBODY;
    }
}

void grant_drop_writer(struct core *core, struct grant *grant, nanos now)
{
    grant->writers--;
    if (has_only_readers(grant)) {
        grant_rewrite(core, grant, UNWRITTEN_MODE, now);
        task_soon(&core->schedule, &grant->task);
    }
}

/* --- Claims --- */

static void link_claim(struct grant *grant, struct claim *claim)
{
    claim->grant = grant;
    list_append(&grant->claims, &claim->link);
}

static struct grant *unlink_claim(struct claim *claim)
{
    struct grant *grant = claim->grant;
    list_remove(&claim->link);
    claim->grant = NULL;
    return grant;
}

void grant_attach(struct core *core, struct grant *grant, struct claim *claim, nanos now)
{
    link_claim(grant, claim);
    grant->writers += !claim->lease->is_shared;
    if (++grant->hold_count > 1) {
        grant->was_reentered = true;
        write_soon(core, grant, now);
    }
}

bool grant_may_hand_over(struct core *core, struct grant *grant, nanos now)
{
    return grant->hold_count == 1 && grant->custody != CUSTODY_ABANDONED && grant->range > 0 &&
           !grant->limits && grant_is_valid(core, grant, now) &&
           now < grant->granted_at + timeline_turn(grant->hand_overs);
}

void grant_hand_over(struct core *core, struct claim *claim, uint64_t token)
{
    struct grant *grant = unlink_claim(claim);
    grant->hold_count = grant->writers = 0;
    grant->range -= grant->range > 0;
    grant->token = token > grant->token ? token : grant->token;
    grant->hand_overs++;
    grant->custody = grant->custody == CUSTODY_ABANDONED ? CUSTODY_ABANDONED : CUSTODY_NOBODY;
    core->stats.hand_overs++;
}

static void abandon(struct core *core, struct grant *grant)
{
    /* The end of a grant that was never confirmed leaves out the grace that was promised. */
    nanos grace = grant->renewals == 0 ? timeline_notice(core->config.ttl) : 0;
    core->abandoned_until = clock_max(core->abandoned_until, grant->end + grace);
    end(core, grant, GRANT_ENDED);
}

void grant_unwatch(struct core *core, struct claim *claim)
{
    struct grant *grant = unlink_claim(claim);
    if (grant_has_ended(grant)) {
        free_if_unused(core, grant);
    }
}

void grant_detach(struct core *core, struct claim *claim, enum leaving leaving, nanos now)
{
    struct grant *grant = unlink_claim(claim);
    if (leaving == LEAVING_DROPPED && grant->custody == CUSTODY_CLAIMS) {
        grant->custody = CUSTODY_ABANDONED;
    }
    grant->hold_count--;
    if (!claim->lease->is_shared) {
        grant_drop_writer(core, grant, now);
    }
    if (grant->hold_count > 0) {
        write_soon(core, grant, now);
    } else if (grant->custody == CUSTODY_ABANDONED) {
        abandon(core, grant);
        return;
    } else {
        begin_release(core, grant, leaving >= LEAVING_CRASHED, now);
    }
    if (leaving == LEAVING_WATCHING && (grant->hold_count == 0 || has_only_readers(grant))) {
        link_claim(grant, claim);
    }
}
