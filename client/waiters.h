/* Blocked threads. They share one connection, and serve it themselves.
 *
 * One of them is the reader: it sleeps on the socket and completes everybody's calls, so a lone
 * caller has no thread between it and the sidecar. The others sleep on futexes, up to 32 on each,
 * and one system call wakes all those on a futex whose calls are complete.
 *
 * While threads that were woken have yet to run, new requests wait in the output: the last of those
 * threads sends them all at once, and finds a new reader if there is none.
 *
 * Threads in line for a lock that another thread holds can hear nothing before its unlock. So they
 * need no reader, and their requests go out with that unlock, whose caller reads the next grant.
 * That is a guess, and the keeper's tick bounds the delay when it is wrong. */
#ifndef SIDELOCK_CLIENT_WAITERS_H
#define SIDELOCK_CLIENT_WAITERS_H

#include <stdatomic.h>

#include "client/terms.h"
#include "common/list.h"

enum {
    WAITER_BELLS = 32
};

enum waiter_state {
    WAITER_AWAKE,    /* it will take the mutex before it looks at its call */
    WAITER_POLLING,  /* the reader, asleep on the socket */
    WAITER_SLEEPING, /* on its bell */
    WAITER_WOKEN,    /* from its bell, with its call complete: it need not take the mutex */
    WAITER_COMPLETE, /* in any other way */
};

/* All zeroes is ready for use. */
struct waiter {
    _Atomic(enum waiter_state) state;
    struct list link;
    uint32_t bell, bit;
    const struct terms *terms; /* set if it asks for a lock, and will wait for longer than a tick */
};

struct waiters {
    struct waiter *reader;
    int epoll, interrupt;    /* the reader sleeps on these; the second is an eventfd */
    struct list in_line;     /* sleepers that all wait for one name */
    struct list sleeping;    /* the others */
    bool unlocks_block;      /* the latest did, so the next is likely to read its answer */
    _Atomic uint32_t waking; /* those in WAITER_WOKEN that have not run yet */
    _Atomic uint32_t bells[WAITER_BELLS];
    uint32_t bells_to_ring; /* a bit for each bell whose entry below is not 0 */
    uint32_t bits_to_ring[WAITER_BELLS];
};

void waiters_init(struct waiters *waiters);
/* False with errno set. */
bool waiters_start(struct waiters *waiters);
void waiters_close_descriptors(struct waiters *waiters);
bool waiters_add_socket(sidelock *sl);
void waiters_remove_socket(sidelock *sl);

/* Blocks until waiters_complete, and returns without the mutex. */
void waiters_block(sidelock *sl, struct waiter *waiter);

/* The waiter's memory may be gone when this returns. */
void waiters_complete(sidelock *sl, struct waiter *waiter);

/* Whether the waiter is in line behind a lease of this handle. */
bool waiters_can_idle(const sidelock *sl, const struct waiter *waiter);

/* Before each unlock. One that does not block leaves the line in need of a reader. */
void waiters_note_unlock(sidelock *sl, bool blocks);

/* link_flush, unless the output is in no hurry, or a thread that is about to run will do that. */
void waiters_flush(sidelock *sl);

/* Threads are woken after the mutex is let go, or they would only queue for it. */
void waiters_unlock_and_wake(sidelock *sl);

#endif
