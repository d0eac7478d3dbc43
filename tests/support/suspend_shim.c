/* For LD_PRELOAD: each SIGCONT is the end of an hour for which the host was suspended.
 *
 * CLOCK_BOOTTIME then jumps, and timers on it that have come due ring. CLOCK_MONOTONIC, and the
 * timeouts of epoll, know nothing of the hour. */
#include <signal.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

enum {
    HOUR = 3600,
    DESCRIPTORS = 64,
};

static volatile sig_atomic_t slept;

static struct {
    int is_on_boottime;
    struct itimerspec setting; /* absolute, as the program gave it; 0 if it is not set */
} timers[DESCRIPTORS];

static int arm(int fd)
{
    struct itimerspec real = timers[fd].setting;
    real.it_value.tv_sec = real.it_value.tv_sec > slept ? real.it_value.tv_sec - slept : 1;
    return (int)syscall(SYS_timerfd_settime, fd, TFD_TIMER_ABSTIME, &real, NULL);
}

static void wake(int number)
{
    (void)number;
    slept += HOUR;
    for (int fd = 0; fd < DESCRIPTORS; fd++) {
        if (timers[fd].setting.it_value.tv_sec > 0) {
            arm(fd);
        }
    }
}

__attribute__((constructor)) static void start(void)
{
    sigaction(SIGCONT, &(struct sigaction){.sa_handler = wake, .sa_flags = SA_RESTART}, NULL);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved. */
EXPORTED int clock_gettime(clockid_t clock, struct timespec *time)
{
    int failed = (int)syscall(SYS_clock_gettime, clock, time);
    if (!failed && clock == CLOCK_BOOTTIME) {
        time->tv_sec += slept;
    }
    return failed;
}

EXPORTED int timerfd_create(clockid_t clock, int flags)
{
    int fd = (int)syscall(SYS_timerfd_create, clock, flags);
    if (fd >= 0 && fd < DESCRIPTORS) {
        timers[fd].is_on_boottime = clock == CLOCK_BOOTTIME;
    }
    return fd;
}

EXPORTED int timerfd_settime(int fd, int flags, const struct itimerspec *setting,
                             struct itimerspec *old)
{
    if (fd < 0 || fd >= DESCRIPTORS || !timers[fd].is_on_boottime || flags != TFD_TIMER_ABSTIME) {
        return (int)syscall(SYS_timerfd_settime, fd, flags, setting, old);
    }
    timers[fd].setting = *setting;
    return arm(fd);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
