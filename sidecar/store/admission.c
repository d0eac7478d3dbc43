#include "sidecar/store/admission.h"

#include "sidecar/store/explain.h"

static enum trust_need need_of(const struct store_op *op)
{
    if (op->verb == STORE_ACQUIRE) {
        return NEED_GRANT;
    }
    return op->verb == STORE_RENEW ? NEED_RENEWAL : NEED_RECORD;
}

static enum admission await_link(const struct primary *primary, struct store_result *refusal)
{
    refusal->message = redis_node_error(primary->node);
    return redis_node_state(primary->node) == REDIS_NODE_CONNECTING ? ADMIT_PARK : ADMIT_FAIL;
}

enum admission admission_judge(struct primary *owner, const struct primary *target,
                               const struct store_op *op, struct store_result *refusal,
                               nanos *until, nanos now)
{
    struct server *server = owner->server;
    struct trust *trust = &owner->trust;
    if (!primary_is_ready(owner) || !primary_is_ready(target)) {
        return await_link(primary_is_ready(owner) ? target : owner, refusal);
    }
    if (owner->stage != PRIMARY_IN_USE) {
        refusal->message = server->is_leaving ? "the sidecar is stopping" : owner->problem;
        return server->is_leaving || owner->meet_at != 0 ? ADMIT_FAIL : ADMIT_PARK;
    }
    unsigned slot = server_trust_slot(server, op->slot);
    struct trust_request request = {need_of(op), slot, op->submitted_at, op->doubted_at};
    enum obstacle obstacle = trust_ask(trust, &request, until, now);
    if (obstacle == OBSTACLE_NONE) {
        return ADMIT_SEND;
    }
    server_review_soon(server);
    if (obstacle == OBSTACLE_CLOSED && !slots_have(&trust->source->scope, slot)) {
        redis_refresh_routes(server->redis); /* as it may be ours that are wrong */
    }
    if (now < *until) {
        return ADMIT_PARK;
    }
    refusal->message = explain_obstacle(owner, obstacle, now);
    bool is_waiting = obstacle == OBSTACLE_CLOSED || obstacle == OBSTACLE_NEWCOMER;
    if (is_waiting && op->verb == STORE_ACQUIRE) {
        refusal->retry_after = clock_max(trust->waits_until - now, 0);
    }
    return ADMIT_FAIL;
}

bool admission_confirms(const struct primary *owner, const struct store_op *op, uint64_t epoch,
                        nanos now)
{
    unsigned slot = server_trust_slot(owner->server, op->slot);
    return owner->stage == PRIMARY_IN_USE && owner->trust.epoch == epoch &&
           trust_obstacle(&owner->trust, need_of(op), slot, now) == OBSTACLE_NONE;
}
