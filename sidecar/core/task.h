/* When each of the core's objects is next reviewed.
 *
 * An object is freed in its own review, which looks at the present state, does what is due and
 * sets its next time. Lower layers only ask for a review. So no object is freed under a caller that
 * is walking a list, and a spare review does no harm. */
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

/* Brings the timer forward, if it is later. */
void task_by(struct schedule *schedule, struct task *task, nanos at);

/* Required before the task is freed. */
void task_cancel(struct schedule *schedule, struct task *task);

/* Reviews the tasks that asked for it, until none is left. */
void schedule_run(struct schedule *schedule, nanos now);

/* Makes the earliest task ready if its timer is due. */
bool task_wake_due(struct schedule *schedule, nanos now);

#endif
