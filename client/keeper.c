#include <errno.h>
#include <signal.h>
#include <sys/timerfd.h>

#include "client/handle.h"
#include "client/poller.h"

enum {
    /* Callers get the mutex in between, even when 100,000 leases are due together. */
    TIMERS_PER_TURN = 256,
    DESCRIPTORS = 3,
};

void keeper_init(struct keeper *keeper)
{
    *keeper = (struct keeper){
        .epoll = -1, .timer = -1, .shutdown_signal = -1, .timer_at = NEVER, .tick_at = NEVER};
}

void keeper_close_descriptors(struct keeper *keeper)
{
    int shutdown_signal = atomic_exchange(&keeper->shutdown_signal, -1);
    transport_close(&shutdown_signal);
    transport_close(&keeper->epoll);
    transport_close(&keeper->timer);
}

static uint32_t wanted_interest(const sidelock *sl)
{
    return (sl->keeper.standing_by ? 0 : EPOLLIN) | (sl->link.congested ? EPOLLOUT : 0);
}

bool keeper_add_socket(sidelock *sl)
{
    sl->keeper.interest = wanted_interest(sl);
    return poller_control(sl->keeper.epoll, EPOLL_CTL_ADD, sl->link.socket, sl->keeper.interest);
}

void keeper_remove_socket(sidelock *sl)
{
    poller_control(sl->keeper.epoll, EPOLL_CTL_DEL, sl->link.socket, 0);
}

void keeper_update_interest(sidelock *sl)
{
    struct keeper *keeper = &sl->keeper;
    if (sl->link.socket >= 0 && keeper->interest != wanted_interest(sl)) {
        keeper->interest = wanted_interest(sl);
        poller_control(keeper->epoll, EPOLL_CTL_MOD, sl->link.socket, keeper->interest);
    }
}

void keeper_stand_by(sidelock *sl)
{
    struct keeper *keeper = &sl->keeper;
    keeper->called = true;
    events_add_socket(sl);
    if (keeper->tick_at == NEVER) {
        keeper->tick_at = clock_now() + KEEPER_TICK;
        keeper->standing_by = true;
        keeper_update_interest(sl);
    }
}

static void set_timer(struct keeper *keeper, nanos at)
{
    keeper->timer_at = at;
    at = clock_max(at, 1); /* 0 would stop the timer */
    struct itimerspec setting = {.it_value = {at / SECOND, at % SECOND}};
    timerfd_settime(keeper->timer, TFD_TIMER_ABSTIME, &setting, NULL);
}

void keeper_update_timer(sidelock *sl)
{
    nanos due = clock_min(timers_next(&sl->calls.timers), timers_next(&sl->leases.timers));
    due = clock_min(due, clock_min(sl->link.retry_at, sl->keeper.tick_at));
    if (due < sl->keeper.timer_at) {
        set_timer(&sl->keeper, due);
    }
}

void keeper_signal_shutdown(struct keeper *keeper)
{
    int error = errno;
    int shutdown_signal = atomic_load(&keeper->shutdown_signal);
    if (shutdown_signal >= 0) {
        eventfd_write(shutdown_signal, 1);
    }
    errno = error;
}

static void tick(sidelock *sl, nanos now)
{
    struct keeper *keeper = &sl->keeper;
    keeper->tick_at = keeper->called ? now + KEEPER_TICK : NEVER;
    if (!keeper->called) {
        keeper->standing_by = sl->waiters.reader != NULL;
        events_remove_socket(sl);
    }
    keeper->called = false;
}

static void take_turn(sidelock *sl, bool socket_ready)
{
    nanos now = clock_now();
    /* Nothing may run out while its answer or its heartbeat lies unread. */
    if (socket_ready || !sl->waiters.reader || timers_due(&sl->calls.timers, now) ||
        timers_due(&sl->leases.timers, now)) {
        link_read(sl);
    }
    if (sl->link.retry_at <= now) {
        link_retry(sl, now);
    }
    for (int i = 0; i < TIMERS_PER_TURN; i++) {
        bool call_expired = calls_expire_one(sl, now);
        if (!leases_expire_one(sl, now) && !call_expired) {
            break;
        }
    }
    if (sl->keeper.tick_at <= now) {
        tick(sl, now);
    }
    sl->link.congested = false;
    link_flush(sl);
    keeper_update_interest(sl);
}

static void *keep(void *handle)
{
    sidelock *sl = handle;
    struct keeper *keeper = &sl->keeper;
    pthread_setname_np(pthread_self(), "sidelock");
    handle_lock(sl);
    while (!keeper->stopping) {
        struct epoll_event events[DESCRIPTORS];
        handle_unlock(sl);
        int count = epoll_wait(keeper->epoll, events, DESCRIPTORS, -1);
        handle_lock(sl);
        bool socket_ready = false;
        for (int i = 0; i < count; i++) {
            if (events[i].data.fd == keeper->timer) {
                keeper->timer_at = NEVER;
            } else if (events[i].data.fd == keeper->shutdown_signal) {
                calls_end_waits(sl, SIDELOCK_CANCELLED, SHUT_DOWN);
            } else {
                socket_ready = true;
            }
        }
        take_turn(sl, socket_ready);
    }
    handle_unlock(sl);
    return NULL;
}

bool keeper_start(sidelock *sl)
{
    /* Edge-triggered, so that neither the eventfd nor the timer needs reading. */
    struct keeper *keeper = &sl->keeper;
    int shutdown_signal;
    bool opened = poller_open(&keeper->epoll, &shutdown_signal, EPOLLIN | EPOLLET);
    atomic_store(&keeper->shutdown_signal, shutdown_signal);
    keeper->timer = timerfd_create(CLOCK_BOOTTIME, TFD_CLOEXEC | TFD_NONBLOCK);
    if (!opened || keeper->timer < 0 ||
        !poller_control(keeper->epoll, EPOLL_CTL_ADD, keeper->timer, EPOLLIN | EPOLLET)) {
        return false;
    }
    sigset_t all;
    sigset_t callers;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &callers);
    int error = pthread_create(&keeper->thread, NULL, keep, sl);
    pthread_sigmask(SIG_SETMASK, &callers, NULL);
    keeper->running = error == 0;
    errno = error;
    return keeper->running;
}

void keeper_stop(sidelock *sl)
{
    struct keeper *keeper = &sl->keeper;
    if (!keeper->running) {
        return;
    }
    keeper->stopping = true;
    set_timer(keeper, 0);
    handle_unlock(sl);
    pthread_join(keeper->thread, NULL);
    handle_lock(sl);
}
