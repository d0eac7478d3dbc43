/* The inside of a handle. One mutex guards it, and each part has a file of its own:
 *
 *   lock.c     the public calls on locks and leases
 *   leases.c   what this process holds, and until when
 *   calls.c    requests on their way, and their deadlines
 *   releases.c unlocking, also across a restart of the sidecar
 *   answers.c  what the sidecar's frames mean for them
 *   link.c     the one connection and its session; output.c writes to it
 *   waiters.c  blocked threads, which read and write for each other
 *   events.c   the queue and the descriptor for event loops
 *   keeper.c   the background thread: all timers, and the socket while no caller attends to it
 *
 * The functions of those parts need the mutex held, and keep it unless they say otherwise. */
#ifndef SIDELOCK_CLIENT_HANDLE_H
#define SIDELOCK_CLIENT_HANDLE_H

#include "client/calls.h"
#include "client/events.h"
#include "client/keeper.h"
#include "client/leases.h"
#include "client/link.h"
#include "client/releases.h"
#include "client/sharing.h"
#include "client/waiters.h"

#define SHUT_DOWN "the handle was shut down"

struct sidelock {
    struct socket_path path; /* never changes */
    atomic_bool shut_down;
    struct list every_handle;

    pthread_mutex_t mutex;
    sharing_hook *hook;
    void *hook_context;
    char label[LABEL_SIZE_MAX + 1]; /* empty for the default */

    bool inherited; /* the parts below are a parent process's, and their descriptors are closed */
    struct leases leases;
    struct calls calls;
    struct link link;
    struct waiters waiters;
    struct events events;
    struct keeper keeper;
};

/* INVALID for NULL, with sidelock_last_error set. */
sidelock_result handle_check(const sidelock *sl);

/* Begins a public call: takes the mutex, and suspends the thread's cancellation. */
void handle_enter(sidelock *sl);

/* Ends a public call, and sees to it that the requests made in it are sent. */
void handle_leave(sidelock *sl);

/* Makes the descriptors and the thread, unless they exist. It sets sidelock_last_error. */
sidelock_result handle_start(sidelock *sl);

void handle_lock(sidelock *sl);

/* Lets go of the mutex, and tells those who must know what changed under it: the keeper's timer,
 * the event loop, and threads whose calls are complete. */
void handle_unlock(sidelock *sl);

#endif
