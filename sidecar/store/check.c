#include "sidecar/store/check.h"

#include <stdio.h>

#include "sidecar/process/log.h"
#include "sidecar/store/answer.h"
#include "sidecar/store/arrivals.h"
#include "sidecar/store/keys.h"

extern const char primary_script[];

static bool has_voters(const struct primary *primary)
{
    return redis_topology(primary->server->redis) != REDIS_SINGLE;
}

static bool has_sentinels(const struct primary *primary)
{
    return redis_topology(primary->server->redis) == REDIS_SENTINEL;
}

static bool same_primary(const struct info *known, const struct info *seen)
{
    return strcmp(known->run_id, seen->run_id) == 0 &&
           (seen->promotion[0] == '\0' || strcmp(known->promotion, seen->promotion) == 0);
}

static void fail_with(struct primary *primary, const redisReply *reply)
{
    char problem[REDIS_MESSAGE_SIZE];
    const char *error = reply->type == REDIS_REPLY_ERROR ? reply->str : "an unexpected reply";
    redis_note_error(primary->node, error);
    primary_checked(primary, answer_explain_error(error, problem));
}

static void prove(struct primary *primary, nanos at)
{
    primary->proved_at = at;
    primary_checked(primary, NULL);
}

/* --- The record --- */

/* How long ago this server became the primary, at least, if it has no record yet. */
static nanos age_without_record(const struct primary *primary, nanos now)
{
    const struct info *info = &primary->check.info;
    bool met_before = primary->began_at != 0;
    if (met_before && same_primary(&primary->identity, info)) {
        /* On a Cluster the record has only moved away with its slot. Elsewhere the data was wiped.
         */
        return redis_topology(primary->server->redis) == REDIS_CLUSTER ? now - primary->began_at
                                                                       : 0;
    }
    bool ran_beside_another = met_before && info->uptime > now - primary->proved_at;
    return info->promotion[0] != '\0' || ran_beside_another ? 0 : info->uptime;
}

static void send_record(struct primary *primary, bool as_proof, redis_reply_fn *answered)
{
    const struct check *check = &primary->check;
    nanos now = clock_now();
    char new_age[24] = "";
    char greatest_age[24] = "";
    char replicas[24];
    if (!as_proof && (check->voted || !has_voters(primary))) {
        *keys_put_number(new_age, (uint64_t)(age_without_record(primary, now) / MILLISECOND)) =
            '\0';
    }
    if (primary->proved_at != 0 && !same_primary(&primary->identity, &check->info)) {
        *keys_put_number(greatest_age, (uint64_t)((now - primary->proved_at) / MILLISECOND)) = '\0';
    }
    int count = check->voted ? check->voted_replicas : check->info.replicas;
    *keys_put_number(replicas, (uint64_t)count) = '\0';

    char key[OWN_KEY_SIZE_MAX];
    const struct text words[] = {
        text_of("EVAL"),
        text_of(primary_script),
        text_of("1"),
        primary_record_key(primary, key),
        text_of(check->info.run_id),
        text_of(check->info.promotion),
        text_of(new_age),
        text_of(greatest_age),
        text_of(replicas),
        text_of(check->voted ? "1" : "0"),
        text_of(as_proof ? "1" : "0"),
    };
    (as_proof ? redis_send_aside : redis_send)(primary->node, sizeof words / sizeof *words, words,
                                               answered, primary);
}

static bool is_record(const redisReply *reply)
{
    return reply && reply->type == REDIS_REPLY_ARRAY && reply->elements == 3;
}

static void adopt(struct primary *primary, int64_t since, nanos age, int replicas)
{
    bool same = primary->began_at != 0 && same_primary(&primary->identity, &primary->check.info);
    bool cluster = redis_topology(primary->server->redis) == REDIS_CLUSTER;
    /* A sidecar that finds a Cluster's record moved away may make it younger than we know it to be.
     */
    if (!same || (since != primary->since && !cluster)) {
        nanos now = clock_now();
        bool replaced = primary->began_at != 0;
        primary->began_at = now - age != 0 ? now - age : -1;
        primary->settled_at =
            primary->server->config.settle ? now - age + primary->server->config.settle : 0;
        if (replaced || primary_is_settling(primary, now)) {
            primary->server->events.recheck(primary->server->events.context, NULL);
        }
    }
    if (!same) {
        primary->identity = primary->check.info;
        primary->proved_at = primary->missing_since = 0;
    }
    primary->since = since;
    primary->replicas = replicas;
    bool is_news = !primary->known;
    primary->known = true;
    if (is_news) {
        primary->server->events.checked(primary->server->events.context);
    }
}

/* --- The proof --- */

static void record_read(void *argument, const redisReply *reply);

static void voted(void *argument, const struct redis_confirmation *confirmation)
{
    struct primary *primary = argument;
    struct check *check = &primary->check;
    if (redis_node_state(primary->node) != REDIS_NODE_READY) {
        return;
    }
    if (!confirmation->confirmed) {
        char problem[REDIS_MESSAGE_SIZE];
        snprintf(problem, sizeof problem, "Redis at %s may no longer be the primary: %s",
                 redis_node_address(primary->node), confirmation->why_not);
        primary_checked(primary, problem);
        return;
    }
    check->voted = true;
    check->voted_replicas = confirmation->replicas > check->info.replicas ? confirmation->replicas
                                                                          : check->info.replicas;
    /* Sentinels may promote a replica that comes later, so the primary never stops proving itself.
     */
    if (has_sentinels(primary) && check->voted_replicas == 0) {
        check->voted_replicas = 1;
    }
    if (!has_voters(primary) && check->voted_replicas < primary->replicas) {
        log_warning("Redis at %s goes on with %d of its %d replicas",
                    redis_node_address(primary->node), check->voted_replicas, primary->replicas);
    }
    send_record(primary, false, record_read);
}

static void ask_for_vote(struct primary *primary)
{
    primary->check.sent_at = clock_now();
    redis_confirm_primary(primary->node, voted, primary);
}

static void replica_is_missing(struct primary *primary)
{
    const struct store_config *config = &primary->server->config;
    nanos began_at = primary->check.began_at;
    if (primary->missing_since == 0) {
        bool followed = began_at - primary->proved_at < 2 * check_interval(config);
        primary->missing_since = followed ? primary->proved_at : began_at;
    }
    if (has_voters(primary) || clock_now() >= primary->missing_since + check_proof_life(config)) {
        ask_for_vote(primary);
        return;
    }
    char problem[REDIS_MESSAGE_SIZE];
    snprintf(
        problem, sizeof problem,
        "a replica of Redis at %s does not answer, and may be taking its place; locks go on within "
        "a sixth of the TTL if the address still leads there",
        redis_node_address(primary->node));
    primary_checked(primary, problem);
}

static void proof_written(void *argument, const redisReply *reply)
{
    ((struct primary *)argument)->check.proof_written = is_record(reply);
}

static void proof_acknowledged(void *argument, const redisReply *reply)
{
    struct primary *primary = argument;
    if (redis_node_state(primary->node) != REDIS_NODE_READY) {
        return;
    }
    bool written = reply && primary->check.proof_written;
    bool acknowledged =
        written && reply->type == REDIS_REPLY_INTEGER && reply->integer >= primary->replicas;
    /* A service that refuses WAIT manages failover itself, and has to be trusted with it. */
    bool trusted = written && reply->type == REDIS_REPLY_ERROR && !has_voters(primary) &&
                   strncmp(reply->str, "UNBLOCKED", 9) != 0 &&
                   !strstr(reply->str, "replica instances");
    if (acknowledged || trusted) {
        primary->missing_since = 0;
        prove(primary, primary->check.sent_at);
    } else {
        replica_is_missing(primary);
    }
}

static void send_proof(struct primary *primary)
{
    nanos patience = clock_min(check_interval(&primary->server->config), 200 * MILLISECOND);
    char replicas[24];
    char timeout[24];
    *keys_put_number(replicas, (uint64_t)primary->replicas) = '\0';
    *keys_put_number(timeout, (uint64_t)(patience / MILLISECOND)) = '\0';
    const struct text wait[] = {text_of("WAIT"), text_of(replicas), text_of(timeout)};
    primary->check.sent_at = clock_now();
    send_record(primary, true, proof_written);
    redis_send_aside(primary->node, 3, wait, proof_acknowledged, primary);
}

/* On a Cluster, the record's slot may be moving away, or be another primary's because the prefix
 * has a hash tag. The vote and what this sidecar knows then do without it. */
static bool is_elsewhere(struct primary *primary, const redisReply *reply)
{
    return reply->type == REDIS_REPLY_ERROR && redis_note_error(primary->node, reply->str);
}

/* While we were not looking, a replica that the record does not count may have come and been
 * promoted. Unlike a Cluster's primary, one that Sentinels have replaced never stops by itself. */
static bool may_have_missed_a_replica(const struct primary *primary)
{
    return has_sentinels(primary) &&
           (primary->proved_at == 0 || primary->check.began_at - primary->proved_at >=
                                           check_proof_life(&primary->server->config));
}

static void record_read(void *argument, const redisReply *reply)
{
    struct primary *primary = argument;
    const struct check *check = &primary->check;
    if (!reply) {
        return;
    }
    bool elsewhere = is_elsewhere(primary, reply);
    if (!check->voted &&
        (elsewhere || (reply->type == REDIS_REPLY_ARRAY && reply->elements == 0))) {
        ask_for_vote(primary);
        return;
    }
    if (elsewhere) {
        adopt(primary, 0, age_without_record(primary, clock_now()), check->voted_replicas);
        prove(primary, check->sent_at);
        return;
    }
    if (!is_record(reply)) {
        fail_with(primary, reply);
        return;
    }
    int64_t since = reply->element[0]->integer;
    int64_t age = clock_min(clock_max(reply->element[1]->integer - since, 0), INT32_MAX);
    adopt(primary, since, age * MILLISECOND, (int)reply->element[2]->integer);
    if (check->voted) {
        prove(primary, check->sent_at);
    } else if (may_have_missed_a_replica(primary)) {
        ask_for_vote(primary);
    } else if (primary->replicas == 0) {
        primary->missing_since = 0;
        prove(primary, check->began_at);
    } else if (check->info.replicas >= primary->replicas) {
        send_proof(primary);
    } else {
        replica_is_missing(primary);
    }
}

/* --- INFO --- */

static bool can_do_without_info(struct primary *primary)
{
    const struct store_config *config = &primary->server->config;
    if (config->settle == 0 && config->allow_eviction) {
        return true;
    }
    char problem[REDIS_MESSAGE_SIZE];
    snprintf(
        problem, sizeof problem,
        "Redis refuses INFO (%s), so a restart or eviction cannot be noticed; allow INFO (+info in "
        "the ACL), or accept both risks with --settle 0 --allow-eviction",
        primary->check.refusal);
    primary_checked(primary, problem);
    return false;
}

static void judge_info(struct primary *primary)
{
    const struct check *check = &primary->check;
    primary->evicts = info_evicts(&check->info) && !primary->server->config.allow_eviction;
    primary->known &= !check->info.replica && same_primary(&primary->identity, &check->info);
    if (check->info.replica) {
        fail_with(primary,
                  &(redisReply){.type = REDIS_REPLY_ERROR, .str = "READONLY it is a replica"});
        return;
    }
    if (check->info.replicas > primary->replicas) {
        primary->replicas = check->info.replicas;
    }
    if (redis_node_first_slot(primary->node) < 0) {
        /* It is receiving its first slot. It has no key for a record, and cannot fail over. */
        adopt(primary, 0, age_without_record(primary, clock_now()), 0);
        prove(primary, check->began_at);
    } else if (primary->known && primary->replicas == 0 && !has_voters(primary)) {
        prove(primary, check->began_at);
    } else {
        arrivals_share(primary);
        send_record(primary, false, record_read);
    }
}

static void info_answered(void *argument, const redisReply *reply)
{
    struct primary *primary = argument;
    struct check *check = &primary->check;
    if (!reply) {
        return;
    }
    if (reply->type == REDIS_REPLY_STRING) {
        info_read(&check->info, (struct text){reply->str, reply->len});
    } else {
        snprintf(check->refusal, sizeof check->refusal, "%s", reply->str ? reply->str : "no text");
    }
    if (--check->replies_due > 0) {
        return;
    }
    if (check->refusal[0] != '\0' && !answer_is_denial(check->refusal)) {
        fail_with(primary, &(redisReply){.type = REDIS_REPLY_ERROR, .str = check->refusal});
    } else if (check->refusal[0] == '\0' || can_do_without_info(primary)) {
        judge_info(primary);
    }
}

void check_begin(struct primary *primary, nanos now)
{
    /* Redis 6.2 takes one section at a time, and the whole of INFO costs ten times as much. */
    static const char *const sections[] = {"server", "replication", "memory"};
    primary->check = (struct check){.running = true, .began_at = now, .replies_due = 3};
    for (size_t i = 0; i < 3; i++) {
        const struct text words[] = {text_of("INFO"), text_of(sections[i])};
        redis_send(primary->node, 2, words, info_answered, primary);
    }
}
