#include "sidecar/core/heartbeat.h"

#include "sidecar/core/timeline.h"

void heartbeat_init(struct heartbeat *heartbeat)
{
    *heartbeat = (struct heartbeat){0};
    task_init(&heartbeat->task, TASK_HEARTBEAT);
}

void heartbeat_end(struct core *core, struct heartbeat *heartbeat)
{
    task_cancel(&core->schedule, &heartbeat->task);
    heap_free(&heartbeat->held);
}

void heartbeat_track(struct lease *lease, nanos end, nanos now)
{
    struct heartbeat *heartbeat = &lease->session->heartbeat;
    struct core *core = lease->session->core;
    nanos before = heap_time(&heartbeat->held, &lease->held);
    heap_set(&heartbeat->held, &lease->held, end);
    /* The last heartbeat did not cover this new lease, so its client knows only the end that came
     * with the grant. */
    if (before == NEVER) {
        heartbeat->announced_end = clock_min(heartbeat->announced_end, end);
    }
    /* The session's earliest end moves if the lease that has it is renewed or released. */
    if (before < end && (end != NEVER || before <= heartbeat->announced_end)) {
        nanos at = clock_max(now, heartbeat->announced_at + core->config.ttl / 100);
        task_by(&core->schedule, &heartbeat->task, at);
    }
}

void heartbeat_review(struct core *core, struct heartbeat *heartbeat, nanos now)
{
    nanos end = heap_first(&heartbeat->held).at;
    if (end == NEVER || end == heartbeat->announced_end) {
        return;
    }
    heartbeat->announced_end = end;
    heartbeat->announced_at = now;
    core->events->heartbeat(CONTAINER_OF(heartbeat, struct core_session, heartbeat)->owner,
                            timeline_validity(end, timeline_notice(core->config.ttl)));
}
