/* The queue of events, and the descriptor that announces them. That is an epoll set: of an eventfd
 * for the queue and, while async calls are being made, of the socket itself, so that the event loop
 * reads its own answers. */
#ifndef SIDELOCK_CLIENT_EVENTS_H
#define SIDELOCK_CLIENT_EVENTS_H

#include "client/sidelock.h"
#include "common/list.h"

enum {
    /* Async calls whose event has not been read. Losses are bounded by the leases. */
    EVENTS_OWED_MAX = 262144,
};

/* Part of a call or, for a loss, of a lease, so that queueing it cannot fail. */
struct event {
    struct list link;
    sidelock_event_type type;
};

struct events {
    struct list queue;
    size_t owed;
    int epoll, signal; /* -1 until sidelock_fd */
    bool signalled, has_socket;
    bool draining;  /* the last sidelock_next_event gave an event */
    bool deferring; /* output waits for the next one */
};

void events_init(struct events *events);
void events_close_descriptors(struct events *events);
void events_free(sidelock *sl);

/* Before a close: releases the leases whose events will never be read. */
void events_give_back_grants(sidelock *sl);

void event_init(struct event *event, sidelock_event_type type);
void events_push(sidelock *sl, struct event *event);

/* While the keeper stands by, the answers to async calls must wake the event loop. */
void events_add_socket(sidelock *sl);
void events_remove_socket(sidelock *sl);

/* Whether the output may wait for the requests that the next events will bring. If so, the
 * descriptor stays readable until it is sent, and the keeper sends it if the loop does not. */
bool events_defer_output(sidelock *sl);

void events_update_signal(sidelock *sl);

#endif
