#include "sidecar/core/resume.h"

#include "sidecar/core/lease.h"
#include "sidecar/core/lock.h"
#include "sidecar/core/receipt.h"
#include "sidecar/core/refusal.h"
#include "sidecar/core/timeline.h"
#include "sidecar/core/wait.h"

static struct grant *revive(struct core *core, struct claim *claim, struct grant_id id,
                            const struct core_request *request, nanos now)
{
    struct grant *known = lock_find_grant(claim->lock, id);
    if (known) {
        return grant_rejoin(known, claim->lease, request->capacity) ? known : NULL;
    }
    return lock_admits(claim->lock, request->capacity) && !refusal_has_grant(claim->lease, id)
               ? grant_resume(core, claim->lock, id, request, claim->lease->limits, now)
               : NULL;
}

/* Held exclusive leases are resumed first. So one that finds a grant of its own shared has been
 * unlocked, and is resumed only to be released. Its refusal keeps no key in place. */
static bool was_unlocked(const struct lease *lease, const struct receipt *receipt)
{
    for (size_t i = 0; i < lease->claim_count && !lease->is_shared; i++) {
        const struct grant *known = lock_find_grant(lease->claims[i].lock, receipt->ids[i]);
        if (known && known->capacity == CAPACITY_SHARED) {
            return true;
        }
    }
    return false;
}

/* The owner's other leases may be resumed before this one or after it. Neither may free a name. */
static void refuse(struct core *core, struct lease *lease, const struct receipt *receipt,
                   enum core_result result, const char *message, nanos now)
{
    for (size_t i = 0; i < lease->claim_count; i++) {
        struct grant *known = lock_find_grant(lease->claims[i].lock, receipt->ids[i]);
        if (known) {
            grant_keep_for(known, lease);
        }
        refusal_add_grant(lease, receipt->ids[i], now);
    }
    wait_refuse(core, lease, result, message, now);
}

void resume_begin(struct core *core, struct lease *lease, const struct core_request *request,
                  nanos now)
{
    struct receipt receipt;
    if (!receipt_read(&receipt, request, lease->claim_count, now)) {
        wait_refuse(core, lease, CORE_INVALID,
                    "the receipt, token or validity to resume is not one that a sidecar gave", now);
        return;
    }
    lease_resume(lease, request->token, receipt.has_limits ? &receipt.limits : NULL, receipt.since);
    if (was_unlocked(lease, &receipt)) {
        wait_refuse(core, lease, CORE_LOST, "the lock has been resumed as shared", now);
        return;
    }
    /* Resumed leases have a higher limit, so that new leases cannot crowd them out. */
    if (core->load.operations.count > (size_t)2 * CORE_CLAIMS_MAX) {
        refuse(core, lease, &receipt, CORE_EXHAUSTED,
               "the sidecar has too many names in leases to resume this one; release some", now);
        return;
    }
    nanos longest = clock_min(core->config.ttl, receipt.limits.end - now);
    bool grows = receipt.notice != 0 && receipt.notice < timeline_notice(longest);
    for (size_t i = 0; i < lease->claim_count; i++) {
        struct grant *grant = now < request->held_until
                                  ? revive(core, &lease->claims[i], receipt.ids[i], request, now)
                                  : NULL;
        if (!grant) {
            refuse(core, lease, &receipt, CORE_LOST, "the lease is over, and cannot be resumed",
                   now);
            return;
        }
        if (grows && grant->state == GRANT_RESUMING) {
            grant_rewrite(core, grant, UNWRITTEN_TTL, now);
        }
        wait_take_back(core, lease, grant, now);
    }
}
