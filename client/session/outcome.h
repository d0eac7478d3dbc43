/* How a call ended, on its way from whichever thread learnt it to the thread that asked. */
#ifndef SIDELOCK_CLIENT_SESSION_OUTCOME_H
#define SIDELOCK_CLIENT_SESSION_OUTCOME_H

#include "client/sidelock.h"
#include "common/name.h"
#include "common/ttrpc.h"

enum {
    OUTCOME_MESSAGE_SIZE = 768
};

/* What a call allows the sidecar, beyond the time in which that promises an answer. */
#define ANSWER_SLACK (500 * MILLISECOND)
#define ANSWER_PATIENCE (ANSWER_TIME_LIMIT + ANSWER_SLACK)

#define OUT_OF_MEMORY "out of memory in this process"
#define SIDECAR_SILENT "the sidecar did not answer in time; it may be frozen or short of CPU"
#define SIDECAR_GONE "the sidecar closed the connection; it may have stopped or restarted"
#define SIDECAR_GARBLED "the sidecar's answer is malformed; check that the socket is sidelockd's"

/* All zeroes is OK. Without memory a text is NULL. */
struct outcome {
    sidelock_result result;
    char *text;           /* the message; for BUSY the name, and for DONE the client */
    char *holder;         /* for BUSY and DONE */
    nanos remaining, age; /* the same */
};

struct outcome outcome_of(sidelock_result result, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
struct outcome outcome_of_busy(const Sidelock__V1__Busy *busy);
struct outcome outcome_of_done(const Sidelock__V1__Done *done);
struct outcome outcome_of_refusal(const struct ttrpc_response *response);

void outcome_free(struct outcome *outcome);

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
