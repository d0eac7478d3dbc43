#include "sidecar/core/core.h"

#include "sidecar/core/ask.h"
#include "sidecar/core/blocked.h"
#include "sidecar/core/heartbeat.h"
#include "sidecar/core/lease.h"
#include "sidecar/core/lock.h"
#include "sidecar/core/refusal.h"
#include "sidecar/core/success.h"
#include "sidecar/core/wait.h"
#include "sidecar/process/must.h"

enum {
    TIMERS_PER_TICK = 256, /* so that calls are served between the parts of a burst */
};

static void review(struct schedule *schedule, struct task *task, nanos now)
{
    struct core *core = CONTAINER_OF(schedule, struct core, schedule);
    switch (task->kind) {
    case TASK_HEARTBEAT:
        heartbeat_review(core, CONTAINER_OF(task, struct heartbeat, task), now);
        break;
    case TASK_REFUSALS:
        refusals_review(core, now);
        break;
    case TASK_LEASE: {
        struct lease *lease = CONTAINER_OF(task, struct lease, task);
        (lease->state == LEASE_WAITING ? wait_review : lease_review)(core, lease, now);
        break;
    }
    case TASK_QUEUE:
        ask_review(core, CONTAINER_OF(task, struct queue, task), now);
        break;
    case TASK_BLOCKED:
        blocked_review(core, now);
        break;
    case TASK_GRANT:
        grant_review(core, CONTAINER_OF(task, struct grant, task), now);
        break;
    }
}

struct core *core_new(const struct core_config *config, struct store *store,
                      const struct core_events *events)
{
    MUST(config->ttl >= CORE_TTL_MIN);
    struct core *core = must_allocate(malloc(sizeof *core));
    *core = (struct core){.config = *config,
                          .store = store,
                          .events = events,
                          .schedule.review = review,
                          .random = config->instance | 1};
    list_init(&core->schedule.ready);
    list_init(&core->sessions);
    list_init(&core->inquiries);
    refusals_init(&core->refusals);
    blocked_init(&core->blocked);
    return core;
}

static void forget_everything(struct core *core, bool operations_too)
{
    blocked_end(core, operations_too);
    for (struct lock *lock = lock_next(core, NULL), *next; lock; lock = next) {
        next = lock_next(core, lock);
        lock_retain(lock);
        if (lock->queue) {
            ask_end(core, lock->queue);
        }
        for (struct grant *grant = lock_next_grant(lock, NULL), *after; grant; grant = after) {
            after = lock_next_grant(lock, grant);
            grant_forget(core, grant, operations_too);
        }
        lock_put(core, lock);
    }
}

void core_stop(struct core *core, nanos now)
{
    core->schedule.review = NULL;
    LIST_EACH (link, &core->sessions) {
        core_session_close(CONTAINER_OF(link, struct core_session, link), false, now);
    }
    forget_everything(core, false);
}

void core_free(struct core *core)
{
    MUST(!core->schedule.review);
    forget_everything(core, true);
    success_forget_inquiries(core);
    MUST(RB_EMPTY(&core->locks) && core->schedule.timers.size == 0);
    heap_free(&core->schedule.timers);
    free(core->catalog.slots);
    free(core);
}

void core_tick(struct core *core, nanos now)
{
    for (int i = 0; i < TIMERS_PER_TICK && task_wake_due(&core->schedule, now); i++) {
        core_run(core, now);
    }
}

nanos core_next_deadline(const struct core *core)
{
    return heap_first(&core->schedule.timers).at;
}

void core_recheck(struct core *core, struct text name, nanos now)
{
    success_inquire(core, name, now);
    struct lock *lock = lock_find(core, name);
    if (!lock) {
        return;
    }
    for (struct grant *grant = NULL; (grant = lock_next_grant(lock, grant));) {
        if (grant_needs_its_key(grant, now)) {
            grant_rewrite(core, grant, UNWRITTEN_CHANGE, now);
        }
    }
    queue_stir(core, lock);
    core_run(core, now);
}

void core_wake(struct core *core, nanos now)
{
    for (struct lock *lock = NULL; core->stats.waiting > 0 && (lock = lock_next(core, lock));) {
        if (lock->queue && lock->queue->failure) {
            queue_stir(core, lock);
        }
    }
    core_run(core, now);
}

const struct core_stats *core_stats(const struct core *core)
{
    return &core->stats;
}
