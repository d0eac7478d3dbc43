#include "sidecar/core/session.h"

#include "sidecar/core/acquire.h"
#include "sidecar/core/lease.h"
#include "sidecar/core/timeline.h"
#include "sidecar/process/must.h"

#define SESSION_ENDED "the session has ended"

struct core_session *core_session_open(struct core *core, struct text client, void *owner)
{
    if (core->stats.sessions >= CORE_SESSIONS_MAX) {
        return NULL;
    }
    struct core_session *session = must_allocate(malloc(sizeof *session + client.size));
    *session = (struct core_session){.core = core, .owner = owner, .client_size = client.size};
    memcpy(session->client, client.data, client.size);
    task_init(&session->task, TASK_SESSION);
    list_append(&core->sessions, &session->link);
    core->stats.sessions++;
    return session;
}

static void end_lease(struct core *core, struct lease *lease, enum leaving leaving, nanos now)
{
    lease_detach(core, lease, leaving, false, now);
    if (lease->state == LEASE_WAITING) {
        acquire_refuse(core, lease, CORE_CANCELLED, SESSION_ENDED, now);
        return;
    }
    lease_answer(lease, &(struct core_answer){CORE_CANCELLED, .message = SESSION_ENDED});
    if (lease->state == LEASE_HELD) {
        lease_set_state(core, lease, LEASE_OVER, now);
    }
    lease_free(core, lease);
}

void core_session_close(struct core_session *session, bool hung_up, nanos now)
{
    struct core *core = session->core;
    for (struct lease *lease; (lease = lease_first(session));) {
        end_lease(core, lease, hung_up ? LEAVING_CRASHED : LEAVING_DROPPED, now);
    }
    task_cancel(&core->schedule, &session->task);
    list_remove(&session->link);
    heap_free(&session->held);
    free(session);
    core->stats.sessions--;
    core_run(core, now);
}

void session_track(struct lease *lease, nanos end, nanos now)
{
    struct core_session *session = lease->session;
    struct core *core = session->core;
    nanos before = heap_time(&session->held, &lease->held);
    heap_set(&session->held, &lease->held, end);
    /* A renewal may move the earliest end, and so may the leaving of the lease that had it. */
    if (before < end && (end != NEVER || before <= session->announced_end)) {
        nanos at = clock_max(now, session->announced_at + core->config.ttl / 100);
        task_by(&core->schedule, &session->task, at);
    }
}

void session_review(struct core *core, struct core_session *session, nanos now)
{
    nanos end = heap_first(&session->held).at;
    if (end == NEVER || end == session->announced_end) {
        return;
    }
    session->announced_end = end;
    session->announced_at = now;
    core->events->heartbeat(session->owner,
                            timeline_validity(end, timeline_notice(core->config.ttl)));
}
