/* A handle: one session, and the descriptors and the thread that drive it. One mutex guards it all.
 *
 * The library's own thread, the keeper, runs every timer. But to have it read the answers would put
 * one more wake-up between each caller and the sidecar, so callers read for themselves and for each
 * other. */
#ifndef SIDELOCK_CLIENT_DRIVER_H
#define SIDELOCK_CLIENT_DRIVER_H

#include <stdatomic.h>

#include "client/session/session.h"
#include "client/sharing.h"
#include "client/thread.h"
#include "common/socket_path.h"

#define SHUT_DOWN "the handle was shut down"

/* Who reads the socket. */
enum reader {
    READER_KEEPER,    /* the application is idle */
    READER_CALLER,    /* a blocked thread sleeps on it */
    READER_NEXT_CALL, /* or the event loop; the keeper takes over after a tick with no call */
};

/* Sleepers wait on futexes, up to 32 threads on each, so that one system call wakes many. Threads
 * beyond 1,024 share a bit of a bell, and then wake each other in vain. */
enum {
    BELLS = 32,
    BITS_PER_BELL = 32,
};

enum waiter_state {
    WAITER_AWAKE,
    WAITER_READING,
    WAITER_SLEEPING,
    WAITER_COMPLETE,
};

/* A blocking call, on its thread's stack. All zeroes is ready for use. */
struct waiter {
    struct call call;
    _Atomic(enum waiter_state) state;
    struct list link;
    uint32_t bell, bit;
};

struct sidelock {
    struct socket_path path; /* never changes */
    atomic_bool is_shut_down;
    struct list every_handle;
    pthread_mutex_t mutex;
    sharing_hook *hook;
    void *hook_context;
    char label[LABEL_SIZE_MAX + 1]; /* empty for the default */
    bool is_inherited; /* what follows is a parent process's, and its descriptors are closed */

    struct session session;
    size_t events_owed; /* async calls whose event has not been read */
    struct driver {
        int socket, timer;
        int nudge;                  /* an eventfd that wakes a caller who reads */
        atomic_int shutdown_signal; /* one that stays readable after sidelock_shutdown */
        int loop, loop_signal;      /* sidelock_fd's epoll set, and the eventfd in it */
        enum reader reader;
        struct list sleepers;
        atomic_uint waking; /* sleepers that were woken, and have yet to run */
        _Atomic uint32_t bells[BELLS];
        nanos read_at, timer_at, tick_at;
        pthread_t keeper;
        short keeper_events; /* of the socket, for which it is waiting now */
        bool is_stopping, was_called, is_congested;
        bool loop_has_socket, loop_is_signalled;
        bool is_draining; /* the last sidelock_next_event gave an event */
    } driver;
};

/* INVALID for NULL, with sidelock_last_error set. */
static inline sidelock_result driver_check(const sidelock *sl)
{
    return sl ? SIDELOCK_OK
              : FAIL(SIDELOCK_INVALID, "the handle is NULL; get one from sidelock_open");
}

static inline sidelock_result driver_check_wait(int64_t wait_ms)
{
    return wait_ms >= 0 ? SIDELOCK_OK
                        : FAIL(SIDELOCK_INVALID, "the wait is negative; use 0 to try once, or "
                                                 "SIDELOCK_FOREVER to wait without a limit");
}

/* Makes the descriptors and the thread. Returns the shutdown signal, or -1 with
 * sidelock_last_error set. It takes the mutex itself. */
int sidelock_internal_start(sidelock *sl);

/* Begins a public call, and returns what its end needs. The functions after it need that. */
int driver_enter(sidelock *sl);

/* Makes the descriptors and the thread, unless they exist. It sets sidelock_last_error. */
sidelock_result driver_start(sidelock *sl);

/* Reads the socket, unless that was done a moment ago. */
void driver_catch_up(sidelock *sl, nanos now);

/* For sidelock_next_event, before it takes an event. */
void driver_gather_events(sidelock *sl, nanos now);

/* The application will soon call again, or read the answer to its call through sidelock_fd. */
void driver_expect_call(sidelock *sl, nanos now);

/* Each ends a public call. The second blocks until the waiter's call is complete. */
void driver_leave(sidelock *sl, int entry);
void driver_await(sidelock *sl, struct waiter *waiter, int entry);

#endif
