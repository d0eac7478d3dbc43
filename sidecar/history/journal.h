/* Which of the waits and leases that end get a line in the log. Time is an argument. */
#ifndef SIDELOCK_HISTORY_JOURNAL_H
#define SIDELOCK_HISTORY_JOURNAL_H

#include "sidecar/core/core.h"

#define JOURNAL_LONG_WAIT SECOND
#define JOURNAL_LONG_HOLD (10 * SECOND)
#define JOURNAL_PERIOD (10 * SECOND)

enum {
    JOURNAL_LINES_PER_PERIOD = 20,
};

struct ration {
    nanos ends_at;
    unsigned used;
    uint64_t left_out; /* the caller reports these, and sets it back to 0 */
};

/* All but `takes_all` starts as zeroes. Slow leases cannot crowd out lost ones. */
struct journal {
    bool takes_all;
    struct ration lost, slow;
};

/* Whether the lease was taken from a holder that still wanted it. */
static inline bool journal_is_loss(const struct core_record *record)
{
    return record->ending == CORE_ENDING_LOST || record->ending == CORE_ENDING_DROPPED ||
           record->ending == CORE_ENDING_NOT_RESUMED;
}

/* A wait that is granted gets no line, as its lease's line tells of it. */
bool journal_takes(struct journal *journal, const struct core_record *record, nanos now);

#endif
