#include "sidecar/trust/trust.h"

#include <stdio.h>

#include "sidecar/trust/timing.h"

/* How long an old primary is given to take the news of its successor. */
#define TELLING_TIME (100 * MILLISECOND)
#define CLOSED_POLL_GAP (100 * MILLISECOND)
#define WRITTEN_POLL_GAP_MAX (50 * MILLISECOND)
/* A witness answers within this on most networks, so more are called only after it. */
#define WITNESS_PATIENCE (8 * MILLISECOND)

enum {
    FIRST_WITNESSES = 2,
    /* The clocks of two hosts drift apart, so what was seen of one is of use only for so long. */
    CLOCK_MEMORY_LIVES = 10,
};

void trust_init(struct trust *trust, const struct trust_config *config, struct memory *memory,
                uint64_t seed)
{
    *trust = (struct trust){
        .config = config,
        .memory = memory,
        .source = memory_add_source(memory),
        .random = seed,
        .place = memory->slot_count > 1 ? PLACE_UNKNOWN : 0,
        .former_place = PLACE_NONE,
    };
}

void trust_end(struct trust *trust)
{
    trust->source->scope.end = 0;
    memory_release_source(trust->source);
}

static nanos interval(const struct trust *trust)
{
    return trust_interval(trust->config->ttl);
}

static bool has_fresh_look(const struct trust *trust, nanos now)
{
    return trust->looked_at != 0 && now - trust->looked_at < trust_look_life(trust->config->ttl);
}

static bool is_busy(const struct trust *trust, nanos now)
{
    return trust->used_at != 0 && now - trust->used_at < trust->config->ttl;
}

static void check_by(struct trust *trust, nanos at)
{
    trust->check_at = clock_min(trust->check_at, at);
}

/* As long as has passed since `since`, within bounds, so that each pause doubles the last. */
static nanos growing_pause(nanos since, nanos now, nanos least, nanos most)
{
    return clock_min(clock_max(now - since, least), most);
}

static void raise_token(struct memory *memory, uint64_t token)
{
    memory->highest_token = token > memory->highest_token ? token : memory->highest_token;
}

/* --- Connections and doubts --- */

static void distrust(struct trust *trust, enum cause doubt, nanos now)
{
    if (trust->state == TRUST_CHECKED) {
        trust->state = TRUST_UNCHECKED;
    }
    if (doubt != CAUSE_NONE && trust->state != TRUST_REPLACED) {
        trust->doubt = doubt;
    }
    check_by(trust, now);
}

void trust_connected(struct trust *trust, enum trust_identity identity, nanos now)
{
    if (trust->state == TRUST_LEFT) {
        return;
    }
    trust->state = TRUST_UNCHECKED;
    trust->is_serving = true;
    trust->identity = identity;
    trust->check_at = trust->waiting_since = now;
    bool was_seen = trust->epoch != 0;
    if (was_seen && (trust->is_anonymous || identity != TRUST_IDENTITY_SHOWN)) {
        trust->doubt = CAUSE_CONNECTION;
    }
}

void trust_disconnected(struct trust *trust)
{
    trust->state = trust->state == TRUST_LEFT ? TRUST_LEFT : TRUST_AWAY;
    trust->doubt = trust->doubt == CAUSE_MOVED ? CAUSE_NONE : trust->doubt;
    trust->is_checking = false;
    trust->look = LOOK_NONE;
    trust->checked_from = trust->watching_since = trust->look_failed_at = 0;
    trust->failures = trust->stale_count = 0;
}

void trust_set_serving(struct trust *trust, bool is_serving, nanos now)
{
    if (is_serving != trust->is_serving) {
        distrust(trust, CAUSE_NONE, now);
    }
    trust->is_serving = is_serving;
    trust->source->scope.end = is_serving ? trust->source->scope.end : 0;
}

void trust_check_soon(struct trust *trust, nanos now)
{
    check_by(trust, now);
}

void trust_batch_refused(struct trust *trust, uint64_t epoch, bool is_older, nanos sent_at,
                         nanos now)
{
    if (epoch == trust->epoch && (is_older || sent_at >= trust->checked_from)) {
        distrust(trust, is_older ? CAUSE_OLDER : CAUSE_NONE, now);
    }
}

/* False if Redis's clock has stepped. */
static bool observe_clock(struct trust *trust, nanos reading, nanos sent_at, nanos now)
{
    nanos tolerance = trust_clock_tolerance(trust->config->ttl);
    bool is_steady = offset_observe(&trust->offset, reading, sent_at, now, tolerance);
    if (!is_steady) {
        distrust(trust, CAUSE_CLOCK, now);
    }
    return is_steady;
}

bool trust_batch_answered(struct trust *trust, uint64_t epoch, unsigned slot, nanos reading,
                          uint64_t counter, nanos sent_at, nanos now)
{
    struct cover *cover = &trust->memory->covers[slot];
    cover->counter = epoch == trust->epoch && counter > cover->counter ? counter : cover->counter;
    raise_token(trust->memory, counter);
    return reading == 0 || observe_clock(trust, reading, sent_at, now);
}

void trust_leave(struct trust *trust, nanos now)
{
    trust->is_leaving = true;
    check_by(trust, now);
}

/* --- Looks --- */

/* The check-in that carries this doubt begins an epoch on the old primary, which tells the other
 * sidecars there to look for themselves. */
static void find_successor(struct trust *trust, nanos now)
{
    trust->state = TRUST_REPLACED;
    trust->waiting_since = now;
    trust->doubt = trust->looked_at != 0 ? CAUSE_MOVED : CAUSE_NONE;
    check_by(trust, now);
}

void trust_looked(struct trust *trust, enum trust_sight sight, nanos now)
{
    bool still_counts = trust->look_began != 0;
    trust->look = LOOK_NONE;
    trust->look_failed_at = sight == TRUST_SIGHT_FAILED ? now : 0;
    if (trust->state == TRUST_LEFT || trust->state == TRUST_AWAY) {
        return;
    }
    if (sight == TRUST_SIGHT_REPLACED) {
        find_successor(trust, now);
    } else if (sight == TRUST_SIGHT_ARRIVED) {
        trust->look = still_counts ? LOOK_ARRIVED : LOOK_NONE;
        check_by(trust, now);
    } else {
        check_by(trust, now + interval(trust) / 4);
    }
}

static void take_look(struct trust *trust, const struct report *report, nanos now)
{
    if (report->looked != 0) {
        nanos age = clock_max(report->now - report->looked, 0);
        trust->looked_at = clock_max(trust->looked_at, clock_max(trust->sent_at - age, 1));
        trust->watching_since = trust->watching_since ? trust->watching_since : now;
    }
    bool is_fresh = has_fresh_look(trust, now);
    trust->stale_count = is_fresh ? 0 : trust->stale_count + 1;
    if (trust->look == LOOK_VERIFYING) {
        trust->look = LOOK_NONE;
        if (report->looked < trust->look_began) {
            find_successor(trust, now);
            return;
        }
    }
    bool is_resting = now < trust->look_failed_at + interval(trust) / 4;
    if (report->wants_look && trust->look == LOOK_NONE && !is_resting) {
        trust->look = LOOK_DUE;
        trust->look_began = report->now - report->now % MILLISECOND;
    } else if (!report->wants_look && is_fresh) {
        trust->look_failed_at = 0; /* somebody else can look */
    }
}

/* --- The record --- */

/* Whether the record cannot be what followed the ones in which this sidecar last knew its slots:
 * its wait began too early, or it has opened without an answer that it needed. */
static bool contradicts_memory(const struct trust *trust, const struct report *report,
                               const struct slots *scope, const struct slots *doubted, nanos now)
{
    nanos counted_by = report->counted ? now - (report->now - report->counted) : now;
    counted_by += trust_margin(trust->config->ttl) + (now - counted_by) / 100;
    nanos life = trust_life(trust->config);
    SLOTS_EACH (slot, scope) {
        const struct cover *cover = &trust->memory->covers[slot];
        if (cover->base == report->base || cover->looked_at == 0) {
            continue;
        }
        bool was_asked =
            slots_have(doubted, slot) && (report->closure != CLOSURE_NONE || report->has_answered);
        if (counted_by < cover->looked_at ||
            (!was_asked && now < trust_membership_end(cover->looked_at, life))) {
            return true;
        }
    }
    return false;
}

static void adopt_epoch(struct trust *trust, const struct report *report, nanos now)
{
    if (report->base != trust->base) {
        trust->looked_at = trust->look_began = 0;
        trust->look = trust->look == LOOK_OUT ? LOOK_OUT : LOOK_NONE;
        trust->changes_known = 0;
        SLOTS_EACH (slot, &trust->source->scope) {
            trust->memory->covers[slot].counter = 0;
        }
    }
    SLOTS_EACH (slot, &trust->doubted) {
        trust->memory->covers[slot].counter = 0;
    }
    trust->epochs_met += trust->epoch != 0;
    trust->epoch = report->epoch;
    trust->base = report->base;
    trust->cause = report->cause;
    trust->roll = report->closure == CLOSURE_NONE ? ROLL_OVER : ROLL_CALLED;
    trust->waiting_since = now;
}

/* Until this sidecar has answered, it needs the copy from before the break. */
static void take_copy(struct trust *trust, const struct report *report)
{
    struct copy *copy = &trust->source->copy;
    if (report->closure != CLOSURE_NONE && !report->has_answered && copy->base != report->base) {
        return;
    }
    bool is_newer = copy->base != report->base || report->changes >= copy->changes;
    if (report->has_copy && is_newer) {
        copy_read(copy, report->copy);
    }
    if (copy->digest == report->digest && is_newer) {
        copy->base = report->base;
        copy->changes = report->changes;
    }
    if (report->closure != CLOSURE_ALL && report->changes > trust->changes_known) {
        trust->changes_known = report->changes;
    }
}

/* What this sidecar can say of each slot in the next roll call. */
static void remember_slots(struct trust *trust, const struct report *report)
{
    nanos membership_end =
        trust->looked_at ? trust_membership_end(trust->looked_at, trust_life(trust->config)) : 0;
    bool has_answered_now = report->has_answered && trust->roll != ROLL_OVER;
    bool has_copy = trust->source->copy.base == report->base;
    SLOTS_EACH (slot, &trust->source->scope) {
        struct cover *cover = &trust->memory->covers[slot];
        bool is_open = report->closure == CLOSURE_NONE || !slots_have(&trust->doubted, slot);
        if (!has_copy || (!is_open && !report->has_answered)) {
            continue;
        }
        if (is_open) {
            cover->vouches_until = trust->is_admitted ? membership_end : 0;
        } else if (has_answered_now && !trust->sent_vouch) {
            cover->vouches_until = 0;
        }
        cover->base = report->base;
        cover->looked_at = clock_max(cover->looked_at, trust->looked_at);
        memory_cover(trust->memory, slot, trust->source);
    }
}

static void take_standing(struct trust *trust, const struct report *report, nanos now)
{
    struct source *source = trust->source;
    bool waits_on = trust->closure == report->closure &&
                    (trust->closure != CLOSURE_NONE || !trust->is_admitted);
    trust->waiting_since = waits_on ? trust->waiting_since : now;
    trust->serial = report->serial;
    trust->closure = report->closure;
    trust->longest_life = report->longest_life;
    trust->is_anonymous = !report->is_identified || trust->identity != TRUST_IDENTITY_SHOWN;
    trust->counts_evictions = report->counts_evictions;
    trust->is_admitted = report->is_admitted && source->copy.base == report->base;
    trust->is_marked_busy = trust->sent_busy;
    trust->waits_until = now + (report->until - report->now);
    trust->awaited = report->closure == CLOSURE_NONE ? 0 : report->awaited;
    snprintf(trust->awaited_names, sizeof trust->awaited_names, "%.*s",
             TEXT_ARGS(report->awaited_names));
    raise_token(trust->memory, report->highest_token);
    if (report->closure == CLOSURE_NONE) {
        source->clock_offset = trust->offset.low;
        source->lead = report->lead;
        source->clock_seen_at = now;
    }
}

static void advance_roll(struct trust *trust, const struct report *report, nanos now)
{
    if (report->has_answered || report->closure == CLOSURE_NONE) {
        trust->roll = ROLL_OVER;
    } else if (trust->roll == ROLL_READY && trust->sent_answer) {
        trust->roll = ROLL_COPYING;
        check_by(trust, now);
    } else if (trust->roll == ROLL_READY && trust->looked_at != 0 && !trust->has_rivals) {
        check_by(trust, now);
    }
}

static void plan_check_in(struct trust *trust, const struct report *report, nanos now)
{
    nanos usual = interval(trust);
    nanos pause = trust_life(trust->config) / 3;
    if (is_busy(trust, now)) {
        pause = usual;
    } else if (report->is_lookout && !trust->config->is_cluster) {
        /* Only a Cluster carries a successor's notices to the old primary. Elsewhere one sidecar
         * must go on looking, or a new pod's roll call would wait for a fleet that is idle. */
        pause = usual + usual / 2;
    }
    check_by(trust, trust->sent_at + pause);
    if (trust->closure != CLOSURE_NONE || !trust->is_admitted) {
        nanos least = trust->closure == CLOSURE_ALL || trust->is_admitted ? CLOSED_POLL_GAP : 0;
        check_by(trust, now + growing_pause(trust->waiting_since, now, least + MILLISECOND, usual));
        check_by(trust, clock_max(trust->waits_until, now + TRUST_RETRY_GAP));
    }
    if (trust->stale_count > 0 && trust->look == LOOK_NONE) {
        check_by(trust, now + usual / 4);
    }
    /* Its copy may have been behind, or the check-in late, so being a witness can take several. */
    bool is_needed = trust->is_admitted && report->needs_witness && trust->closure != CLOSURE_ALL;
    trust->needed_since = !is_needed ? 0 : trust->needed_since ? trust->needed_since : now;
    if (is_needed) {
        check_by(trust, now + growing_pause(trust->needed_since, now, 0, usual));
    }
    if (trust->is_leaving && trust->roll == ROLL_OVER) {
        check_by(trust, now);
    }
}

static void take_listing(struct trust *trust, const struct report *report, nanos now)
{
    struct slots scope;
    struct slots doubted;
    slots_read(&scope, report->scope, trust->memory->slot_count);
    slots_read(&doubted, report->doubted, trust->memory->slot_count);
    if (contradicts_memory(trust, report, &scope, &doubted, now)) {
        trust->named_epoch = report->epoch;
        trust->serial = 0;
        distrust(trust, CAUSE_OLDER, now);
        return;
    }
    trust->source->scope = scope;
    trust->doubted = doubted;
    trust->named_epoch = report->epoch;
    if (report->epoch != trust->epoch) {
        adopt_epoch(trust, report, now);
    }
    trust->state = TRUST_CHECKED;
    take_look(trust, report, now);
    take_copy(trust, report);
    take_standing(trust, report, now);
    remember_slots(trust, report);
    advance_roll(trust, report, now);
    plan_check_in(trust, report, now);
    trust->checked_from = trust->sent_at;
}

/* Until the primary has said where its record is now, nothing is sent there. */
static void follow_place(struct trust *trust, int place, nanos now)
{
    trust->former_place = trust->place >= 0 ? trust->place : trust->former_place;
    trust->place = place >= 0 ? place : PLACE_UNKNOWN;
    trust->look = trust->look == LOOK_OUT ? LOOK_OUT : LOOK_NONE;
    trust->look_began = 0;
    distrust(trust, CAUSE_NONE, now);
}

static void retry(struct trust *trust, bool is_passing, nanos now)
{
    trust->failures += !is_passing || trust->sent_at - trust->retried_at < TRUST_RETRY_GAP;
    trust->retried_at = now;
    trust->check_at = now + clock_min(TRUST_RETRY_GAP * trust->failures, interval(trust));
}

static void end_check_in(struct trust *trust)
{
    trust->is_checking = false;
    /* Whether or not the others were told, the old primary is left. */
    if (trust->sent_doubt == CAUSE_MOVED) {
        trust->doubt = CAUSE_NONE;
    }
}

void trust_checked_in(struct trust *trust, const struct report *report, nanos now)
{
    end_check_in(trust);
    if (trust->state == TRUST_REPLACED || trust->state == TRUST_AWAY) {
        return;
    }
    if (report->kind == REPORT_PLACE && trust->memory->slot_count > 1) {
        follow_place(trust, report->place, now);
    }
    if (report->kind == REPORT_PLACE) {
        if (trust->place != report->place) {
            trust->source->scope.end = 0;
            retry(trust, true, now);
        }
        return;
    }
    trust->doubt = trust->doubt == trust->sent_doubt ? CAUSE_NONE : trust->doubt;
    trust->former_place = PLACE_NONE;
    trust->is_full = report->kind == REPORT_FULL;
    trust->failures = trust->is_full;
    if (report->kind == REPORT_LEFT) {
        trust->state = TRUST_LEFT;
    } else if (trust->is_full) {
        distrust(trust, CAUSE_NONE, now + SECOND);
    } else if (observe_clock(trust, report->now, trust->sent_at, now) &&
               trust->doubt == CAUSE_NONE) {
        take_listing(trust, report, now);
    }
}

void trust_check_in_failed(struct trust *trust, bool is_passing, nanos now)
{
    end_check_in(trust);
    trust->look = trust->look == LOOK_VERIFYING ? LOOK_ARRIVED : trust->look;
    if (is_passing && trust->memory->slot_count > 1) {
        follow_place(trust, PLACE_UNKNOWN, now);
    }
    retry(trust, is_passing, now);
}

void trust_written_back(struct trust *trust, nanos now)
{
    trust->roll = ROLL_READY;
    if (trust->looked_at != 0) {
        check_by(trust, now);
    }
}

/* --- Notices --- */

static void take_change(struct trust *trust, const struct notice *notice, nanos now)
{
    struct copy *copy = &trust->source->copy;
    raise_token(trust->memory, notice->highest_token);
    if (copy->base != notice->base || notice->number <= copy->changes) {
        return;
    }
    if (notice->number > copy->changes + 1) {
        trust->changes_known = notice->number;
        check_by(trust, now);
        return;
    }
    copy->changes = notice->number;
    if (notice->kind == NOTICE_JOIN) {
        copy_add(copy, notice->entry);
    } else {
        copy_remove(copy, notice->instance);
    }
}

bool trust_heard(struct trust *trust, const struct notice *notice, nanos now)
{
    if (notice->base != trust->base) {
        return false;
    }
    bool is_wanted = false;
    if (notice->kind == NOTICE_JOIN || notice->kind == NOTICE_GONE) {
        take_change(trust, notice, now);
    }
    if (notice->kind == NOTICE_JOIN || notice->kind == NOTICE_CALL) {
        /* The members that follow the newcomer in the roster's order are its witnesses. */
        size_t distance =
            copy_distance(&trust->source->copy, notice->instance, trust->config->instance);
        is_wanted = trust->is_admitted &&
                    distance < (notice->kind == NOTICE_CALL ? notice->number : FIRST_WITNESSES);
    } else if (notice->kind != NOTICE_GONE) {
        is_wanted = notice->number != trust->epoch ||
                    (notice->kind == NOTICE_OPEN && trust->closure != CLOSURE_NONE);
    }
    if (is_wanted) {
        check_by(trust, now);
    }
    return true;
}

/* --- What to do --- */

/* SplitMix64, cut to what Lua counts exactly. */
static uint64_t fresh_name(struct trust *trust)
{
    uint64_t bits = trust->random += 0x9e3779b97f4a7c15U;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
    return (bits ^ (bits >> 31)) >> 12 | 1;
}

/* A sidecar answers only where it has left every other primary of those slots for good. */
static void describe_past(struct trust *trust, struct check_in *out, nanos now)
{
    const struct slots *doubted = &trust->doubted;
    trust->has_rivals =
        trust->roll != ROLL_OVER && memory_find_rivals(trust->memory, trust->source, doubted);
    out->answers = (trust->roll == ROLL_READY || trust->roll == ROLL_COPYING) &&
                   trust->state == TRUST_CHECKED && trust->looked_at != 0 && !trust->has_rivals;
    out->sends_copies = out->answers && trust->roll == ROLL_COPYING;
    struct recollection past = memory_recall(trust->memory, trust->source, doubted,
                                             out->sends_copies ? &out->copies : NULL);
    out->answer_digest = past.digest;
    out->vouches = out->answers && now < past.vouches_until;
    out->longest_life = past.longest_life;
    out->tokens_at = past.knows_clock ? now + past.token_offset : 0;
    bool is_recent = now - past.clock_seen_at < CLOCK_MEMORY_LIVES * trust_life(trust->config);
    out->expected_at = past.knows_clock && is_recent ? now + past.clock_offset : 0;
    if (trust->has_rivals) {
        check_by(trust, now + growing_pause(trust->waiting_since, now, MILLISECOND, SECOND));
    }
}

/* A server that does not show who it is may have come back with an old roster. The leases that
 * this one lacks are over once the sidecar has watched it for as long as they can last. */
static bool may_be_alone(const struct trust *trust, bool anonymous, nanos now)
{
    return !anonymous || trust->config->trust_provider || trust->config->settle == 0 ||
           (trust->watching_since != 0 && now >= trust->watching_since + trust->longest_life);
}

static void begin_check_in(struct trust *trust, struct check_in *out, nanos now)
{
    const struct copy *copy = &trust->source->copy;
    nanos life = trust_life(trust->config);
    nanos waited = now - trust->waiting_since;
    bool anonymous = trust->identity != TRUST_IDENTITY_SHOWN || trust->is_anonymous;
    *out = (struct check_in){
        .place = trust->place,
        .former_place = trust->former_place != trust->place ? trust->former_place : PLACE_NONE,
        .epoch = trust->named_epoch,
        .serial = trust->serial,
        .fresh = fresh_name(trust),
        .doubt = trust->doubt,
        .latest = clock_after(offset_latest(&trust->offset, now),
                              trust_clock_tolerance(trust->config->ttl)),
        .same_connection = trust->checked_from != 0,
        .anonymous = anonymous,
        .is_new = trust->epoch == 0,
        .is_busy = is_busy(trust, now),
        .is_member = trust->is_admitted && now < trust_membership_end(trust->looked_at, life),
        .may_be_alone = may_be_alone(trust, anonymous, now),
        .leaves = trust->is_leaving && trust->doubt == CAUSE_NONE,
        .call = waited > WITNESS_PATIENCE
                    ? (unsigned)clock_min(waited / MILLISECOND, TRUST_ROSTER_MAX)
                    : 0,
        .copy_base = copy->base,
        .changes = copy->changes,
        .digest = copy->digest,
        .read = copy->changes < trust->changes_known,
        .highest_token = trust->memory->highest_token,
    };
    trust->check_at = NEVER;
    if (trust->closure != CLOSURE_NONE || trust->state != TRUST_CHECKED) {
        describe_past(trust, out, now);
    }
    trust->is_checking = true;
    trust->source->is_wanted = false;
    trust->sent_at = now;
    trust->sent_doubt = out->doubt;
    trust->sent_busy = out->is_busy;
    trust->sent_answer = out->answers;
    trust->sent_vouch = out->answers ? out->vouches : trust->sent_vouch;
    trust->is_marked_busy &= out->is_busy;
    trust->look = trust->look == LOOK_ARRIVED ? LOOK_VERIFYING : trust->look;
}

static bool is_due(nanos at, nanos *wake_at, nanos now)
{
    *wake_at = at > now ? clock_min(*wake_at, at) : *wake_at;
    return at <= now;
}

enum trust_action trust_next(struct trust *trust, struct check_in *check_in, nanos *wake_at,
                             nanos now)
{
    if (trust->roll == ROLL_CALLED) {
        trust->roll = ROLL_WRITING;
        trust->ask_at = now;
        return TRUST_WRITE_BACK;
    }
    if (trust->state == TRUST_AWAY || trust->state == TRUST_LEFT || !trust->is_serving) {
        return TRUST_WAIT;
    }
    if (trust->state == TRUST_REPLACED &&
        (trust->doubt == CAUSE_NONE || is_due(trust->waiting_since + TELLING_TIME, wake_at, now))) {
        trust_disconnected(trust);
        return TRUST_RECONNECT;
    }
    if (trust->roll == ROLL_WRITING && is_due(trust->ask_at, wake_at, now)) {
        trust->ask_at =
            now +
            growing_pause(trust->waiting_since, now, 2 * MILLISECOND, 4 * WRITTEN_POLL_GAP_MAX) / 4;
        return TRUST_ASK_WRITTEN;
    }
    if (trust->look == LOOK_DUE) {
        trust->look = LOOK_OUT;
        return TRUST_LOOK;
    }
    if (!trust->is_checking &&
        (trust->source->is_wanted || is_due(trust->check_at, wake_at, now))) {
        begin_check_in(trust, check_in, now);
        return TRUST_CHECK_IN;
    }
    return TRUST_WAIT;
}
