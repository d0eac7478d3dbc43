/* Handles the report, which is the record's reply to a check-in. */
#include <stdio.h>

#include "sidecar/trust/look.h"
#include "sidecar/trust/steps.h"

#define CLOSED_CHECK_IN_GAP (100 * MILLISECOND)

/* Whether the report contradicts what this sidecar remembers of its slots, which means that the
 * record is an old one. There are two signs. The epoch's wait began before the sidecar's last look
 * in the previous epoch. Or the epoch has opened without this sidecar's answer, although the
 * sidecar was still a member.
 *
 * A record that was known through a trust that has ended cannot be checked, and is doubted too. */
static bool contradicts_memory(const struct trust *trust, const struct report *report,
                               const struct slots *scope, const struct slots *doubted, nanos now)
{
    nanos counted_by = report->counted ? now - (report->now - report->counted) : now;
    counted_by += 2 * trust_clock_tolerance(trust->config->ttl) + (now - counted_by) / 100;
    nanos life = trust_life(trust->config);
    SLOTS_EACH (slot, scope) {
        const struct cover *cover = &trust->memory->covers[slot];
        if (cover->base == report->base && trust->epoch == 0) {
            return true;
        }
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

/* Counts base epochs that come in quick succession, and returns the cause of this epoch. A server
 * that keeps evicting its own record cannot count that, so the sidecar does. */
static enum cause count_storm(struct trust *trust, const struct report *report, nanos now)
{
    bool is_soon = trust->base_met_at != 0 && now - trust->base_met_at < 3 * interval(trust);
    trust->storm = is_soon ? trust->storm + 1 : 0;
    trust->base_met_at = now;
    if (report->cause != CAUSE_EMPTY || trust->epoch == 0 || report->evicted <= trust->evicted) {
        return report->cause;
    }
    return trust->storm >= STORM_LEAST ? CAUSE_EVICTING : CAUSE_EVICTION;
}

static void adopt_epoch(struct trust *trust, const struct report *report, nanos now)
{
    trust->cause = report->cause;
    if (report->base != trust->base) {
        trust->cause = count_storm(trust, report, now);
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
    trust->epoch_met_at = now;
    trust->base = report->base;
    trust->roll = report->closure == CLOSURE_NONE ? ROLL_OVER : ROLL_CALLED;
    trust->waiting_since = now;
}

/* Updates the copy of the roster. The copy from before the break is kept until this sidecar has
 * answered, because the answer is made from it. */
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

/* Updates what this sidecar can say of each slot in the next roll call. */
static void remember_slots(struct trust *trust, const struct report *report, nanos now)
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
        /* A record that has migrated here with its slot belongs to another primary. The next
         * check-in deletes it. */
        bool has_arrived = cover->source != trust->source;
        if (has_arrived && cover->had_record) {
            trust->former_place = (int)slot;
        }
        cover->had_record = (int)slot == trust->place || (cover->had_record && !has_arrived);
        memory_cover(trust->memory, slot, trust->source);
    }
    /* Nothing is granted in a slot that is waiting for its roll call. So a sidecar that could vouch
     * for the slot still can. */
    struct slots waiting;
    slots_read(&waiting, report->waiting, trust->memory->slot_count);
    SLOTS_EACH (slot, &waiting) {
        struct cover *cover = &trust->memory->covers[slot];
        if (trust->is_admitted && now < cover->vouches_until) {
            cover->vouches_until = clock_max(cover->vouches_until, membership_end);
        }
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
    trust->evicted = report->evicted;
    trust->is_admitted = report->is_admitted && source->copy.base == report->base;
    trust->is_marked_busy = trust->sent_busy;
    trust->waits_until = now + (report->until - report->now);
    trust->awaited = report->closure == CLOSURE_NONE ? 0 : report->awaited;
    snprintf(trust->awaited_names, sizeof trust->awaited_names, "%.*s",
             TEXT_ARGS(report->awaited_names));
    memory_raise_token(trust->memory, report->highest_token);
    if (report->closure == CLOSURE_NONE) {
        source->clock_offset = trust->offset.low;
        source->lead = report->lead;
        source->clock_seen_at = now;
        source->knows_tokens = false;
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
    if (is_within_ttl(trust, trust->used_at, now)) {
        pause = usual;
    } else if (report->is_lookout && !trust->config->is_cluster) {
        /* Only in a Cluster do a new primary's notices reach the clients of the old primary.
         * Elsewhere, one sidecar must go on looking even if the fleet is idle. Otherwise a pod that
         * starts on the new primary would wait in vain for the fleet to answer its roll call. */
        pause = usual + usual / 2;
    }
    check_by(trust, trust->sent_at + pause);
    if (trust->closure != CLOSURE_NONE || !trust->is_admitted) {
        nanos least = trust->closure == CLOSURE_ALL || trust->is_admitted ? CLOSED_CHECK_IN_GAP : 0;
        /* The record announces its opening, so the sidecars of a large fleet can ask less often
         * once they have answered. */
        least += report->has_answered && trust->closure != CLOSURE_NONE
                     ? (nanos)trust->source->copy.count * MILLISECOND
                     : 0;
        check_by(trust, now + growing_pause(trust->waiting_since, now, least + MILLISECOND, usual));
        check_by(trust, clock_max(trust->waits_until, now + TRUST_RETRY_GAP));
    }
    if (trust->stale_count > 0 && trust->look == LOOK_NONE) {
        check_by(trust, now + usual / 4);
    }
    /* Being a witness can take several check-ins, as the copy may have been behind or the check-in
     * late. */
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
    look_take_report(trust, report, now);
    take_copy(trust, report);
    take_standing(trust, report, now);
    remember_slots(trust, report, now);
    advance_roll(trust, report, now);
    plan_check_in(trust, report, now);
    trust->checked_from = trust->sent_at;
}

/* The record has moved to another slot. No lock operation is sent until a check-in has found it
 * there. */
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
    /* The sidecar leaves an old primary after one attempt to tell the others there, even if the
     * attempt failed. */
    if (trust->sent_doubt == CAUSE_MOVED) {
        trust->doubt = CAUSE_NONE;
    }
}

bool trust_is_too_slow(const struct trust *trust, const struct report *report, nanos now)
{
    return report->kind == REPORT_LISTED &&
           offset_is_too_rough(trust->offset, report->now, trust->sent_at, trust->config->ttl, now);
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
    } else {
        if (observe_clock(trust, report->now, trust->sent_at, now) && trust->doubt == CAUSE_NONE) {
            take_listing(trust, report, now);
        }
        /* Even a report that is not trusted shows how high other pods' tokens may be. */
        memory_note_tokens(trust->source, trust->offset.low + report->lead);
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

/* If all locks share the record's slot, nothing can be granted until that slot has finished moving,
 * and its new primary then begins an epoch. So leases may still be renewed, although the sidecar's
 * listing on the roster cannot be. */
void trust_record_has_gone_ahead(struct trust *trust, nanos now)
{
    if (trust->memory->slot_count > 1 || trust->state != TRUST_CHECKED || trust->looked_at == 0) {
        trust_check_in_failed(trust, true, now);
        return;
    }
    end_check_in(trust);
    look_take_ask(trust, now);
    trust->checked_from = trust->sent_at;
    trust->is_marked_busy = trust->sent_busy;
    check_by(trust, trust->sent_at + interval(trust));
}
