/* What the library knows about the calling thread. */
#ifndef SIDELOCK_CLIENT_THREAD_H
#define SIDELOCK_CLIENT_THREAD_H

#include <stdint.h>

/* From 1, and never reused: a new thread must not re-enter the lock of one that has ended. */
uint64_t thread_number(void);

/* The thread as the owner of a lock. */
const char *thread_owner(void);

/* A thread cancelled inside the library would leave the mutex locked, or a descriptor open. These
 * do not nest. */
void thread_suspend_cancellation(void);
void thread_restore_cancellation(void);

#endif
