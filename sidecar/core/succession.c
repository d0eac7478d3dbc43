#include "sidecar/core/succession.h"

#include "sidecar/core/lease.h"
#include "sidecar/core/lock.h"
#include "sidecar/core/queue.h"
#include "sidecar/core/request.h"
#include "sidecar/core/timeline.h"
#include "sidecar/core/wait.h"

enum {
    OFFERS_MAX = 64, /* offers for one lock at once, as each review walks them all */
};

void succession_offer(struct core *core, struct queue *queue, struct grant *holder, nanos now)
{
    if (!queue_successor(queue->lock, CAPACITY_EXCLUSIVE) ||
        !grant_may_hand_over(core, holder, now)) {
        return;
    }
    const struct lease *before = grant_first_lease(holder);
    struct core_session *session = before->session;
    if (!session->takes_successors || before->claim_count > 1) {
        return;
    }
    unsigned place = 0;
    LIST_EACH (link, &queue->leading) {
        struct waiter *waiter = CONTAINER_OF(link, struct waiter, link);
        struct lease *lease = waiter->lease;
        if (place == OFFERS_MAX || place == holder->range || lease->session != session ||
            lease->claim_count > 1) {
            return;
        }
        struct core_offer offer = {
            .lease_id = lease->id,
            .after_lease_id = before->id,
            .token = holder->token + place + 1,
            .until = holder->granted_at + timeline_turn(holder->hand_overs + place),
        };
        if (lease->wait->offered_token != offer.token) {
            wait_note_offer(lease, offer.token);
            core->events->offered(session->owner, &offer);
        }
        before = lease;
        place++;
    }
}

static bool could_pass(const struct lease *before, uint64_t token)
{
    if (!before || (before->state != LEASE_HELD && before->state != LEASE_LOST)) {
        return false;
    }
    const struct grant *grant = before->claims[0].grant;
    return before->claim_count == 1 && before->token + 1 == token && grant->hold_count == 1 &&
           grant->capacity == CAPACITY_EXCLUSIVE && !grant->limits;
}

/* Makes the successor's lease again. Its wait had ended in the sidecar just as its client passed
 * the lock to it. */
static struct lease *revive(struct core_session *session, struct lock *lock,
                            const struct core_successor *successor, nanos now)
{
    struct text name = lock_name(lock);
    struct core_request request = {.lease_id = successor->lease_id,
                                   .names = &name,
                                   .name_count = 1,
                                   .owner = successor->owner,
                                   .answer_by = NEVER};
    struct text names[NAMES_PER_LEASE_MAX];
    size_t count = 0;
    return request_check(&request, names, &count)
               ? NULL
               : wait_begin(session, &request, names, count, NULL, now);
}

struct lease *succession_find_heir(struct core_session *session, struct lease *before,
                                   const struct core_successor *successor, nanos now)
{
    struct lease *heir = lease_find(session, successor->lease_id);
    bool has_passed = could_pass(before, successor->token);
    if (!heir) {
        return has_passed ? revive(session, before->claims[0].lock, successor, now) : NULL;
    }
    if (heir->state != LEASE_WAITING) {
        return NULL;
    }
    if (has_passed && heir->wait->offered_token != 0 && heir->wait->taken == 0 &&
        heir->claims[0].lock == before->claims[0].lock) {
        return heir;
    }
    wait_refuse(session->core, heir, CORE_LOST, "the lock was lost as it was passed on", now);
    return NULL;
}
