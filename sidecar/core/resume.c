#include "sidecar/core/resume.h"

#include "sidecar/core/acquire.h"
#include "sidecar/core/grant.h"
#include "sidecar/core/lock.h"

/* A receipt is a grant_id for each name and then, if the lease has options, a receipt_limits. It
 * never leaves the host, so it is in host order. A sidecar of the next version must still read it.
 */
struct receipt_limits {
    nanos end, notice, closed_until;
};

#define TOKEN_LIMIT (UINT64_C(1) << 53)
#define FURTHEST (400 * 24 * (3600 * SECOND))

struct text resume_write_receipt(const struct lease *lease, char out[CORE_RECEIPT_SIZE_MAX])
{
    char *at = out;
    for (size_t i = 0; i < lease->claim_count; i++) {
        at = mempcpy(at, &lease->claims[i].grant->id, sizeof(struct grant_id));
    }
    const struct limits *limits = lease->limits;
    if (limits) {
        struct receipt_limits kept = {limits->end, limits->notice, limits->closed_until};
        at = mempcpy(at, &kept, sizeof kept);
    }
    return (struct text){out, (size_t)(at - out)};
}

static bool is_moment(nanos moment, nanos now)
{
    return moment >= 0 && moment <= now + FURTHEST;
}

static bool read_limits(struct lease *lease, const struct core_request *request, nanos now)
{
    size_t ids_size = lease->claim_count * sizeof(struct grant_id);
    struct receipt_limits kept;
    if (request->receipt.size != ids_size + sizeof kept) {
        return request->receipt.size == ids_size;
    }
    memcpy(&kept, request->receipt.data + ids_size, sizeof kept);
    lease->limits = limits_copy(
        &(struct limits){kept.end, kept.notice, kept.closed_until, request->crash_delay});
    return (kept.end == NEVER || is_moment(kept.end, now)) && is_moment(kept.notice, 0) &&
           is_moment(kept.closed_until, now);
}

static struct grant *find_grant(const struct lock *lock, struct grant_id id)
{
    LIST_EACH (link, &lock->grants) {
        struct grant *grant = CONTAINER_OF(link, struct grant, link);
        if (grant->state != GRANT_FORGOTTEN && grant_id_equal(grant->id, id)) {
            return grant;
        }
    }
    return NULL;
}

/* A grant that this sidecar knows can be joined only as a re-entry. */
static bool join(struct grant *grant, const struct lease *lease)
{
    if (grant->state != GRANT_HELD || grant->capacity != lease->wait->terms.capacity ||
        CONTAINER_OF(grant->claims.next, struct claim, link)->lease->session != lease->session) {
        return false;
    }
    /* The key must outlive each lease on it, whichever of them came back first. */
    if (grant->limits) {
        grant->limits->end =
            clock_max(grant->limits->end, lease->limits ? lease->limits->end : NEVER);
    }
    return true;
}

static struct grant *revive(struct core *core, struct claim *claim, struct grant_id id,
                            const struct core_request *request)
{
    struct grant *grant = find_grant(claim->lock, id);
    if (grant) {
        grant->abandoned |= grant->state == GRANT_LOST;
        return join(grant, claim->lease) ? grant : NULL;
    }
    if (!lock_admits(claim->lock, request->capacity)) {
        return NULL;
    }
    grant = grant_new(core, claim->lock, request->capacity);
    grant->id = id;
    grant->limits = limits_copy(claim->lease->limits);
    grant->resuming = grant->delivered = true;
    grant_hold(core, grant, claim->lease->since, request->held_until);
    return grant;
}

void resume_begin(struct core *core, struct lease *lease, const struct core_request *request,
                  nanos now)
{
    struct wait *wait = lease->wait;
    wait->resuming = wait->sealing = true;
    wait->limit = request->answer_by;
    lease->token = request->token;
    lease->resumed = true;
    if (!read_limits(lease, request, now) || request->token == 0 || request->token >= TOKEN_LIMIT ||
        !is_moment(request->held_until, now)) {
        acquire_refuse(core, lease, CORE_INVALID,
                       "the receipt, token or validity to resume is not one that a sidecar gave",
                       now);
        return;
    }
    wait->limit = clock_min(wait->limit, request->held_until);
    for (; wait->taken < lease->claim_count; wait->taken++) {
        struct claim *claim = &lease->claims[wait->taken];
        struct grant_id id;
        memcpy(&id, request->receipt.data + wait->taken * sizeof id, sizeof id);
        struct grant *grant = now < request->held_until ? revive(core, claim, id, request) : NULL;
        if (!grant) {
            acquire_refuse(core, lease, CORE_LOST, "the lease is over, and cannot be resumed", now);
            return;
        }
        grant->token = grant->token > request->token ? grant->token : request->token;
        grant_attach(core, grant, claim, now);
        grant_write_by(core, grant, now);
    }
}
