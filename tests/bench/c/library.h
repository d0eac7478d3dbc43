/* A lock library, as the driver sees it. Every failure is fatal. */
#ifndef SIDELOCK_BENCH_LIBRARY_H
#define SIDELOCK_BENCH_LIBRARY_H

#include "job.h"
#include "tally.h"

struct caller {
    const struct job *job;
    int number;
    char **names;
    void *state; /* the library's */
    struct tally tally;
};

struct library {
    /* A pod is what its callers share. Closing it may leave its standing locks to expire. */
    void *(*open_pod)(const char *address);
    void (*close_pod)(void *pod);
    void (*open)(struct caller *caller, void *pod);
    void (*close)(struct caller *caller);

    void (*lock)(struct caller *caller);
    void (*unlock)(struct caller *caller);

    /* These two take callers of one pod. The first returns once all of them hold their locks. The
     * second keeps a call of each in flight, and tallies it, until the run is over. */
    void (*lock_all)(struct caller *callers, int count);
    void (*run_async)(struct caller *callers, int count);
};

extern const struct library library_sidelock, library_hiredis;

#endif
