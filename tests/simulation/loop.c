#include "tests/simulation/loop.h"

#include "sidecar/process/log.h"
#include "sidecar/process/must.h"

#include <stdarg.h>
#include <string.h>

/* Events cannot be cancelled and a stopped timer may be freed, so an event points here. */
struct alarm {
    struct ev_loop *loop;
    ev_timer *timer; /* NULL once it is stopped */
};

static struct ev_loop *running;

void loop_switch_to(struct ev_loop *loop)
{
    running = loop;
}

bool loop_enter(struct ev_loop *loop, event_fn *run, void *argument)
{
    if (loop->ended) {
        return false;
    }
    if (loop->schedule->now < loop->paused_until) {
        schedule_at(loop->schedule, loop->paused_until, run, argument);
        return false;
    }
    running = loop;
    return true;
}

bool loop_is_empty(const struct ev_loop *loop)
{
    for (unsigned i = 0; i < LOOP_WATCHERS_MAX; i++) {
        if (loop->alarms[i] || (i < loop->fed_count && loop->fed[i])) {
            return false;
        }
    }
    return true;
}

/* --- Timers --- */

static void ring(void *argument)
{
    struct alarm *alarm = argument;
    ev_timer *timer = alarm->timer;
    if (timer && loop_enter(alarm->loop, ring, alarm)) {
        ev_timer_stop(alarm->loop, timer);
        timer->cb(alarm->loop, timer, EV_TIMER);
    }
}

void ev_timer_start(struct ev_loop *loop, ev_timer *timer)
{
    MUST(timer->repeat == 0);
    if (timer->active) {
        return;
    }
    int place = 0;
    while (loop->alarms[place]) {
        MUST(++place < LOOP_WATCHERS_MAX);
    }
    struct alarm *alarm = schedule_allocate(loop->schedule, sizeof *alarm);
    *alarm = (struct alarm){loop, timer};
    loop->alarms[place] = alarm;
    timer->active = place + 1;
    /* A real timer never fires early, and always takes a moment. */
    double seconds = timer->at < 0 ? 0 : timer->at > 1e9 ? 1e9 : timer->at;
    schedule_after(loop->schedule, (nanos)(seconds * SECOND) + MICROSECOND, ring, alarm);
}

void ev_timer_stop(struct ev_loop *loop, ev_timer *timer)
{
    if (timer->active) {
        loop->alarms[timer->active - 1]->timer = NULL;
        loop->alarms[timer->active - 1] = NULL;
        timer->active = 0;
    }
}

/* A loop's time is never stale here. */
void ev_now_update(struct ev_loop *loop)
{
    (void)loop;
}

/* --- The end of a turn --- */

/* A turn is all that happens to the process at one moment. What it feeds runs a nanosecond later,
 * as a real clock never shows an answer at the moment of its question. */
static void end_turn(void *argument)
{
    struct ev_loop *loop = argument;
    if (!loop_enter(loop, end_turn, loop)) {
        return;
    }
    unsigned due = loop->fed_count;
    for (unsigned i = 0; i < due; i++) {
        ev_watcher *watcher = loop->fed[i];
        if (watcher) {
            ev_clear_pending(loop, watcher);
            watcher->cb(loop, watcher, EV_CUSTOM);
        }
    }
    unsigned end = loop->fed_count;
    loop->fed_count = 0;
    for (unsigned i = due; i < end; i++) {
        ev_watcher *watcher = loop->fed[i];
        if (watcher) {
            watcher->pending = 0;
            ev_feed_event(loop, watcher, EV_CUSTOM);
        }
    }
}

void ev_feed_event(struct ev_loop *loop, void *watcher, int events)
{
    (void)events;
    ev_watcher *fed = watcher;
    if (fed->pending) {
        return;
    }
    if (loop->fed_count == 0) {
        schedule_after(loop->schedule, 1, end_turn, loop);
    }
    MUST(loop->fed_count < LOOP_WATCHERS_MAX);
    loop->fed[loop->fed_count++] = fed;
    fed->pending = (int)loop->fed_count;
}

int ev_clear_pending(struct ev_loop *loop, void *watcher)
{
    ev_watcher *fed = watcher;
    if (!fed->pending) {
        return 0;
    }
    loop->fed[fed->pending - 1] = NULL;
    fed->pending = 0;
    return EV_CUSTOM;
}

/* --- The clock, chance and the log --- */

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap asks for these names. */
int __wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
    MUST(clock == CLOCK_BOOTTIME);
    nanos now = running->schedule->now;
    *time = (struct timespec){now / SECOND, now % SECOND};
    return 0;
}

uint32_t __wrap_arc4random_uniform(uint32_t bound)
{
    return (uint32_t)random_below(running->schedule, bound);
}

uint32_t __wrap_arc4random(void)
{
    return (uint32_t)random_below(running->schedule, UINT64_C(1) << 32);
}

void __wrap_arc4random_buf(void *buffer, size_t size)
{
    for (unsigned char *byte = buffer; size > 0; size--) {
        *byte++ = (unsigned char)random_below(running->schedule, 256);
    }
}
/* NOLINTEND(bugprone-reserved-identifier) */

void log_write(enum log_level level, const char *format, ...)
{
    (void)level;
    if (running->schedule->tracing) {
        char line[1024];
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(line, sizeof line, format, arguments);
        va_end(arguments);
        trace_line(running->schedule, "pod %u logs: %s", running->pod, line);
    }
}
