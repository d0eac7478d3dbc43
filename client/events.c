#include <errno.h>
#include <stdlib.h>

#include "client/handle.h"
#include "client/poller.h"
#include "client/thread.h"

void events_init(struct events *events)
{
    *events = (struct events){.epoll = -1, .signal = -1};
    list_init(&events->queue);
}

void events_close_descriptors(struct events *events)
{
    transport_close(&events->epoll);
    transport_close(&events->signal);
}

static struct event *pop(struct events *events)
{
    struct list *link = list_pop(&events->queue);
    return link ? CONTAINER_OF(link, struct event, link) : NULL;
}

void events_free(sidelock *sl)
{
    for (struct event *event; (event = pop(&sl->events));) {
        if (event->type != SIDELOCK_EVENT_LOSS) {
            struct call *call = CONTAINER_OF(event, struct call, event);
            outcome_free(&call->outcome);
            free(call);
        }
    }
}

void events_give_back_grants(sidelock *sl)
{
    struct list unread;
    list_init(&unread);
    list_splice(&unread, &sl->events.queue);
    for (struct list *link; (link = list_pop(&unread));) {
        struct event *event = CONTAINER_OF(link, struct event, link);
        events_push(sl, event);
        struct lease *lease =
            event->type == SIDELOCK_EVENT_LOCK
                ? leases_find(sl, CONTAINER_OF(event, struct call, event)->lease.id)
                : NULL;
        if (lease) {
            releases_unlock(sl, lease, NULL, clock_now());
        }
    }
}

void event_init(struct event *event, sidelock_event_type type)
{
    list_init(&event->link);
    event->type = type;
}

void events_push(sidelock *sl, struct event *event)
{
    list_append(&sl->events.queue, &event->link);
}

void events_add_socket(sidelock *sl)
{
    struct events *events = &sl->events;
    if (events->owed > 0 && !events->has_socket && events->epoll >= 0 && sl->link.socket >= 0) {
        events->has_socket = poller_control(events->epoll, EPOLL_CTL_ADD, sl->link.socket, EPOLLIN);
    }
}

void events_remove_socket(sidelock *sl)
{
    if (sl->events.has_socket) {
        poller_control(sl->events.epoll, EPOLL_CTL_DEL, sl->link.socket, 0);
        sl->events.has_socket = false;
    }
}

static bool defer_small_output(sidelock *sl)
{
    if (!link_output_is_small(&sl->link)) {
        return false;
    }
    sl->events.deferring = true;
    keeper_stand_by(sl);
    return true;
}

bool events_defer_output(sidelock *sl)
{
    return sl->events.draining && !list_empty(&sl->events.queue) && defer_small_output(sl);
}

void events_update_signal(sidelock *sl)
{
    struct events *events = &sl->events;
    bool wanted = events->deferring || !list_empty(&events->queue);
    if (events->signal < 0 || events->signalled == wanted) {
        return;
    }
    events->signalled = wanted;
    if (wanted) {
        eventfd_write(events->signal, 1);
    } else {
        eventfd_t count;
        eventfd_read(events->signal, &count);
    }
}

static int open_descriptor(sidelock *sl)
{
    struct events *events = &sl->events;
    if (events->epoll < 0 && !poller_open(&events->epoll, &events->signal, EPOLLIN)) {
        (void)FAIL(SIDELOCK_UNAVAILABLE, "cannot make a descriptor: %s; raise the process's limits",
                   strerror(errno));
        events_close_descriptors(events);
    }
    return events->epoll;
}

int sidelock_fd(sidelock *handle)
{
    if (handle_check(handle) != SIDELOCK_OK) {
        return -1;
    }
    handle_enter(handle);
    int descriptor = handle_start(handle) == SIDELOCK_OK ? open_descriptor(handle) : -1;
    handle_leave(handle);
    return descriptor;
}

static sidelock_event deliver_loss(sidelock *sl, struct lease *lease)
{
    nanos ends_at = lease_validity(sl, lease).ends_at;
    return (sidelock_event){.type = SIDELOCK_EVENT_LOSS,
                            .result = outcome_publish(lease_loss_outcome(lease)),
                            .lease = {lease->entry.id, lease->token},
                            .context = lease->context,
                            .loss = lease->loss,
                            .stop_within_ms = milliseconds_until(ends_at, clock_now())};
}

/* A loop that comes late to a grant must not begin its work under a lease that is lost already. */
static void withhold_lost_grant(sidelock *sl, struct call *call)
{
    struct lease *lease = leases_look_up(sl, &call->lease, clock_now());
    if (lease && lease->state == LEASE_HELD) {
        lease->given = true;
        return;
    }
    call->outcome = outcome_of(SIDELOCK_UNAVAILABLE, "the lock was granted, but lost before its "
                                                     "event was read; ask for it again");
    if (lease) {
        releases_unlock(sl, lease, NULL, clock_now());
    }
}

static sidelock_event deliver_completion(sidelock *sl, struct call *call)
{
    if (call->kind == CALL_ACQUIRE && call->outcome.result == SIDELOCK_OK) {
        withhold_lost_grant(sl, call);
    }
    sidelock_event event = {.type = call->event.type,
                            .result = outcome_publish(call->outcome),
                            .context = call->context};
    if (event.type == SIDELOCK_EVENT_LOCK) {
        event.request = call->lease.id;
    }
    if (event.type == SIDELOCK_EVENT_UNLOCK || event.result == SIDELOCK_OK) {
        event.lease = call->lease;
    }
    sl->events.owed--;
    free(call);
    return event;
}

bool sidelock_next_event(sidelock *handle, sidelock_event *event)
{
    if (!handle || !event) {
        return false;
    }
    struct events *events = &handle->events;
    handle_enter(handle);
    /* One read for each round of events: the descriptor announces what has come since, and the loop
     * gets to its other work. */
    if (list_empty(&events->queue) && !events->draining) {
        link_flush(handle);
        link_read(handle);
    }
    struct event *next = pop(events);
    events->draining = next != NULL;
    if (!next) {
        *event = (sidelock_event){0};
    } else if (next->type == SIDELOCK_EVENT_LOSS) {
        *event = deliver_loss(handle, CONTAINER_OF(next, struct lease, loss_event));
    } else {
        *event = deliver_completion(handle, CONTAINER_OF(next, struct call, event));
    }
    /* Even the last event may bring one more request to go with the others. */
    if (!next || !defer_small_output(handle)) {
        link_flush(handle);
    }
    handle_unlock(handle);
    thread_restore_cancellation();
    return next != NULL;
}
