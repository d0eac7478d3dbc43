/* A client asks for a lease, asks again, or stops waiting. */
#include "sidecar/core/lease.h"
#include "sidecar/core/refusal.h"
#include "sidecar/core/request.h"
#include "sidecar/core/resume.h"
#include "sidecar/core/wait.h"

#define WAS_RELEASED "this lease id has been released"

/* Handles a repeated acquire. The first request keeps its place and its deadline, and the repeat
 * only takes over its answer. */
static void repeat(struct core *core, struct lease *lease, const struct core_request *request,
                   const struct text *names, size_t name_count, struct core_call *call, nanos now)
{
    char receipt[CORE_RECEIPT_SIZE_MAX];
    struct core_answer answer = {CORE_CANCELLED, .message = WAS_RELEASED};
    if (lease_is_releasing(lease)) {
        /* The answer stays CANCELLED. */
    } else if (!lease_matches(lease, request, names, name_count)) {
        answer.result = CORE_INVALID;
        answer.message = "this lease id is in use for another request; choose a new one";
    } else if (lease->state == LEASE_WAITING) {
        lease_replace_call(lease, call, "a repeat of this request has taken its place");
        return;
    } else if (lease_is_valid(core, lease, now)) {
        answer = lease_describe(core, lease, receipt);
    } else {
        answer.result = CORE_LOST;
        answer.message = "this lease was granted, and has been lost since";
    }
    answer.lease_id = request->lease_id;
    call->answered(call, &answer);
}

void core_acquire(struct core_session *session, const struct core_request *request,
                  struct core_call *call, nanos now)
{
    struct core *core = session->core;
    struct text names[NAMES_PER_LEASE_MAX];
    size_t name_count = 0;
    struct core_answer refusal = {CORE_INVALID, .lease_id = request->lease_id};
    refusal.message = request_check(request, names, &name_count);
    struct lease *lease = refusal.message ? NULL : lease_find(session, request->lease_id);
    if (!refusal.message && !lease && refusal_exists(session, request->lease_id)) {
        refusal.result = CORE_CANCELLED;
        refusal.message = WAS_RELEASED;
    } else if (!refusal.message && !lease && !request->resume) {
        refusal.result = CORE_EXHAUSTED;
        refusal.message = request_check_room(core, name_count);
    }

    if (refusal.message) {
        core->stats.acquires[refusal.result] += refusal.result != CORE_CANCELLED;
        call->answered(call, &refusal);
    } else if (lease) {
        repeat(core, lease, request, names, name_count, call, now);
    } else {
        lease = wait_begin(session, request, names, name_count, call, now);
        if (request->resume) {
            resume_begin(core, lease, request, now);
        }
    }
    core_run(core, now);
}

void core_withdraw(struct core_session *session, uint64_t lease_id, nanos now)
{
    struct core *core = session->core;
    struct lease *lease = lease_find(session, lease_id);
    if (lease && lease->state == LEASE_WAITING) {
        wait_refuse(core, lease, CORE_CANCELLED, "the call was cancelled", now);
        core_run(core, now);
    }
}
