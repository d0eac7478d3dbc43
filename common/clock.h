/* Time as signed nanoseconds on CLOCK_BOOTTIME, which counts through a suspend and which the
 * containers of a pod share. */
#ifndef SIDELOCK_COMMON_CLOCK_H
#define SIDELOCK_COMMON_CLOCK_H

#include <stdint.h>
#include <time.h>

/* A moment or a duration. */
typedef int64_t nanos;

#define MICROSECOND ((nanos)1000)
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)
#define NEVER INT64_MAX

static inline nanos clock_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

/* `moment + duration`, stopping at NEVER. The duration must not be negative. */
static inline nanos clock_after(nanos moment, nanos duration)
{
    return moment > NEVER - duration ? NEVER : moment + duration;
}

static inline nanos clock_min(nanos a, nanos b)
{
    return a < b ? a : b;
}

static inline nanos clock_max(nanos a, nanos b)
{
    return a > b ? a : b;
}

static inline double clock_seconds(nanos duration)
{
    return (double)duration / (double)SECOND;
}

#endif
