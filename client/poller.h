/* epoll sets. Each function returns false with errno set. */
#ifndef SIDELOCK_CLIENT_POLLER_H
#define SIDELOCK_CLIENT_POLLER_H

#include <stdbool.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

/* The descriptor comes back as the event's `data.fd`. */
static inline bool poller_control(int epoll, int operation, int descriptor, uint32_t events)
{
    struct epoll_event event = {.events = events, .data.fd = descriptor};
    return epoll_ctl(epoll, operation, descriptor, &event) == 0;
}

/* Makes a set with an eventfd in it. After a failure the caller closes those that are not -1. */
static inline bool poller_open(int *epoll, int *signal, uint32_t events)
{
    *epoll = epoll_create1(EPOLL_CLOEXEC);
    *signal = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return *epoll >= 0 && *signal >= 0 && poller_control(*epoll, EPOLL_CTL_ADD, *signal, events);
}

#endif
