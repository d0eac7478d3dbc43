#include "sidecar/store/primary.h"

#include <stdio.h>

#include "common/duration.h"
#include "sidecar/process/log.h"
#include "sidecar/process/must.h"
#include "sidecar/process/timer.h"
#include "sidecar/store/arrivals.h"
#include "sidecar/store/check.h"
#include "sidecar/store/dispatch.h"
#include "sidecar/store/keys.h"

/* How soon a failed check is repeated for a caller. */
#define RETRY_INTERVAL (50 * MILLISECOND)

/* One proof that is stale when it arrives may only mean that this process was paused. */
enum {
    SLOW_CHECKS_MAX = 3
};

static bool is_ready(const struct primary *primary)
{
    return redis_node_state(primary->node) == REDIS_NODE_READY;
}

static bool has_fresh_proof(const struct primary *primary, nanos now)
{
    return primary->replicas == 0 ||
           (primary->proved_at != 0 &&
            now - primary->proved_at < check_proof_life(&primary->server->config));
}

static const char *describe_settling(struct primary *primary, nanos now)
{
    snprintf(
        primary->message, sizeof primary->message,
        "Redis at %s is settling for %s more: it is new or has restarted, and may have forgotten "
        "locks that are still held (--settle 0 turns this off, and suits a laptop)",
        redis_node_address(primary->node), duration_format(primary->settled_at - now).text);
    return primary->message;
}

static const char *describe_eviction(struct primary *primary)
{
    snprintf(primary->message, sizeof primary->message,
             "Redis at %s can evict keys, and so delete a held lock; set maxmemory-policy to "
             "noeviction, or accept the risk with --allow-eviction",
             redis_node_address(primary->node));
    return primary->message;
}

static void log_settling(struct primary *primary, nanos now)
{
    bool settling = primary->known && primary_is_settling(primary, now);
    if (settling && !primary->was_settling) {
        log_warning("%s", describe_settling(primary, now));
    } else if (!settling && primary->was_settling && primary->known) {
        log_info("Redis at %s has settled, and grants locks", redis_node_address(primary->node));
    }
    primary->was_settling = settling;
}

static void set_timer(struct primary *primary, nanos now)
{
    const struct store_config *config = &primary->server->config;
    nanos next = primary_is_settling(primary, now) ? primary->settled_at : NEVER;
    /* An idle sidecar asks Redis nothing. Without replicas no check is needed ahead of time. */
    if (primary->replicas > 0 && now - primary->used_at < config->ttl) {
        next = clock_min(next, now + check_interval(config));
    }
    if (primary->problem[0] != '\0' || primary->evicts) {
        next = clock_min(next, now + SECOND);
    }
    ev_timer_stop(primary->server->loop, &primary->timer);
    if (next != NEVER) {
        timer_set(primary->server->loop, &primary->timer, next - now + MILLISECOND);
    }
}

void primary_checked(struct primary *primary, const char *problem)
{
    nanos now = clock_now();
    if (problem && strcmp(problem, primary->problem) != 0) {
        log_warning("%s", problem);
    } else if (!problem && primary->problem[0] != '\0') {
        log_info("Redis at %s is usable again", redis_node_address(primary->node));
    }
    if (primary->evicts && !primary->did_evict) {
        log_error("%s", describe_eviction(primary));
    }
    primary->did_evict = primary->evicts;
    snprintf(primary->problem, sizeof primary->problem, "%s", problem ? problem : "");
    primary->check.running = false;
    primary->slow_checks = problem || has_fresh_proof(primary, now) ? 0 : primary->slow_checks + 1;
    primary->checked_at = now;
    log_settling(primary, now);
    set_timer(primary, now);
    arrivals_survey(primary->server, now);
    dispatch_wake(primary->server);
}

void primary_check_now(struct primary *primary, nanos now)
{
    if (is_ready(primary) && !primary->check.running && !primary->server->closing) {
        check_begin(primary, now);
    }
}

static void timer_fired(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop;
    (void)events;
    primary_check_now(timer->data, clock_now());
}

struct primary *primary_of(struct server *server, struct redis_node *node)
{
    void **data = redis_node_data(node);
    if (!*data) {
        struct primary *primary = must_allocate(calloc(1, sizeof *primary));
        primary->server = server;
        primary->node = node;
        for (size_t i = 0; i < LANES; i++) {
            list_init(&primary->lanes[i].link);
            list_init(&primary->lanes[i].waiting);
        }
        timer_init(&primary->timer, timer_fired, primary);
        *data = primary;
    }
    return *data;
}

void primary_link_changed(struct primary *primary)
{
    primary->known = primary->has_script = primary->check.running = false;
    primary->checked_at = 0;
    primary_check_now(primary, clock_now());
}

void primary_remove(struct redis_node *node)
{
    struct primary *primary = *redis_node_data(node);
    if (primary) {
        ev_timer_stop(primary->server->loop, &primary->timer);
        *redis_node_data(node) = NULL;
        free(primary);
    }
}

struct text primary_record_key(const struct primary *primary, char *out)
{
    /* It can lose its last slot during a check. Any slot's key then gets MOVED. */
    int slot = redis_node_first_slot(primary->node);
    return keys_record(&primary->server->config, primary->server->redis,
                       slot < 0 ? 0 : (uint16_t)slot, out);
}

void primary_distrust(struct primary *primary)
{
    primary->known = false;
    primary->checked_at = 0;
}

/* NULL if nothing that a check could change stands in the way of the verb. */
static const char *obstacle(struct primary *primary, enum store_verb verb, nanos now)
{
    bool extends = verb == STORE_ACQUIRE || verb == STORE_RENEW;
    if (!primary->known || (extends && !has_fresh_proof(primary, now))) {
        return primary->problem[0] != '\0'
                   ? primary->problem
                   : "Redis takes too long to prove that it is the primary; use a longer --ttl";
    }
    return verb == STORE_ACQUIRE && primary->evicts ? describe_eviction(primary) : NULL;
}

enum admission primary_admit(struct primary *primary, enum store_verb verb,
                             struct store_result *refusal, nanos now)
{
    if (!is_ready(primary)) {
        refusal->message = redis_node_error(primary->node);
        return redis_node_state(primary->node) == REDIS_NODE_CONNECTING ? ADMIT_PARK : ADMIT_FAIL;
    }
    primary->used_at = now;
    refusal->message = obstacle(primary, verb, now);
    nanos interval = check_interval(&primary->server->config);
    if (refusal->message) {
        bool failed = primary->problem[0] != '\0' || primary->evicts ||
                      primary->slow_checks >= SLOW_CHECKS_MAX;
        interval = failed ? clock_min(RETRY_INTERVAL, interval) : 0;
    }
    if (interval == 0 || now - primary->checked_at > interval) {
        primary_check_now(primary, now);
    }
    if (refusal->message) {
        return primary->check.running ? ADMIT_PARK : ADMIT_FAIL;
    }
    if (verb == STORE_ACQUIRE && primary_is_settling(primary, now)) {
        refusal->message = describe_settling(primary, now);
        refusal->retry_after = primary->settled_at - now;
        return ADMIT_FAIL;
    }
    return ADMIT_SEND;
}

bool primary_vouches(const struct primary *primary, enum store_verb verb, nanos now)
{
    return primary->known && has_fresh_proof(primary, now) &&
           (verb != STORE_ACQUIRE || (!primary->evicts && !primary_is_settling(primary, now)));
}

enum store_state primary_state(struct primary *primary, const char **why, nanos now)
{
    if (!is_ready(primary)) {
        *why = redis_node_error(primary->node);
        return redis_node_state(primary->node) == REDIS_NODE_DOWN ? STORE_UNAVAILABLE
                                                                  : STORE_CONNECTING;
    }
    if (primary->problem[0] != '\0' || primary->evicts) {
        *why = primary->evicts ? describe_eviction(primary) : primary->problem;
        return STORE_UNAVAILABLE;
    }
    if (!primary->known) {
        *why = "checking Redis";
        return STORE_CONNECTING;
    }
    *why = primary_is_settling(primary, now) ? describe_settling(primary, now) : "";
    return primary_is_settling(primary, now) ? STORE_SETTLING : STORE_READY;
}
