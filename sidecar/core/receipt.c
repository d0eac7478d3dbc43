#include "sidecar/core/receipt.h"

#include "sidecar/core/timeline.h"

/* A receipt is a grant_id for each name, and then a kept_limits. Version 0.1 left that out for a
 * lease without options. A receipt never leaves the host, so it is in the host's byte order.
 * Sidecars of neighbouring versions must read each other's receipts, and 0.1 accepts no other
 * size. */
struct kept_limits {
    nanos end;
    nanos notice;       /* before `end` if there is one, and else by the TTL; 0 from version 0.1 */
    nanos closed_until; /* the moment of the grant, plus its min_hold if it has any */
};

#define TOKEN_LIMIT (UINT64_C(1) << 53)
#define FURTHEST (400 * 24 * (3600 * SECOND))

struct text receipt_write(const struct lease *lease, char out[CORE_RECEIPT_SIZE_MAX])
{
    char *at = out;
    for (size_t i = 0; i < lease->claim_count; i++) {
        at = mempcpy(at, &lease->claims[i].grant->id, sizeof(struct grant_id));
    }
    const struct limits limits = lease->limits ? *lease->limits : (struct limits){.end = NEVER};
    nanos notice =
        limits.end == NEVER ? timeline_notice(lease->session->core->config.ttl) : limits.notice;
    struct kept_limits kept = {limits.end, notice,
                               limits.closed_until ? limits.closed_until : lease->since};
    at = mempcpy(at, &kept, sizeof kept);
    return (struct text){out, (size_t)(at - out)};
}

static bool is_moment(nanos moment, nanos now)
{
    return moment >= 0 && moment <= now + FURTHEST;
}

bool receipt_read(struct receipt *receipt, const struct core_request *request, size_t name_count,
                  nanos now)
{
    size_t ids_size = name_count * sizeof(struct grant_id);
    struct kept_limits kept = {NEVER, 0, 0};
    if (request->receipt.size == ids_size + sizeof kept) {
        memcpy(&kept, request->receipt.data + ids_size, sizeof kept);
    } else if (request->receipt.size != ids_size) {
        return false;
    }
    if ((kept.end != NEVER && !is_moment(kept.end, now)) || !is_moment(kept.notice, 0) ||
        !is_moment(kept.closed_until, now) || !is_moment(request->held_until, now) ||
        request->token == 0 || request->token >= TOKEN_LIMIT) {
        return false;
    }
    memcpy(receipt->ids, request->receipt.data, ids_size);
    receipt->limits =
        (struct limits){kept.end, kept.end == NEVER ? 0 : kept.notice, kept.closed_until,
                        request->crash_delay, .once = request->once};
    receipt->has_limits = kept.end != NEVER || kept.closed_until > now || request->min_hold > 0 ||
                          request->crash_delay > 0 || request->once > 0;
    receipt->notice = kept.notice;
    nanos since = kept.closed_until - request->min_hold;
    receipt->since = since > 0 && since <= now ? since : 0;
    return true;
}
