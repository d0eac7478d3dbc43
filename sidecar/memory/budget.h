/* How near the sidecar is to --max-memory. It does no I/O, and time is an argument.
 *
 * What counts is the memory that the process really has, plus what it has promised. Work that was
 * accepted may need more later, and must then get it: every lease is renewed at once after a
 * failover, and the kernel keeps what a client does not read. */
#ifndef SIDELOCK_MEMORY_BUDGET_H
#define SIDELOCK_MEMORY_BUDGET_H

#include <stdbool.h>
#include <stddef.h>

#include "common/clock.h"

#define KIBIBYTE ((size_t)1024)
#define MEBIBYTE (1024 * KIBIBYTE)
#define BUDGET_LIMIT_MIN (16 * MEBIBYTE)

enum memory_level {
    MEMORY_AMPLE,
    MEMORY_SHORT, /* new work is refused, and the rest is taken a little at a time */
    MEMORY_FULL,  /* even a resume gets in only if something else makes way */
};

/* The process's memory as the system sees it. */
struct memory_gauge {
    size_t (*resident)(void);
    void (*give_back)(void); /* returns freed memory to the system */
};

struct budget {
    size_t limit;
    /* While memory is short, work that cannot be refused may have this much under way. */
    size_t passing_max;
    /* Promises that are cheaper to work out than to keep count of. They must leave out what has
     * been allocated already, or it would count twice. May be NULL. */
    size_t (*owed)(const void *context);
    const void *context;

    /* The rest is private. */
    const struct memory_gauge *gauge;
    size_t short_from, full_from;
    size_t resident, unmeasured, promised;
    nanos measured_at, given_back_at;
    bool was_full; /* even after memory was last given back */
};

/* `limit` is for the whole container: part of it is left for probes and commands. */
void budget_init(struct budget *budget, size_t limit, const struct memory_gauge *gauge);

/* Changes one promise, which is kept at `promise` and starts as 0. */
static inline void budget_promise(struct budget *budget, size_t *promise, size_t size)
{
    budget->promised += size - *promise;
    *promise = size;
}

/* Up to this much may just have been allocated. It counts until the next measurement, which it
 * brings nearer. So a sidecar with room to spare seldom has to ask the system. */
static inline void budget_spend(struct budget *budget, size_t size)
{
    budget->unmeasured += size;
}

/* The level if `wanted` more bytes were promised. */
enum memory_level budget_level(struct budget *budget, size_t wanted, nanos now);

#endif
