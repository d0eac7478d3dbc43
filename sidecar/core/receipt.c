#include "sidecar/core/receipt.h"

/* A receipt is a grant_id for each name, then a kept_limits if the lease has options, and then the
 * moment of its grant, which version 0.1 left out. It never leaves the host, so it is in host
 * order. A sidecar of the next version must still read it. */
struct kept_limits {
    nanos end, notice, closed_until;
};

#define TOKEN_LIMIT (UINT64_C(1) << 53)
#define FURTHEST (400 * 24 * (3600 * SECOND))

struct text receipt_write(const struct lease *lease, char out[CORE_RECEIPT_SIZE_MAX])
{
    char *at = out;
    for (size_t i = 0; i < lease->claim_count; i++) {
        at = mempcpy(at, &lease->claims[i].grant->id, sizeof(struct grant_id));
    }
    const struct limits *limits = lease->limits;
    if (limits) {
        struct kept_limits kept = {limits->end, limits->notice, limits->closed_until};
        at = mempcpy(at, &kept, sizeof kept);
    }
    at = mempcpy(at, &lease->since, sizeof lease->since);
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
    size_t rest = request->receipt.size - ids_size;
    receipt->has_limits = rest >= sizeof kept;
    rest -= receipt->has_limits ? sizeof kept : 0;
    if (request->receipt.size < ids_size || (rest != 0 && rest != sizeof receipt->since)) {
        return false;
    }
    memcpy(receipt->ids, request->receipt.data, ids_size);
    receipt->since = 0;
    memcpy(&receipt->since, request->receipt.data + request->receipt.size - rest, rest);
    if (receipt->has_limits) {
        memcpy(&kept, request->receipt.data + ids_size, sizeof kept);
    }
    receipt->limits =
        (struct limits){kept.end, kept.notice, kept.closed_until, request->crash_delay};
    return (kept.end == NEVER || is_moment(kept.end, now)) && is_moment(kept.notice, 0) &&
           is_moment(kept.closed_until, now) && is_moment(request->held_until, now) &&
           receipt->since >= 0 && receipt->since <= now && request->token != 0 &&
           request->token < TOKEN_LIMIT;
}
