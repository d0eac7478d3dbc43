#include "sidecar/core/core.h"

#include "sidecar/core/lease.h"
#include "sidecar/core/lock.h"
#include "sidecar/core/queue.h"
#include "sidecar/core/session.h"
#include "sidecar/process/must.h"

enum {
    TIMERS_PER_TICK = 256, /* so that calls are served between the parts of a burst */
};

#define FIRST_BACK_OFF (10 * MILLISECOND)
#define LONGEST_BACK_OFF (500 * MILLISECOND)

struct core *core_new(const struct core_config *config, struct store *store,
                      const struct core_events *events)
{
    MUST(config->ttl >= CORE_TTL_MIN);
    struct core *core = must_allocate(malloc(sizeof *core));
    *core = (struct core){
        .config = *config, .store = store, .events = events, .random = config->instance | 1};
    list_init(&core->schedule.ready);
    list_init(&core->sessions);
    list_init(&core->refusals);
    return core;
}

static void forget_everything(struct core *core, bool operations_too)
{
    for (struct lock *lock = lock_next(core, NULL), *next; lock; lock = next) {
        next = lock_next(core, lock);
        lock->references++;
        if (lock->queue) {
            queue_free(core, lock->queue);
        }
        struct list grants;
        list_init(&grants);
        list_splice(&grants, &lock->grants);
        while (!list_empty(&grants)) {
            struct grant *grant = CONTAINER_OF(list_pop(&grants), struct grant, link);
            if (operations_too) {
                free(grant->operation);
                grant->operation = NULL;
            }
            grant_forget(core, grant);
        }
        lock_put(core, lock);
    }
}

void core_stop(struct core *core, nanos now)
{
    core->stopped = true;
    LIST_EACH (link, &core->sessions) {
        core_session_close(CONTAINER_OF(link, struct core_session, link), false, now);
    }
    forget_everything(core, false);
}

void core_free(struct core *core)
{
    MUST(core->stopped);
    forget_everything(core, true);
    MUST(RB_EMPTY(&core->locks) && core->schedule.timers.size == 0);
    heap_free(&core->schedule.timers);
    free(core->slots);
    free(core);
}

void core_run(struct core *core, nanos now)
{
    for (struct task *task; !core->stopped && (task = task_take_ready(&core->schedule));) {
        switch (task->kind) {
        case TASK_SESSION:
            session_review(core, CONTAINER_OF(task, struct core_session, task), now);
            break;
        case TASK_LEASE:
            lease_review(core, CONTAINER_OF(task, struct lease, task), now);
            break;
        case TASK_QUEUE:
            queue_review(core, CONTAINER_OF(task, struct queue, task), now);
            break;
        case TASK_GRANT:
            grant_review(core, CONTAINER_OF(task, struct grant, task), now);
            break;
        }
    }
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

/* A seeded random duration below `bound`, or 0. */
static nanos jitter(struct core *core, nanos bound)
{
    /* xorshift64: the state is the core's own, so that a simulation replays. */
    core->random ^= core->random << 13;
    core->random ^= core->random >> 7;
    core->random ^= core->random << 17;
    return bound > 0 ? (nanos)(core->random % (uint64_t)bound) : 0;
}

void core_recheck(struct core *core, struct text name, nanos now)
{
    struct lock *lock = lock_find(core, name);
    if (!lock) {
        return;
    }
    LIST_EACH (link, &lock->grants) {
        struct grant *grant = CONTAINER_OF(link, struct grant, link);
        grant->range = 0; /* nobody is handed a lock that may be revoked */
        if (grant->state == GRANT_HELD) {
            grant_write_by(core, grant, now);
        }
    }
    queue_wake(core, lock);
    core_run(core, now);
}

void core_wake(struct core *core, nanos now)
{
    for (struct lock *lock = NULL; core->stats.waiting > 0 && (lock = lock_next(core, lock));) {
        if (lock->queue && lock->queue->failure) {
            queue_wake(core, lock);
        }
    }
    core_run(core, now);
}

const struct core_stats *core_stats(const struct core *core)
{
    return &core->stats;
}

nanos core_back_off(struct core *core, unsigned failures)
{
    nanos longest = clock_min(LONGEST_BACK_OFF, core->config.ttl / 30);
    nanos pause = clock_min(FIRST_BACK_OFF << (failures < 8 ? failures : 8), longest);
    return pause / 2 + jitter(core, pause / 2);
}
