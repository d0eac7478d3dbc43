#include "client/thread.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

static _Thread_local struct {
    uint64_t number;
    char owner[32];
    int cancel_state;
} self;

uint64_t thread_number(void)
{
    static _Atomic uint64_t threads;
    if (self.number == 0) {
        self.number = atomic_fetch_add(&threads, 1) + 1;
    }
    return self.number;
}

const char *thread_owner(void)
{
    if (self.owner[0] == '\0') {
        (void)snprintf(self.owner, sizeof self.owner, "<thread %" PRIu64 ">", thread_number());
    }
    return self.owner;
}

void thread_suspend_cancellation(void)
{
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &self.cancel_state);
}

void thread_restore_cancellation(void)
{
    int disabled;
    pthread_setcancelstate(self.cancel_state, &disabled);
}
