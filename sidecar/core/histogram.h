/* Counts of durations in fixed buckets, for metrics. */
#ifndef SIDELOCK_CORE_HISTOGRAM_H
#define SIDELOCK_CORE_HISTOGRAM_H

#include "common/clock.h"

enum {
    HISTOGRAM_BOUNDS = 14
};

struct histogram {
    uint64_t counts[HISTOGRAM_BOUNDS + 1]; /* not cumulative; the last has no bound */
    double seconds;                        /* the sum */
};

/* The inclusive upper bound of a bucket: 100 us, 300 us, 1 ms, 3 ms and so on to 300 s. */
static inline nanos histogram_bound(int bucket)
{
    static const nanos powers[] = {1, 10, 100, 1000, 10000, 100000, 1000000};
    return powers[bucket / 2] * (bucket % 2 ? 300 : 100) * MICROSECOND;
}

static inline void histogram_add(struct histogram *histogram, nanos duration)
{
    int bucket = 0;
    while (bucket < HISTOGRAM_BOUNDS && duration > histogram_bound(bucket)) {
        bucket++;
    }
    histogram->counts[bucket]++;
    histogram->seconds += clock_seconds(duration);
}

#endif
