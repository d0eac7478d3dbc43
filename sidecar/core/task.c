#include "sidecar/core/task.h"

void task_init(struct task *task, enum task_kind kind)
{
    *task = (struct task){.kind = kind};
    list_init(&task->link);
}

void task_soon(struct schedule *schedule, struct task *task)
{
    if (list_empty(&task->link)) {
        list_append(&schedule->ready, &task->link);
    }
}

void task_at(struct schedule *schedule, struct task *task, nanos at)
{
    heap_set(&schedule->timers, &task->timer, at);
}

void task_by(struct schedule *schedule, struct task *task, nanos at)
{
    task_at(schedule, task, clock_min(at, heap_time(&schedule->timers, &task->timer)));
}

void task_cancel(struct schedule *schedule, struct task *task)
{
    list_remove(&task->link);
    task_at(schedule, task, NEVER);
}

void schedule_run(struct schedule *schedule, nanos now)
{
    for (struct list *link; schedule->review && (link = list_pop(&schedule->ready));) {
        schedule->review(schedule, CONTAINER_OF(link, struct task, link), now);
    }
}

bool task_wake_due(struct schedule *schedule, nanos now)
{
    struct heap_entry first = heap_first(&schedule->timers);
    if (!first.node || first.at > now) {
        return false;
    }
    struct task *task = CONTAINER_OF(first.node, struct task, timer);
    task_at(schedule, task, NEVER);
    task_soon(schedule, task);
    return true;
}
