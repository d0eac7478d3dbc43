/* Decides what to do next about a primary, and what to say in a check-in. */
#include "sidecar/trust/steps.h"

/* How long the sidecar tries to tell an old primary of its successor, before it reconnects. */
#define TELLING_TIME (100 * MILLISECOND)
/* While two primaries both claim a slot, a check-in at either asks for a check-in at the other.
 * This gap keeps them from doing so without a pause. */
#define WANTED_GAP (10 * MILLISECOND)
#define WRITTEN_CHECK_IN_GAP_MAX (50 * MILLISECOND)
/* On most networks a witness answers within this time, so more witnesses are called only after
 * it. */
#define WITNESS_PATIENCE (8 * MILLISECOND)

enum {
    /* The clocks of two hosts drift apart, so a reading of Redis's clock is of use only for this
     * many times the sidecar's life. */
    CLOCK_MEMORY_LIVES = 10
};

/* A random name for an epoch. It is SplitMix64, cut to the 52 bits that Lua's numbers hold
 * exactly. */
static uint64_t fresh_name(struct trust *trust)
{
    uint64_t bits = trust->random += 0x9e3779b97f4a7c15U;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
    return (bits ^ (bits >> 31)) >> 12 | 1;
}

/* Fills in what the sidecar remembers from before the break, and its answer to the roll call. It
 * answers only once it has seen every other primary give up the doubted slots. */
static void describe_past(struct trust *trust, struct check_in *out, nanos now)
{
    const struct slots *doubted = &trust->doubted;
    bool had_rivals = trust->has_rivals;
    trust->has_rivals =
        trust->roll != ROLL_OVER && memory_find_rivals(trust->memory, trust->source, doubted);
    if (had_rivals && !trust->has_rivals && trust->roll != ROLL_OVER) {
        trust->roll = ROLL_CALLED; /* the write-back may have gone to a rival */
    }
    out->answers = (trust->roll == ROLL_READY || trust->roll == ROLL_COPYING) &&
                   trust->state == TRUST_CHECKED && trust->looked_at != 0 && !trust->has_rivals;
    out->sends_copies = out->answers && trust->roll == ROLL_COPYING;
    struct recollection past = memory_recall(trust->memory, trust->source, doubted,
                                             out->sends_copies ? &out->copies : NULL);
    out->answer_digest = past.digest;
    out->vouches = out->answers && now < past.vouches_until;
    out->longest_life = past.longest_life;
    out->tokens_at = past.knows_tokens ? now + past.token_offset : 0;
    bool is_recent = now - past.clock_seen_at < CLOCK_MEMORY_LIVES * trust_life(trust->config);
    out->expected_at = past.knows_clock && is_recent ? now + past.clock_offset : 0;
    if (trust->has_rivals) {
        check_by(trust, now + growing_pause(trust->waiting_since, now, MILLISECOND, SECOND));
    }
}

/* Whether the sidecar may admit itself if no member is left. A server without an id may have come
 * back with an old roster, which lacks some holders. Their leases are over once this sidecar has
 * watched the server for as long as a lease can last. */
static bool may_be_alone(const struct trust *trust, bool anonymous, nanos now)
{
    return !anonymous || trust->config->trust_provider ||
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
        .latest = offset_latest(&trust->offset, trust->config->ttl, now),
        .same_connection = trust->checked_from != 0,
        .anonymous = anonymous,
        .is_new = trust->epoch == 0,
        .is_busy = is_within_ttl(trust, trust->leased_at, now),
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

/* In a storm of epochs, each check-in may begin yet another epoch. So the check-ins slow down. */
static nanos next_check_in(const struct trust *trust)
{
    nanos wanted_at = trust->source->is_wanted ? trust->sent_at + WANTED_GAP : NEVER;
    nanos at = clock_min(trust->check_at, wanted_at);
    if (trust->storm < STORM_LEAST || trust->state == TRUST_REPLACED) {
        return at;
    }
    nanos rest = MILLISECOND << clock_min(trust->storm, 10);
    return clock_max(at, trust->base_met_at + clock_min(rest, interval(trust)));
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
        trust->ask_at = now + growing_pause(trust->waiting_since, now, 2 * MILLISECOND,
                                            4 * WRITTEN_CHECK_IN_GAP_MAX) /
                                  4;
        return TRUST_ASK_WRITTEN;
    }
    if (trust->look == LOOK_DUE) {
        trust->look = LOOK_OUT;
        trust->look_sent_at = now;
        return TRUST_LOOK;
    }
    if (!trust->is_checking && is_due(next_check_in(trust), wake_at, now)) {
        begin_check_in(trust, check_in, now);
        return TRUST_CHECK_IN;
    }
    return TRUST_WAIT;
}
