/* A session opens, and ends with all its leases. */
#include "sidecar/core/heartbeat.h"
#include "sidecar/core/lease.h"
#include "sidecar/core/refusal.h"
#include "sidecar/core/wait.h"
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
    list_init(&session->standing_by);
    list_init(&session->suspect_link);
    heartbeat_init(&session->heartbeat);
    list_append(&core->sessions, &session->link);
    core->stats.sessions++;
    return session;
}

void core_session_take_successors(struct core_session *session)
{
    session->takes_successors = true;
}

static void end_lease(struct core *core, struct lease *lease, enum leaving leaving, nanos now)
{
    if (lease->state == LEASE_WAITING && lease->wait->state == WAIT_RESUMING) {
        lease_detach(core, lease, leaving, now);
    }
    if (lease->state == LEASE_WAITING) {
        wait_refuse(core, lease, CORE_CANCELLED, SESSION_ENDED, now);
    } else {
        lease_discard(core, lease, &(struct core_answer){CORE_CANCELLED, .message = SESSION_ENDED},
                      leaving, now);
    }
}

void core_session_close(struct core_session *session, bool hung_up, nanos now)
{
    struct core *core = session->core;
    for (struct lease *lease; (lease = lease_first(session));) {
        end_lease(core, lease, hung_up ? LEAVING_CRASHED : LEAVING_DROPPED, now);
    }
    refusals_end_session(session);
    heartbeat_end(core, &session->heartbeat);
    list_remove(&session->suspect_link);
    list_remove(&session->link);
    free(session);
    core->stats.sessions--;
    core_run(core, now);
}

bool core_session_holds(const struct core_session *session)
{
    return session->heartbeat.held.size > 0;
}
