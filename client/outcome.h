/* How a call ended, on its way from whichever thread learnt it to the thread that asked. */
#ifndef SIDELOCK_CLIENT_OUTCOME_H
#define SIDELOCK_CLIENT_OUTCOME_H

#include "client/sidelock.h"
#include "common/ttrpc.h"

enum {
    OUTCOME_MESSAGE_SIZE = 768
};

#define OUT_OF_MEMORY "out of memory in this process"

/* All zeroes is OK. */
struct outcome {
    sidelock_result result;
    char *text;   /* the message or, for BUSY, the name; NULL for OK, and without memory */
    char *holder; /* for BUSY */
    nanos remaining_ttl;
};

struct outcome outcome_of(sidelock_result result, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
struct outcome outcome_of_busy(const Sidelock__V1__Busy *busy);
struct outcome outcome_of_refusal(const struct ttrpc_response *response);

void outcome_free(struct outcome *outcome);

/* Makes it this thread's latest, frees it, and returns its result. */
sidelock_result outcome_publish(struct outcome outcome);

/* Sets this thread's sidelock_last_error, and returns `result`. */
#define FAIL(result, ...) (outcome_publish(outcome_of(result, __VA_ARGS__)), (result))

/* Whole milliseconds, as the API counts; -1 for a duration that is not known. */
static inline int64_t to_milliseconds(nanos duration)
{
    return duration < 0 ? -1 : duration / MILLISECOND;
}

static inline int64_t milliseconds_until(nanos moment, nanos now)
{
    return moment > now ? to_milliseconds(moment - now) : 0;
}

/* `milliseconds` must not be negative. */
static inline nanos from_milliseconds(int64_t milliseconds)
{
    return milliseconds >= NEVER / MILLISECOND ? NEVER : milliseconds * MILLISECOND;
}

#endif
