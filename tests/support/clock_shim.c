/* For LD_PRELOAD: adds an offset to the wall clock, which a test may change at any moment.
 *
 * The offset is a 64-bit number of nanoseconds in the file that CLOCK_OFFSET_FILE names. Monotonic
 * clocks are left alone, as they are when a real clock is stepped. A number above STOPPED_FROM is
 * the time itself, which then stands still. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

enum {
    NANOS_PER_SECOND = 1000000000
};

#define STOPPED_FROM ((int64_t)1 << 60)

static int ask_kernel(clockid_t clock, struct timespec *time)
{
    return (int)syscall(SYS_clock_gettime, clock, time);
}

/* jemalloc reads the clock while it starts, when dlsym must not be called, as that allocates. So
 * these serve until the constructor has run. */
static int (*read_clock)(clockid_t, struct timespec *) = ask_kernel;
static const volatile int64_t *offset = &(const int64_t){0};

__attribute__((constructor)) static void start(void)
{
    const char *path = getenv("CLOCK_OFFSET_FILE");
    int file = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    void *mapped = mmap(NULL, sizeof *offset, PROT_READ, MAP_SHARED, file, 0);
    if (file < 0 || mapped == MAP_FAILED) {
        perror("clock_shim: cannot map CLOCK_OFFSET_FILE");
        abort();
    }
    close(file);
    offset = mapped;
    read_clock = (int (*)(clockid_t, struct timespec *))dlsym(RTLD_NEXT, "clock_gettime");
}

static int read_stepped(clockid_t clock, struct timespec *time)
{
    int failed = read_clock(clock, time);
    if (!failed && (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE)) {
        int64_t nanos = (int64_t)time->tv_sec * NANOS_PER_SECOND + time->tv_nsec + *offset;
        nanos = *offset > STOPPED_FROM ? *offset : nanos;
        *time = (struct timespec){nanos / NANOS_PER_SECOND, nanos % NANOS_PER_SECOND};
    }
    return failed;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved. */
EXPORTED int clock_gettime(clockid_t clock, struct timespec *time)
{
    return read_stepped(clock, time);
}

EXPORTED int gettimeofday(struct timeval *restrict time, void *restrict zone)
{
    struct timespec now;
    if ((zone && syscall(SYS_gettimeofday, NULL, zone)) || read_stepped(CLOCK_REALTIME, &now)) {
        return -1;
    }
    *time = (struct timeval){now.tv_sec, now.tv_nsec / 1000};
    return 0;
}

EXPORTED time_t time(time_t *copy)
{
    struct timespec now = {0};
    read_stepped(CLOCK_REALTIME, &now);
    if (copy) {
        *copy = now.tv_sec;
    }
    return now.tv_sec;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
