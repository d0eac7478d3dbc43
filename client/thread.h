/* What the library keeps for each calling thread.
 *
 * The reports are an object of their own in the static library, and names that they share with the
 * lock path cannot be hidden there. So those begin with sidelock_internal. */
#ifndef SIDELOCK_CLIENT_THREAD_H
#define SIDELOCK_CLIENT_THREAD_H

#include <pthread.h>

#include "client/session/outcome.h"

/* From 1. No other thread of the process ever has it. */
uint64_t thread_number(void);

/* The default owner of this thread's leases. */
const char *thread_owner(void);

/* Makes the outcome this thread's latest, frees it, and returns its result. */
sidelock_result sidelock_internal_publish(struct outcome outcome);

/* Sets this thread's sidelock_last_error, and gives `result`. */
#define FAIL(result, ...) (sidelock_internal_publish(outcome_of(result, __VA_ARGS__)), (result))

/* A thread that was cancelled inside the library would leave a mutex locked, or memory lost. The
 * first returns what the second takes. */
static inline int thread_suspend_cancellation(void)
{
    int state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    return state;
}

static inline void thread_restore_cancellation(int state)
{
    pthread_setcancelstate(state, &state);
}

#endif
