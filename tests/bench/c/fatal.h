/* A measurement with any failure in it is worthless, so every failure ends the driver. */
#ifndef SIDELOCK_BENCH_FATAL_H
#define SIDELOCK_BENCH_FATAL_H

#include <err.h>
#include <stdlib.h>

#define fatal(...) errx(EXIT_FAILURE, __VA_ARGS__)

/* Zeroed memory. */
static inline void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count, size);
    if (!memory) {
        fatal("out of memory");
    }
    return memory;
}

#endif
