#include "sidecar/trust/look.h"

#include "sidecar/trust/steps.h"

/* The next check-in carries this doubt to the old primary, where it begins an epoch. That makes the
 * other sidecars there look for themselves. */
static void find_successor(struct trust *trust, nanos now)
{
    trust->state = TRUST_REPLACED;
    trust->waiting_since = now;
    trust->doubt = trust->looked_at != 0 ? CAUSE_MOVED : CAUSE_NONE;
    check_by(trust, now);
}

void trust_looked(struct trust *trust, enum trust_sight sight, nanos now)
{
    bool still_counts = trust->look_began != 0 || trust->is_look_blind;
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

void look_take_report(struct trust *trust, const struct report *report, nanos now)
{
    if (report->looked != 0) {
        nanos age = clock_max(report->now - report->looked, 0);
        trust->looked_at = clock_max(trust->looked_at, clock_max(trust->sent_at - age, 1));
        trust->watching_since = trust->watching_since ? trust->watching_since : now;
    }
    bool is_fresh = trust_has_fresh_look(trust, now);
    trust->stale_count = is_fresh ? 0 : trust->stale_count + 1;
    if (trust->look == LOOK_VERIFYING) {
        trust->look = LOOK_NONE;
        if (!trust->is_look_blind && report->looked < trust->look_began) {
            find_successor(trust, now);
            return;
        }
    }
    bool is_resting = now < trust->look_failed_at + interval(trust) / 4;
    if (report->wants_look && trust->look == LOOK_NONE && !is_resting) {
        trust->look = LOOK_DUE;
        trust->is_look_blind = false;
        trust->look_began = report->now - report->now % MILLISECOND;
    } else if (!report->wants_look && is_fresh) {
        trust->look_failed_at = 0; /* another sidecar's looks are succeeding */
    }
}

void look_take_ask(struct trust *trust, nanos now)
{
    if (trust->look == LOOK_VERIFYING) {
        trust->look = LOOK_NONE;
        trust->looked_at = clock_max(trust->looked_at, trust->look_sent_at);
    }
    trust->stale_count = trust_has_fresh_look(trust, now) ? 0 : trust->stale_count + 1;
    if (trust->look == LOOK_NONE && now - trust->looked_at >= interval(trust)) {
        trust->look = LOOK_DUE;
        trust->is_look_blind = true;
    }
}
