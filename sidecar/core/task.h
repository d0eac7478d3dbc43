/* Decides when each of the core's objects is reviewed.
 *
 * A review is a function that looks at an object's present state, does whatever is due, and sets
 * the object's timer. Lower layers never call a review. They only ask for it, and it runs before
 * the core returns to its caller. So no object is freed under a function that is walking a list,
 * and a review that was not needed does no harm. */
#ifndef SIDELOCK_CORE_TASK_H
#define SIDELOCK_CORE_TASK_H

#include "common/list.h"
#include "sidecar/core/heap.h"

enum task_kind {
    TASK_HEARTBEAT,
    TASK_REFUSALS,
    TASK_LEASE,
    TASK_QUEUE,
    TASK_GRANT,
    TASK_BLOCKED,
};

struct task {
    struct list link;
    struct heap_node timer;
    enum task_kind kind;
};

struct schedule {
    struct list ready;
    struct heap timers;
    void (*review)(struct schedule *schedule, struct task *task, nanos now); /* NULL once stopped */
};

void task_init(struct task *task, enum task_kind kind);

/* Asks for a review before the core returns to its caller. The timer stays. */
void task_soon(struct schedule *schedule, struct task *task);

/* Sets the timer; NEVER clears it. */
void task_at(struct schedule *schedule, struct task *task, nanos at);

/* Sets the timer to `at`, unless it is set for earlier. */
void task_by(struct schedule *schedule, struct task *task, nanos at);

/* This must be called before the task is freed. */
void task_cancel(struct schedule *schedule, struct task *task);

/* Runs the reviews that were asked for, until none is left. */
void schedule_run(struct schedule *schedule, nanos now);

/* Asks for the review of the task with the earliest timer, if that is due. Returns whether it
 * was. */
bool task_wake_due(struct schedule *schedule, nanos now);

#endif
