/* Release and downgrade: a holder gives up its lease, or makes it shared. */
#include "sidecar/core/hand_over.h"
#include "sidecar/core/lease.h"
#include "sidecar/core/refusal.h"
#include "sidecar/core/succession.h"
#include "sidecar/core/wait.h"

static void release(struct core *core, struct lease *lease, struct core_call *call, nanos now)
{
    bool was_over = lease->state == LEASE_OVER;
    /* The release of a lost lease does not wait for Redis. Its answer is LOST in any case, and
     * Redis is probably not answering. */
    bool watches = lease_begin_release(core, lease, call, now) && call;
    for (size_t i = 0; i < lease->claim_count && !was_over; i++) {
        if (!hand_over_released(core, &lease->claims[i], now)) {
            grant_detach(core, &lease->claims[i], watches ? LEAVING_WATCHING : LEAVING_RELEASED,
                         now);
        }
    }
    if (!was_over) {
        core->events->ended(lease->session->owner, lease->id, true);
    }
    lease_review(core, lease, now);
}

static void pass_on(struct core *core, struct lease *lease, struct lease *heir,
                    struct core_call *call, nanos now)
{
    struct grant *grant = lease->claims[0].grant;
    uint64_t token = lease->token + 1;
    lease_begin_release(core, lease, call, now);
    grant_vacate(core, &lease->claims[0]);
    grant_hand_over(core, grant, token);
    core->events->ended(lease->session->owner, lease->id, true);
    wait_inherit(core, heir, grant, token, now);
    lease_review(core, lease, now);
}

static void cancel(struct core *core, struct lease *lease, nanos now)
{
    if (lease->wait->state == WAIT_RESUMING) {
        lease_detach(core, lease, LEAVING_RELEASED, now);
    }
    refusal_add(lease->session, lease->id, now);
    wait_refuse(core, lease, CORE_CANCELLED, "the wait was cancelled by a release", now);
}

void core_disown(struct core_session *session, uint64_t lease_id)
{
    struct lease *lease = lease_find(session, lease_id);
    bool has_grants = lease && (lease->state == LEASE_HELD || lease->state == LEASE_LOST);
    for (size_t i = 0; has_grants && i < lease->claim_count; i++) {
        grant_disown(lease->claims[i].grant);
    }
}

void core_keep_closed(struct core_session *session, uint64_t lease_id)
{
    struct lease *lease = lease_find(session, lease_id);
    for (size_t i = 0; lease && lease->is_resumed && i < lease->claim_count; i++) {
        if (lease->claims[i].grant) {
            grant_keep_for(lease->claims[i].grant, lease);
        }
    }
}

void core_release(struct core_session *session, uint64_t lease_id, struct core_call *call,
                  nanos now)
{
    core_release_to(session, lease_id, NULL, call, now);
}

void core_release_to(struct core_session *session, uint64_t lease_id,
                     const struct core_successor *successor, struct core_call *call, nanos now)
{
    struct core *core = session->core;
    struct lease *lease = lease_find(session, lease_id);
    bool names_another = successor && successor->lease_id != lease_id;
    struct lease *heir =
        names_another ? succession_find_heir(session, lease, successor, now) : NULL;
    struct core_answer answer = {CORE_NOT_HELD, "the session holds no such lease",
                                 .lease_id = lease_id};
    if (!lease) {
        refusal_add(session, lease_id, now);
    } else if (lease->state == LEASE_WAITING) {
        answer.result = CORE_CANCELLED;
        answer.message = "the lease was still waiting";
        cancel(core, lease, now);
    } else if (heir) {
        pass_on(core, lease, heir, call, now);
        call = NULL;
    } else if (!lease_is_releasing(lease)) {
        release(core, lease, call, now);
        call = NULL;
    }
    if (call) {
        call->answered(call, &answer);
    }
    core_run(core, now);
}

static struct core_answer check_downgrade(struct core *core, struct lease *lease, nanos now)
{
    if (!lease ||
        (lease->state != LEASE_HELD && lease->state != LEASE_LOST && lease->state != LEASE_OVER)) {
        return (struct core_answer){CORE_NOT_HELD, .message = "the session holds no such lease"};
    }
    if (!lease_is_valid(core, lease, now)) {
        return (struct core_answer){CORE_LOST, .message = "the lease has been lost"};
    }
    if (lease->limits && lease->limits->once) {
        return (struct core_answer){CORE_INVALID,
                                    .message = "the lease of a job with once cannot be downgraded"};
    }
    if (capacity_is_permits(lease_capacity(lease))) {
        return (struct core_answer){CORE_INVALID, .message = "a permit cannot be downgraded"};
    }
    for (size_t i = 0; i < lease->claim_count && !lease->is_shared; i++) {
        if (lease->claims[i].grant->writers > 1) {
            return (struct core_answer){
                CORE_INVALID,
                .message =
                    "the lock has been re-entered; release its other exclusive leases first"};
        }
    }
    return (struct core_answer){.result = CORE_OK};
}

void core_downgrade(struct core_session *session, uint64_t lease_id, struct core_call *call,
                    nanos now)
{
    struct core *core = session->core;
    struct lease *lease = lease_find(session, lease_id);
    struct core_answer answer = check_downgrade(core, lease, now);
    if (answer.result == CORE_OK) {
        lease_downgrade(core, lease, call, now);
    } else {
        answer.lease_id = lease_id;
        call->answered(call, &answer);
    }
    core_run(core, now);
}
