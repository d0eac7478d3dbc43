#include "sidecar/core/grant.h"

#include "sidecar/core/grant_parts.h"
#include "sidecar/core/lock.h"
#include "sidecar/core/note.h"
#include "sidecar/core/queue.h"
#include "sidecar/core/reentry.h"
#include "sidecar/core/terms.h"
#include "sidecar/core/timeline.h"
#include "sidecar/process/must.h"

/* When there are many renewals, they are spread this far apart, so that clients' calls never queue
 * behind a burst of them. */
#define RENEWAL_SPACING (100 * MICROSECOND)

/* A new hold count is written this much later for each lease on the grant, because the answer
 * causes a review of each. */
#define WRITE_DELAY_PER_CLAIM (5 * MICROSECOND)

enum {
    RENEWALS_AT_ONCE = 256
};

/* --- The watchdog --- */

static nanos give_up_at(const struct core *core, const struct grant *grant)
{
    /* The end of a resuming grant is the deadline that its holder gave, which leaves time to stop
     * already. */
    return grant->end - (grant->state == GRANT_RESUMING ? 0 : timeline_notice(core->config.ttl));
}

/* When the next renewal is due. Renewals that have been spread stay apart, until a failure brings
 * them together again. They are spread in the order in which their grants were made, which is also
 * their order in memory. */
static nanos next_renewal(const struct core *core, const struct grant *grant, nanos sent_at,
                          bool spread)
{
    nanos ttl = core->config.ttl;
    nanos at = sent_at + ttl / 3;
    if (spread && core->stats.held >= RENEWALS_AT_ONCE) {
        at -= (nanos)(grant->id.serial * RENEWAL_SPACING % (uint64_t)(ttl / 4));
    }
    /* The time is rounded, so that neighbouring renewals share one wake-up and one script call. */
    return at - at % (ttl / 1000);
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

/* Redis is soon told of a new holder, hold count or token. The delay is longer than a turn, so a
 * short hold ends without this extra write. */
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
        grant_release_again(core, grant, at);
    }
}

void grant_probe(struct core *core, struct grant *grant, nanos now)
{
    write_by(core, grant, UNWRITTEN_CHANGE, now);
}

static void lose(struct core *core, struct grant *grant, enum core_loss loss)
{
    grant_set_state(core, grant, GRANT_LOST);
    grant->loss = loss;
    task_at(&core->schedule, &grant->task, NEVER);
    grant_review_leases(core, grant);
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
    grant_set_state(core, grant, GRANT_HELD);
    grant->unconfirmed = 0;
    grant->failures = 0;
    grant->renewals++;
    core->stats.renewals++;
    grant_review_leases(core, grant);
    if (grant->capacity == CAPACITY_EXCLUSIVE) {
        queue_note_given(core, grant, now);
        queue_note_answer(core, grant->lock, NULL, now);
    }
}

/* Cancels the waits of a revoked grant's owner. Otherwise the owner could get its next lock, and go
 * on as if it held both. */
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
        /* The answer is too late, as the holder may have given up already. */
    } else if (result->outcome == STORE_GRANTED) {
        extend(core, grant, sent_at, result->valid_from, now);
    } else if (result->outcome == STORE_FAILED) {
        core->stats.renewal_failures++;
        grant_retry_later(core, grant, now);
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
        grant_begin_write(core, grant, STORE_RENEW, note_of_holder(grant, note), renewed, now);
    struct store_op *op = &operation->op;
    op->raise = grant->unconfirmed & UNWRITTEN_RAISE;
    op->grows = grant->unconfirmed & UNWRITTEN_TTL;
    op->count = is_given ? grant->hold_count : 0;
    op->ttl = core->config.ttl;
    const struct limits *limits = grant->limits;
    if (limits) {
        nanos left = clock_max(clock_min(limits->end - now, op->ttl), 0);
        op->ttl = clock_min(op->ttl, left + timeline_drift(left + left / 50));
    }
    /* min_hold and the crash delay keep the lock closed only if a client was really given it. */
    if (limits && is_given) {
        op->keep = clock_max(limits->closed_until - now, op->ttl + limits->crash_delay);
    }
    grant_submit(operation);
}

static void note_owner(struct core *core, struct grant *grant, const struct lease *lease)
{
    grant->reentry = grant->reentry ? grant->reentry : reentry_add(core, grant, lease);
}

/* Whether an exclusive grant can become shared. An abandoned grant cannot, as the holder of its
 * exclusive lease may still be at work. */
static bool has_only_readers(const struct grant *grant)
{
    return grant->capacity == CAPACITY_EXCLUSIVE && grant->writers == 0 && grant->hold_count > 0 &&
           grant->custody != CUSTODY_ABANDONED;
}

void grant_review(struct core *core, struct grant *grant, nanos now)
{
    if (grant_is_valid(core, grant, now)) {
        /* The grant becomes shared only here, in its review. It thus stays exclusive if its whole
         * session ends, whichever lease leaves first. */
        if (has_only_readers(grant)) {
            grant->capacity = CAPACITY_SHARED;
            note_owner(core, grant, grant_first_lease(grant));
            queue_stir(core, grant->lock);
        }
        if (!grant->operation && now >= grant->write_at) {
            renew(core, grant, now);
        }
        set_timer(core, grant);
    } else {
        grant_review_ending(core, grant, now);
    }
}

/* --- Winning --- */

struct grant *grant_new(struct core *core, struct lock *lock, uint32_t capacity)
{
    return grant_make(lock, (struct grant_id){core->config.instance, ++core->last_serial},
                      capacity);
}

struct grant *grant_succeed(struct core *core, const struct grant *spent)
{
    struct grant *grant = grant_new(core, spent->lock, spent->capacity);
    grant->place = spent->place;
    grant_set_state(core, grant, GRANT_ASKED);
    return grant;
}

void grant_note_answer(struct core *core, struct grant *grant, const struct operation *asked,
                       const struct store_result *result, nanos now)
{
    bool is_won = result->outcome == STORE_GRANTED;
    bool left_something = result->outcome == STORE_FAILED ? !result->unsent : asked->op.enqueue;
    if (result->spent && !is_won) {
        grant_set_state(core, grant, GRANT_NEW);
    } else if (is_won || left_something) {
        grant_set_state(core, grant, GRANT_ASKED);
    }
    if (is_won) {
        grant->end = timeline_end(result->valid_from, core->config.ttl);
        grant->token = result->token;
        grant->range = result->range < UINT16_MAX ? (uint16_t)result->range : UINT16_MAX;
        grant->granted_at = now;
        grant->left_room = grant->capacity == CAPACITY_SHARED || result->count > 0;
        grant->limits = limits_new(core, &asked->terms, asked->op.submitted_at, now);
    }
}

static void start_watchdog(struct core *core, struct grant *grant, enum grant_state state,
                           nanos sent_at)
{
    MUST(lock_admits(grant->lock, grant->capacity));
    grant_set_state(core, grant, state);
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
    struct grant *grant = grant_make(lock, id, request->capacity);
    grant->limits = limits_copy(limits);
    grant->custody = CUSTODY_CLAIMS;
    grant->token = request->token;
    grant->end = request->held_until;
    start_watchdog(core, grant, GRANT_RESUMING, now);
    return grant;
}

bool grant_rejoin(struct grant *grant, const struct lease *lease, uint32_t capacity)
{
    if (!grant_is_held(grant) || !capacity_covers(grant->capacity, capacity) ||
        grant_first_lease(grant)->session != lease->session) {
        return false;
    }
    /* The key must outlive each lease on the grant, whichever of them was resumed first. */
    if (grant->limits) {
        grant->limits->end =
            clock_max(grant->limits->end, lease->limits ? lease->limits->end : NEVER);
    }
    grant->token = grant->token > lease->token ? grant->token : lease->token;
    return true;
}

void grant_keep_for(struct grant *grant, const struct lease *lease)
{
    if (grant->state == GRANT_LOST || (grant_is_held(grant) && lease->owner_size > 0 &&
                                       grant_first_lease(grant)->session == lease->session)) {
        grant->custody = CUSTODY_ABANDONED;
    }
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
    /* A value is written at once, as watchers are waiting for it. That also ends the hand-overs, so
     * the pod's next holder is not shown with this value. */
    if (lease->value_size > 0) {
        grant_rewrite(core, grant, UNWRITTEN_CHANGE, now);
    }
    if (grant->custody != CUSTODY_NOBODY) {
        return;
    }
    /* Redis must learn that a client has the grant. Only then are other callers told BUSY, and only
     * then can an option keep the lock closed. */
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

void grant_attach(struct core *core, struct grant *grant, struct claim *claim, nanos now)
{
    link_claim(grant, claim);
    grant->writers += !claim->lease->is_shared;
    if (++grant->hold_count > 1) {
        grant->was_reentered = true;
        write_soon(core, grant, now);
    }
}

/* A grant that left room is seldom in anybody's way, so its turn is always the long one. */
static nanos turn_end(const struct grant *grant)
{
    return grant->granted_at +
           (grant->left_room ? TIMELINE_LONG_TURN : timeline_turn(grant->hand_overs));
}

static bool is_in_turn(const struct grant *grant, nanos now)
{
    return grant->range > 0 && !grant->limits && now < turn_end(grant);
}

bool grant_may_hand_over(struct core *core, struct grant *grant, nanos now)
{
    return grant->hold_count == 1 && grant->custody != CUSTODY_ABANDONED &&
           is_in_turn(grant, now) && grant_is_valid(core, grant, now);
}

void grant_vacate(struct core *core, struct claim *claim)
{
    struct grant *grant = grant_unlink_claim(claim);
    grant->hold_count = grant->writers = 0;
    grant->custody = grant->custody == CUSTODY_ABANDONED ? CUSTODY_ABANDONED : CUSTODY_NOBODY;
    reentry_remove(core, grant->reentry);
    grant->reentry = NULL;
}

void grant_hand_over(struct core *core, struct grant *grant, uint64_t token)
{
    if (grant->state == GRANT_SPARE) {
        start_watchdog(core, grant, GRANT_HELD, grant->granted_at);
    }
    grant->range -= grant->range > 0;
    grant->token = token > grant->token ? token : grant->token;
    grant->hand_overs++;
    core->stats.hand_overs++;
}

/* A grant that has been renewed cannot become spare. Redis believes that a client has it, so others
 * would be told BUSY while nobody holds the lock. */
bool grant_may_be_spare(const struct grant *grant, nanos now)
{
    return grant->left_room && is_in_turn(grant, now) && grant->renewals == 0 &&
           grant->unconfirmed == 0;
}

void grant_make_spare(struct core *core, struct grant *grant, nanos now)
{
    grant_set_state(core, grant, GRANT_SPARE);
    grant->write_at = clock_min(now + TIMELINE_SPARE, turn_end(grant));
    task_at(&core->schedule, &grant->task, grant->write_at);
}

/* The key is left to expire. Even a success is not written, as a revoke frees a closed lock. */
static void abandon(struct core *core, struct grant *grant)
{
    /* If the grant has never been renewed, its end may be a resumed holder's deadline, which leaves
     * out the time that the holder has to stop. */
    nanos grace = grant->renewals == 0 ? timeline_notice(core->config.ttl) : 0;
    core->abandoned_until = clock_max(core->abandoned_until, grant->end + grace);
    grant_end(core, grant, GRANT_ENDED);
}

void grant_unwatch(struct core *core, struct claim *claim)
{
    struct grant *grant = grant_unlink_claim(claim);
    if (grant_has_ended(grant)) {
        grant_free_if_unused(core, grant);
    }
}

void grant_detach(struct core *core, struct claim *claim, enum leaving leaving, nanos now)
{
    struct grant *grant = grant_unlink_claim(claim);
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
        grant_begin_release(core, grant, leaving >= LEAVING_CRASHED, now);
    }
    if (leaving == LEAVING_WATCHING && (grant->hold_count == 0 || has_only_readers(grant))) {
        link_claim(grant, claim);
    }
}
