#include "sidecar/process/alarm.h"

#include <sys/timerfd.h>
#include <unistd.h>

#include "sidecar/process/must.h"
#include "sidecar/process/timer.h"

static void on_expiry(struct ev_loop *loop, ev_io *expiry, int events)
{
    (void)loop, (void)events;
    struct alarm *alarm = expiry->data;
    uint64_t count;
    if (read(expiry->fd, &count, sizeof count) > 0) {
        alarm->at = NEVER;
        alarm->ring(alarm->argument);
    }
}

static void on_overdue(struct ev_loop *loop, ev_timer *overdue, int events)
{
    (void)loop, (void)events;
    const struct alarm *alarm = overdue->data;
    alarm->ring(alarm->argument);
}

void alarm_start(struct alarm *alarm, struct ev_loop *loop, void (*ring)(void *argument),
                 void *argument)
{
    int fd = timerfd_create(CLOCK_BOOTTIME, TFD_NONBLOCK | TFD_CLOEXEC);
    MUST(fd >= 0 && "a descriptor for a timer");
    *alarm = (struct alarm){.loop = loop, .at = NEVER, .ring = ring, .argument = argument};
    timer_init(&alarm->overdue, on_overdue, alarm);
    ev_io_init(&alarm->expiry, on_expiry, fd, EV_READ);
    ev_set_priority(&alarm->expiry, ev_priority(&alarm->overdue));
    alarm->expiry.data = alarm;
    ev_io_start(loop, &alarm->expiry);
}

void alarm_ring_by(struct alarm *alarm, nanos moment)
{
    if (moment >= alarm->at) {
        return;
    }
    if (moment <= clock_now()) {
        timer_set(alarm->loop, &alarm->overdue, 0);
        return;
    }
    alarm->at = moment;
    const struct itimerspec setting = {.it_value = {moment / SECOND, moment % SECOND}};
    MUST(timerfd_settime(alarm->expiry.fd, TFD_TIMER_ABSTIME, &setting, NULL) == 0);
}

void alarm_stop(struct alarm *alarm)
{
    ev_timer_stop(alarm->loop, &alarm->overdue);
    ev_io_stop(alarm->loop, &alarm->expiry);
    close(alarm->expiry.fd);
}
