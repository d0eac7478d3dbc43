#include "sidecar/trust/verdict.h"

#include "sidecar/trust/steps.h"

/* Getting a look takes two check-ins. A look that is too old when it is reported may only mean that
 * this process was paused. So only this many stale check-ins in a row count as trouble. */
enum {
    STALE_CHECK_INS_MAX = 6
};

static bool is_open(const struct trust *trust, unsigned slot)
{
    return slots_have(&trust->source->scope, slot) &&
           (trust->closure == CLOSURE_NONE || !slots_have(&trust->doubted, slot));
}

/* With `--settle 0` the user has chosen not to wait for roll calls, nor for admission. */
static bool waits(const struct trust *trust)
{
    return trust->config->settle != 0;
}

static enum obstacle obstacle_in_server(const struct trust *trust)
{
    const struct trust_config *config = trust->config;
    if (trust->identity == TRUST_IDENTITY_MASKED && !config->trust_provider && waits(trust)) {
        return OBSTACLE_HIDDEN_FAILOVER;
    }
    if (!trust->counts_evictions && !config->allow_eviction && !config->trust_provider) {
        return OBSTACLE_HIDDEN_EVICTION;
    }
    bool is_evicting = trust->closure != CLOSURE_NONE && trust->cause == CAUSE_EVICTING;
    return is_evicting && (waits(trust) || !config->allow_eviction) ? OBSTACLE_EVICTING
                                                                    : OBSTACLE_NONE;
}

static enum obstacle obstacle_in_record(const struct trust *trust)
{
    if (trust->state == TRUST_LEFT || trust->is_leaving) {
        return OBSTACLE_LEFT;
    }
    if (trust->state != TRUST_CHECKED) {
        return trust->is_full ? OBSTACLE_FULL : OBSTACLE_UNCHECKED;
    }
    return OBSTACLE_NONE;
}

enum obstacle trust_obstacle(const struct trust *trust, enum trust_need need, unsigned slot,
                             nanos now)
{
    enum obstacle obstacle = obstacle_in_record(trust);
    if (obstacle == OBSTACLE_NONE && need == NEED_GRANT) {
        obstacle = obstacle_in_server(trust);
    }
    if (obstacle != OBSTACLE_NONE || need == NEED_RECORD) {
        return obstacle;
    }
    if (!trust_has_fresh_look(trust, now)) {
        return OBSTACLE_NO_LOOK;
    }
    if (need == NEED_GRANT && waits(trust) && !is_open(trust, slot)) {
        return OBSTACLE_CLOSED;
    }
    if (need == NEED_GRANT && waits(trust) && !trust->is_admitted) {
        return OBSTACLE_NEWCOMER;
    }
    return trust->is_marked_busy ? OBSTACLE_NONE : OBSTACLE_UNCHECKED;
}

enum obstacle trust_standing(const struct trust *trust)
{
    enum obstacle obstacle = obstacle_in_record(trust);
    obstacle = obstacle != OBSTACLE_NONE ? obstacle : obstacle_in_server(trust);
    if (obstacle != OBSTACLE_NONE) {
        return obstacle;
    }
    if (trust->failures > 0) {
        return OBSTACLE_UNCHECKED;
    }
    if (trust->looked_at == 0 || trust_is_troubled(trust)) {
        return OBSTACLE_NO_LOOK;
    }
    if (waits(trust) && trust->closure != CLOSURE_NONE) {
        return OBSTACLE_CLOSED;
    }
    return waits(trust) && !trust->is_admitted ? OBSTACLE_NEWCOMER : OBSTACLE_NONE;
}

bool trust_is_troubled(const struct trust *trust)
{
    return trust->failures > 0 || trust->stale_count >= STALE_CHECK_INS_MAX ||
           (trust->stale_count > 0 && trust->look_failed_at != 0);
}

/* Callers can make the retry of a check-in come sooner, but never so often that it floods Redis. */
static void want_check_in(struct trust *trust, bool is_retry, nanos now)
{
    trust_check_soon(trust, is_retry ? trust->sent_at + TRUST_RETRY_GAP : now);
}

static nanos await_check_in(struct trust *trust, enum obstacle obstacle, nanos now)
{
    bool is_look_coming = obstacle == OBSTACLE_NO_LOOK && trust->look != LOOK_NONE;
    /* If a check-in is in flight, the operation asks again when that is answered. */
    if (!is_look_coming && !trust->is_checking) {
        want_check_in(
            trust, trust->failures > 0 || (obstacle == OBSTACLE_NO_LOOK && trust->stale_count > 0),
            now);
    }
    bool is_retrying = trust->failures > 0 && (trust->is_checking || trust->check_at <= now);
    return !trust_is_troubled(trust) || is_retrying ? NEVER : 0;
}

enum obstacle trust_ask(struct trust *trust, const struct trust_request *request, nanos *until,
                        nanos now)
{
    trust->used_at = request->need == NEED_RECORD ? trust->used_at : now;
    if (request->need == NEED_RENEWAL || (request->need == NEED_GRANT && trust_is_known(trust))) {
        trust->leased_at = now;
    }
    enum obstacle obstacle = trust_obstacle(trust, request->need, request->slot, now);
    if (obstacle == OBSTACLE_NONE && trust->checked_from < request->doubted_at) {
        obstacle = OBSTACLE_UNCHECKED;
    }
    nanos patience = trust_patience(trust->config->ttl);
    *until = 0;
    if (obstacle == OBSTACLE_UNCHECKED || obstacle == OBSTACLE_NO_LOOK) {
        *until = await_check_in(trust, obstacle, now);
    } else if (obstacle == OBSTACLE_CLOSED && !slots_have(&trust->source->scope, request->slot)) {
        /* The slot has just arrived at this primary. One of the next check-ins begins its roll
         * call. */
        want_check_in(trust, true, now);
        *until = request->submitted_at + patience;
    } else if (obstacle == OBSTACLE_CLOSED || obstacle == OBSTACLE_NEWCOMER) {
        *until = trust->waiting_since + patience;
    }
    return obstacle;
}

uint64_t trust_counter_seen(const struct trust *trust, unsigned slot, nanos now)
{
    /* A Cluster's counters expire a TTL after the clock has passed them. */
    uint64_t counter = trust->memory->covers[slot].counter;
    nanos age = now + trust->offset.high + trust->source->lead - (nanos)counter * MICROSECOND;
    return trust->config->is_cluster && age > trust->config->ttl ? 0 : counter;
}

nanos trust_expected_clock(const struct trust *trust, nanos now)
{
    return now + trust->offset.high;
}

bool trust_is_done_leaving(const struct trust *trust)
{
    return trust->state == TRUST_LEFT || !trust->is_serving || trust->failures > 0;
}

bool trust_is_known(const struct trust *trust)
{
    return trust->is_admitted || !waits(trust);
}

bool trust_allows_spreading(const struct trust *trust, unsigned slot, nanos now)
{
    return !trust->config->is_one_of_several || !waits(trust) || trust->is_admitted ||
           now < trust->memory->covers[slot].vouches_until;
}

bool trust_shows_absence(const struct trust *trust, unsigned slot, bool has_moved, nanos now)
{
    return trust_may_have_forgotten(trust, slot)
               ? trust_allows_spreading(trust, slot, now)
               : !waits(trust) || (trust->is_admitted && !has_moved);
}

bool trust_may_have_forgotten(const struct trust *trust, unsigned slot)
{
    return waits(trust) && !is_open(trust, slot);
}

nanos trust_valid_from(const struct trust *trust, nanos submitted_at)
{
    return clock_min(submitted_at, trust->looked_at) - trust_margin(trust->config->ttl);
}
