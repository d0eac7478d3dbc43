/* Jobs with the option `once`. A job that has succeeded keeps its lock closed, as min_hold does,
 * and Redis marks the lock as done.
 *
 * The pod that ran a job may be gone by the time that Redis forgets the success. So every sidecar
 * that learns of a success keeps the runner's grant as if it were its own closed grant, and writes
 * it back like any other. */
#ifndef SIDELOCK_CORE_SUCCESS_H
#define SIDELOCK_CORE_SUCCESS_H

#include "sidecar/core/model.h"

/* An acquire that was submitted at `asked_at` found the lock busy. If `view`, which may be NULL,
 * shows a success, this remembers it and ends the waits of the queue's jobs. */
void success_heard(struct core *core, struct queue *queue, const struct store_view *view,
                   nanos asked_at, nanos now);

/* Asks Redis whether the name's job has succeeded, and remembers it if so. The message that
 * announces a success cannot say how long it lasts, as a message may be read at any later time. */
void success_inquire(struct core *core, struct text name, nanos now);

/* Frees the inquiries in flight, which the store will never answer. */
void success_forget_inquiries(struct core *core);

#endif
