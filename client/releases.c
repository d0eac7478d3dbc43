#include "client/releases.h"

#include "client/handle.h"

static bool session_knows(const sidelock *sl, const struct lease *lease)
{
    return lease->session != 0 && lease->session == sl->link.session;
}

/* A restarted sidecar frees a lock with the last lease that it knows of. So the lease's re-entries
 * cannot wait for their turn to be resumed. False without memory. */
static bool resume_twins(sidelock *sl, const struct lease *lease)
{
    if (sl->leases.reentries == 0 || lease->state == LEASE_WAITING) {
        return true;
    }
    LIST_EACH (link, &sl->leases.to_resume) {
        struct lease *other = CONTAINER_OF(link, struct lease, link);
        if (terms_overlap(lease->terms, other->terms) && !calls_resume(sl, other)) {
            return false;
        }
    }
    return true;
}

/* `call` may be NULL. False without memory. */
static bool send_release(sidelock *sl, const struct lease *lease, struct call *call)
{
    Sidelock__V1__ReleaseRequest request = SIDELOCK__V1__RELEASE_REQUEST__INIT;
    request.session_id = sl->link.session_id;
    request.lease_id = lease->wire_id;
    request.never_received = !lease->given;
    return resume_twins(sl, lease) && calls_send(sl, call, "Release", &request.base);
}

void releases_send_once(sidelock *sl, struct lease *lease)
{
    if (session_knows(sl, lease) && !send_release(sl, lease, NULL)) {
        link_give_up_soon(sl);
    }
    lease->session = 0;
}

static void prepare(struct call *call, const struct lease *lease, nanos now)
{
    call->lease = (sidelock_lease){lease->entry.id, lease->token};
    call->give_up_at = now + ANSWER_PATIENCE;
}

/* Sends the release of a valid lease, and keeps the lease if that may be repeated. Unless `call`
 * hears the answer, one of the library's own does. False, with nothing changed, without memory. */
static bool send_and_keep(sidelock *sl, struct lease *lease, struct call *call, nanos now)
{
    bool may_repeat = now > lease->hand_over_until;
    struct call *own = may_repeat && !call ? call_new(sl, CALL_RELEASE) : NULL;
    if (own) {
        prepare(own, lease, now);
        own->unawaited = true;
    }
    if (!send_release(sl, lease, own ? own : call)) {
        if (own) {
            call_discard(sl, own);
        }
        return false;
    }
    if (may_repeat) {
        lease_keep_unlocked(sl, lease, true);
    } else {
        lease_free(sl, lease);
    }
    return true;
}

static void unlock_lost(sidelock *sl, struct lease *lease, struct call *call)
{
    if (call) {
        call->outcome = lease_loss_outcome(lease);
    }
    if (!call || sl->link.state != LINK_OPEN || !session_knows(sl, lease) ||
        !send_release(sl, lease, call)) {
        releases_send_once(sl, lease);
        if (call) {
            call_complete(sl, call, (struct outcome){0});
        }
    }
    lease_free(sl, lease);
}

void releases_unlock(sidelock *sl, struct lease *lease, struct call *call, nanos now)
{
    if (call) {
        prepare(call, lease, now);
    }
    if (lease->state != LEASE_HELD) {
        unlock_lost(sl, lease, call);
        return;
    }
    bool is_open = sl->link.state == LINK_OPEN;
    bool is_known = session_knows(sl, lease);
    bool is_sent = is_known && send_and_keep(sl, lease, is_open ? call : NULL, now);
    if (!is_sent) {
        lease_keep_unlocked(sl, lease, false);
    }
    if (call && !(is_sent && is_open)) {
        calls_give_up(sl, call, is_known && is_open ? OUT_OF_MEMORY : calls_obstacle(sl));
    }
}

/* The Release follows its resume with no wait for the answer. Were Redis slow, a hang-up in between
 * would count as a crash; and until the Release, the sidecar would refuse to resume a later holder.
 * False without memory. */
static bool send_due(sidelock *sl, struct lease *lease)
{
    if (session_knows(sl, lease)) {
        return send_and_keep(sl, lease, NULL, clock_now());
    }
    if (lease_has_stopping_twin(sl, lease)) {
        lease_free(sl, lease);
        return true;
    }
    if (!calls_resume_quietly(sl, lease)) {
        return false;
    }
    lease->hand_over_until = 0; /* a grant that was resumed is never handed over */
    if (lease->reentry) {
        /* It goes last, as a lease cannot be resumed once one of its names has been freed. */
        list_remove(&lease->link);
        list_append(&sl->leases.to_release, &lease->link);
        return true;
    }
    return send_and_keep(sl, lease, NULL, clock_now());
}

bool releases_send_due(sidelock *sl)
{
    struct list *due = &sl->leases.to_release;
    while (!list_empty(due) && link_has_room(&sl->link)) {
        if (!send_due(sl, CONTAINER_OF(due->next, struct lease, link))) {
            link_send_later(&sl->link);
            break;
        }
    }
    return list_empty(due);
}

void releases_confirm(sidelock *sl, const struct call *call)
{
    struct lease *lease = leases_find(sl, call->lease.id);
    if (lease) {
        lease_free(sl, lease);
    }
}
