/* The background thread. It runs every timer, so that callers sleep without one, and it attends to
 * the socket while the application does not.
 *
 * While calls are being made it stands by: traffic does not wake it, and it only looks in once
 * every KEEPER_TICK, to send and read whatever was left. After a tick with no call it goes back to
 * sleeping on the socket, or, if a blocked thread does that, on its timers alone. */
#ifndef SIDELOCK_CLIENT_KEEPER_H
#define SIDELOCK_CLIENT_KEEPER_H

#include <pthread.h>
#include <stdatomic.h>

#include "client/sidelock.h"
#include "common/clock.h"

#define KEEPER_TICK (5 * MILLISECOND)

struct keeper {
    bool running, stopping;
    pthread_t thread;
    int epoll, timer;
    atomic_int shutdown_signal; /* an eventfd that stays readable after sidelock_shutdown */
    nanos timer_at;

    bool standing_by;
    bool called;       /* since the last tick */
    nanos tick_at;     /* or NEVER */
    uint32_t interest; /* what the socket wakes it for */
};

void keeper_init(struct keeper *keeper);
/* False with errno set. */
bool keeper_start(sidelock *sl);
/* Lets go of the mutex while the thread ends. */
void keeper_stop(sidelock *sl);
void keeper_close_descriptors(struct keeper *keeper);
bool keeper_add_socket(sidelock *sl);
void keeper_remove_socket(sidelock *sl);

/* A caller attends to the socket for now. The keeper looks in within a tick. */
void keeper_stand_by(sidelock *sl);

/* After a change of the link's `congested`. */
void keeper_update_interest(sidelock *sl);

/* Brings the timer forward if something is due earlier. It is never put back: firing in vain now
 * and then is cheaper than a system call for each request. */
void keeper_update_timer(sidelock *sl);

/* Needs no mutex, and is safe in a signal handler. */
void keeper_signal_shutdown(struct keeper *keeper);

#endif
