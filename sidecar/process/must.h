/* What the sidecar cannot go on without. Dying is safe: keys stay in Redis, and clients resume. */
#ifndef SIDELOCK_PROCESS_MUST_H
#define SIDELOCK_PROCESS_MUST_H

#include <stdio.h>
#include <stdlib.h>

/* Checks one of our own invariants, in every build. Never use it on what a peer sent. */
#define MUST(condition) ((condition) ? (void)0 : must_fail(__FILE_NAME__, __LINE__, #condition))

static inline _Noreturn void must_fail(const char *file, int line, const char *condition)
{
    fprintf(stderr, "sidelockd: %s:%d: failed: %s\n", file, line, condition);
    abort();
}

/* Passes on an allocation that succeeded. Limits, not failed allocations, bound what peers take. */
static inline void *must_allocate(void *memory)
{
    MUST(memory && "out of memory");
    return memory;
}

#endif
