/* Jobs with `once`. One that has succeeded keeps its lock closed, as min_hold does, and Redis marks
 * it as done.
 *
 * The pod that ran a job may be gone when Redis forgets that. So every sidecar that learns of a
 * success keeps the runner's grant as a closed one of its own, and writes it back like any other.
 */
#ifndef SIDELOCK_CORE_SUCCESS_H
#define SIDELOCK_CORE_SUCCESS_H

#include "sidecar/core/model.h"

/* An acquire that was submitted at `asked_at` found the lock busy. If `view`, which may be NULL,
 * shows a success, this remembers it and ends the waits of the queue's jobs. */
void success_heard(struct core *core, struct queue *queue, const struct store_view *view,
                   nanos asked_at, nanos now);

/* Asks Redis whether the name's job has succeeded, and remembers it if so. A message could not say
 * for how long, as it may have waited any time to be read. */
void success_inquire(struct core *core, struct text name, nanos now);

/* The store will never answer those that are out. */
void success_forget_inquiries(struct core *core);

#endif
