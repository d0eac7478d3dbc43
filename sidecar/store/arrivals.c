#include "sidecar/store/arrivals.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/duration.h"
#include "sidecar/redis/reply.h"
#include "sidecar/store/keys.h"

extern const char slots_script[];

static bool can_settle(const struct server *server)
{
    return server->config.settle > 0 && redis_topology(server->redis) == REDIS_CLUSTER;
}

static nanos opening_for(struct opening opening, nanos routed_at)
{
    return routed_at <= opening.routed_by ? opening.at : NEVER;
}

/* By what this sidecar has seen itself. */
static nanos opens_at(const struct server *server, nanos routed_at)
{
    return routed_at <= server->open_if_routed_by
               ? 0
               : clock_min(routed_at + server->config.settle,
                           opening_for(server->survey, routed_at));
}

static nanos lost_shard_settles_at(const struct server *server)
{
    nanos shrunk_at = redis_shards(server->redis).shrunk_at;
    return clock_max(server->lost_shard_settles_at,
                     shrunk_at ? shrunk_at + server->config.settle : 0);
}

/* NULL if it serves no slot. */
static struct primary *shard_at(struct server *server, size_t index)
{
    struct redis_node *node = redis_node_at(server->redis, index);
    return redis_node_first_slot(node) >= 0 ? primary_of(server, node) : NULL;
}

void arrivals_survey(struct server *server, nanos now)
{
    if (!can_settle(server)) {
        return;
    }
    if (now >= server->survey.at) {
        server->open_if_routed_by = server->survey.routed_by;
    }
    struct opening survey = {NEVER, lost_shard_settles_at(server)};
    for (size_t i = 0; i < redis_node_count(server->redis); i++) {
        const struct primary *shard = shard_at(server, i);
        if (shard) {
            survey.routed_by = clock_min(survey.routed_by, shard->proved_at);
            survey.at = clock_max(survey.at, shard->settled_at);
        }
    }
    if (survey.routed_by != NEVER && survey.routed_by > server->survey.routed_by) {
        server->survey = survey;
    }
}

/* --- The record --- */

static void shared(void *argument, const redisReply *reply)
{
    struct primary *primary = argument;
    struct server *server = primary->server;
    long long wait = reply_number(reply_at(reply, 0));
    long long shrunk_ago = reply_number(reply_at(reply, 1));
    nanos now = clock_now();
    /* Stale routes would go on undoing what the other sidecars record. */
    if (reply_number(reply_at(reply, 2)) == 1) {
        redis_refresh_routes(server->redis);
    }
    if (wait >= 0) {
        primary->slots = (struct opening){primary->check.slots_routed_by,
                                          now + clock_min(wait, INT32_MAX) * MILLISECOND};
    }
    if (shrunk_ago >= 0 && shrunk_ago <= server->config.settle / MILLISECOND) {
        server->lost_shard_settles_at = clock_max(
            server->lost_shard_settles_at, now - shrunk_ago * MILLISECOND + server->config.settle);
    }
}

void arrivals_share(struct primary *primary)
{
    const struct server *server = primary->server;
    if (!can_settle(server)) {
        return;
    }
    nanos now = clock_now();
    struct redis_slots slots = redis_node_slots(primary->node);
    struct redis_shards shards = redis_shards(server->redis);
    primary->check.slots_routed_by = slots.routed_by;

    char key[OWN_KEY_SIZE_MAX];
    char digest[INFO_ID_SIZE + 24];
    char wait[24];
    char count[24];
    char shrunk_ago[24] = "";
    snprintf(digest, sizeof digest, "%s:%" PRIx64, primary->check.info.run_id, slots.digest);
    nanos remaining = clock_max(opens_at(server, slots.routed_by) - now, 0);
    *keys_put_number(wait, (uint64_t)((remaining + MILLISECOND - 1) / MILLISECOND)) = '\0';
    *keys_put_number(count, shards.count) = '\0';
    if (shards.shrunk_at != 0 && now - shards.shrunk_at < server->config.settle) {
        *keys_put_number(shrunk_ago, (uint64_t)((now - shards.shrunk_at) / MILLISECOND)) = '\0';
    }
    const struct text words[] = {
        text_of("EVAL"), text_of(slots_script), text_of("1"),   primary_record_key(primary, key),
        text_of(digest), text_of(wait),         text_of(count), text_of(shrunk_ago),
    };
    redis_send(primary->node, sizeof words / sizeof *words, words, shared, primary);
}

/* --- Admission --- */

/* False if some primary cannot give one now. It is checked again without being asked. */
static bool ask_for_proofs(struct server *server, nanos since, nanos now)
{
    bool coming = true;
    for (size_t i = 0; i < redis_node_count(server->redis); i++) {
        struct primary *shard = shard_at(server, i);
        if (!shard || shard->proved_at >= since) {
            continue;
        }
        if (shard->problem[0] != '\0' || redis_node_state(shard->node) == REDIS_NODE_DOWN) {
            coming = false;
        } else {
            primary_check_now(shard, now);
        }
    }
    return coming;
}

enum admission arrivals_admit(struct primary *primary, uint16_t slot, struct store_result *refusal,
                              nanos now)
{
    struct server *server = primary->server;
    nanos routed_at = redis_slot_routed_at(server->redis, slot);
    nanos recorded = opening_for(primary->slots, routed_at);
    if (!can_settle(server) || now >= recorded || now >= opens_at(server, routed_at)) {
        return ADMIT_SEND;
    }
    arrivals_survey(server, now);
    nanos opens = clock_min(recorded, opens_at(server, routed_at));
    if (now >= opens) {
        return ADMIT_SEND;
    }
    bool surveyed = routed_at <= server->survey.routed_by;
    if (!surveyed && ask_for_proofs(server, routed_at, now)) {
        return ADMIT_PARK;
    }
    snprintf(primary->message, sizeof primary->message,
             "the lock's slot is settling at %s for up to %s more: it may have come from a primary "
             "that %s, and that may have forgotten locks that are still held",
             redis_node_address(primary->node), duration_format(opens - now).text,
             surveyed ? "is new, has restarted or has left the Cluster" : "cannot be checked");
    refusal->message = primary->message;
    refusal->retry_after = surveyed ? opens - now : 0;
    return ADMIT_FAIL;
}
