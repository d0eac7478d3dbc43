#include "sidecar/store/explain.h"

#include "common/duration.h"
#include "sidecar/process/log.h"
#include "sidecar/trust/timing.h"

#define SAY(primary, format, ...)                                                                  \
    (snprintf((primary)->message, sizeof(primary)->message, "Redis at %s " format,                 \
              redis_node_address((primary)->node), ##__VA_ARGS__),                                 \
     text_repair_utf8((primary)->message, strlen((primary)->message)), (primary)->message)

#define SETTLING_LOG_GAP (2 * SECOND)

enum {
    NAMES_SHOWN = 5 /* as in lua/record/epoch.lua */
};

static const char *describe_cause(const struct trust *trust)
{
    static const char *const causes[CAUSES] = {
        [CAUSE_NONE] = "a sidecar found a break",
        [CAUSE_EMPTY] = "it has lost its data",
        [CAUSE_REPLACED] = "it has restarted or been replaced",
        [CAUSE_OLDER] = "its data is older than what a sidecar has seen",
        [CAUSE_CLOCK] = "its clock has stepped",
        [CAUSE_EVICTION] = "it has evicted keys",
        [CAUSE_EVICTING] = "it keeps evicting keys",
        [CAUSE_CONNECTION] = "a connection broke, and it does not show whether it has restarted",
        [CAUSE_MOVED] = "its address has led to another server",
        [CAUSE_LONGER] = "a sidecar with a longer --settle has joined",
        [CAUSE_SLOTS] = "slots have moved to it",
    };
    bool may_be_new = trust->cause == CAUSE_EMPTY && trust->epochs_met == 0;
    return may_be_new ? "this is its first use, or it has lost its data" : causes[trust->cause];
}

static const char *describe_closed(struct primary *primary, struct duration_text remaining)
{
    const struct trust *trust = &primary->trust;
    if (trust->closure == CLOSURE_NONE) {
        return SAY(primary, "is settling: the lock's slot is moving");
    }
    char others[32] = "";
    if (trust->awaited > NAMES_SHOWN) {
        snprintf(others, sizeof others, " and %u more", trust->awaited - NAMES_SHOWN);
    }
    bool has_names = trust->awaited > 0 && trust->awaited_names[0] != '\0';
    return SAY(
        primary,
        "is settling for up to %s more: %s, so %s may be held that it does not know of, and %s%s%s",
        remaining.text, describe_cause(trust),
        trust->closure == CLOSURE_SOME ? "locks in those slots" : "locks",
        has_names ? "it waits for " : "no sidecar can vouch that there are none",
        has_names ? trust->awaited_names : "", has_names ? others : "");
}

static const char *describe_newcomer(struct primary *primary, struct duration_text remaining)
{
    const struct trust *trust = &primary->trust;
    const struct copy *copy = &trust->source->copy;
    char names[TRUST_NAMES_SIZE] = "";
    for (size_t i = 0, shown = 0, used = 0; i < copy->count && shown < NAMES_SHOWN; i++) {
        if (copy->entries[i].instance != trust->config->instance) {
            snprintf(names + used, sizeof names - used, "%s%s", shown++ ? ", " : "",
                     copy->entries[i].identity);
            used = strlen(names);
        }
    }
    if (names[0] != '\0' || !trust->is_anonymous) {
        return SAY(primary,
                   "is settling for up to %s more for this sidecar: no other has answered to admit "
                   "it, and it waits for %s",
                   remaining.text, names[0] != '\0' ? names : "their leases to end");
    }
    return SAY(primary,
               "is settling for up to %s more for this sidecar: it does not show whether it has "
               "restarted, and no other sidecar is there to say",
               remaining.text);
}

static const char *describe(struct primary *primary, enum obstacle obstacle, nanos remaining)
{
    bool has_problem = primary->problem[0] != '\0';
    switch (obstacle) {
    case OBSTACLE_NONE:
        return "";
    case OBSTACLE_UNCHECKED:
        return has_problem ? primary->problem : "checking Redis";
    case OBSTACLE_NO_LOOK:
        if (!has_problem && trust_is_troubled(&primary->trust)) {
            return SAY(primary,
                       "takes too long to prove that it is the primary; use a longer --ttl");
        }
        return has_problem ? primary->problem : "checking Redis";
    case OBSTACLE_CLOSED:
        return describe_closed(primary, duration_format(remaining));
    case OBSTACLE_NEWCOMER:
        return describe_newcomer(primary, duration_format(remaining));
    case OBSTACLE_EVICTING:
        return SAY(primary,
                   "keeps evicting keys, which can delete a held lock; give it more memory "
                   "or set maxmemory-policy to noeviction, or accept the risk with "
                   "--allow-eviction");
    case OBSTACLE_HIDDEN_EVICTION:
        return SAY(primary, "shows scripts no evicted_keys in INFO, so an eviction cannot be seen; "
                            "allow INFO (+info in the ACL), or accept that with --trust-provider");
    case OBSTACLE_HIDDEN_FAILOVER:
        if (primary->refuses_info) {
            return SAY(primary, "refuses INFO, so a restart, a failover or an eviction cannot be "
                                "seen; allow INFO (+info in the ACL), or accept that with "
                                "--trust-provider");
        }
        return SAY(primary, "is behind a proxy that hides which server answers, so a failover "
                            "cannot be seen; accept that with --trust-provider");
    case OBSTACLE_FULL:
        return SAY(primary,
                   "lists %d sidecars, which is the limit; give some of them another "
                   "--prefix or Redis",
                   TRUST_ROSTER_MAX);
    case OBSTACLE_LEFT:
        break;
    }
    return "the sidecar is stopping";
}

const char *explain_obstacle(struct primary *primary, enum obstacle obstacle, nanos now)
{
    return describe(primary, obstacle, clock_max(primary->trust.waits_until - now, 0));
}

static enum store_state state_for(const struct primary *primary, enum obstacle obstacle)
{
    if (obstacle == OBSTACLE_UNCHECKED || obstacle == OBSTACLE_NO_LOOK) {
        bool is_troubled = primary->stage == PRIMARY_IN_USE ? trust_is_troubled(&primary->trust)
                                                            : primary->meet_at;
        return is_troubled ? STORE_UNAVAILABLE : STORE_CONNECTING;
    }
    if (obstacle == OBSTACLE_CLOSED || obstacle == OBSTACLE_NEWCOMER) {
        return STORE_SETTLING;
    }
    return obstacle == OBSTACLE_NONE ? STORE_READY : STORE_UNAVAILABLE;
}

static enum obstacle standing(const struct primary *primary)
{
    if (primary->stage == PRIMARY_IN_USE) {
        return trust_standing(&primary->trust);
    }
    return primary_serves(primary) ? OBSTACLE_UNCHECKED : OBSTACLE_NONE;
}

/* The state of a connected primary. The trust speaks first of a server that it refuses for good,
 * and the trial of one that refuses locks. */
static enum store_state judge(struct primary *primary, const char **why, nanos remaining)
{
    enum obstacle obstacle = standing(primary);
    enum store_state state = state_for(primary, obstacle);
    *why = describe(primary, obstacle, remaining);
    if (primary->stage != PRIMARY_IN_USE || !primary_serves(primary) ||
        obstacle >= OBSTACLE_EVICTING) {
        return state;
    }
    if (primary->trial.verdict == TRIAL_REFUSED) {
        *why = primary->trial.refusal;
        return STORE_UNAVAILABLE;
    }
    if (primary->trial.verdict == TRIAL_UNTRIED && state == STORE_READY) {
        *why = "checking Redis";
        return STORE_CONNECTING;
    }
    return state;
}

enum store_state explain_state(struct primary *primary, const char **why, nanos now)
{
    if (!primary_is_ready(primary) && primary_serves(primary)) {
        *why = redis_node_error(primary->node);
        return redis_node_state(primary->node) == REDIS_NODE_DOWN ? STORE_UNAVAILABLE
                                                                  : STORE_CONNECTING;
    }
    return judge(primary, why, clock_max(primary->trust.waits_until - now, 0));
}

static void log_state(struct primary *primary, nanos now)
{
    const char *address = redis_node_address(primary->node);
    const char *why;
    enum store_state state = explain_state(primary, &why, now);
    if (state == STORE_READY) {
        log_info("Redis at %s %s", address,
                 primary->logged_state == STORE_SETTLING ? "has settled, and grants locks"
                                                         : "grants locks again");
    } else if (strstr(why, address)) {
        bool lasts = standing(primary) >= OBSTACLE_EVICTING;
        log_write(lasts ? LOG_LEVEL_ERROR : LOG_LEVEL_WARNING, "%s", why);
    } else {
        log_warning("Redis at %s refuses locks: %s", address, why);
    }
    primary->logged_state = state;
}

nanos explain_in_log(struct primary *primary, nanos now)
{
    const struct trust *trust = &primary->trust;
    if (trust->epoch != primary->logged_epoch && trust->epochs_met > 0) {
        log_info("Redis at %s has begun a new epoch: %s", redis_node_address(primary->node),
                 describe_cause(trust));
    }
    primary->logged_epoch = trust->epoch;
    if (!primary_is_ready(primary) || standing(primary) == OBSTACLE_LEFT) {
        return NEVER;
    }
    /* Without the time that remains, which changes at every call. */
    const char *news;
    enum store_state state = judge(primary, &news, 0);
    nanos matters_at = trust->waiting_since + trust_patience(primary->server->config.ttl);
    if (state == STORE_SETTLING && now < matters_at) {
        return matters_at;
    }
    if (state == STORE_CONNECTING || strcmp(news, primary->logged) == 0) {
        return NEVER;
    }
    /* In a large fleet the awaited pods change all the time. */
    if (state == STORE_SETTLING && now < primary->settling_logged_at + SETTLING_LOG_GAP) {
        return primary->settling_logged_at + SETTLING_LOG_GAP;
    }
    primary->settling_logged_at = state == STORE_SETTLING ? now : 0;
    snprintf(primary->logged, sizeof primary->logged, "%s", news);
    log_state(primary, now);
    return NEVER;
}
