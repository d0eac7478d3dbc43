/* What one caller measured. A pair counts if it is over before the end of the run. Every wait
 * counts: one that outlasts the run is cut at its end. */
#ifndef SIDELOCK_BENCH_TALLY_H
#define SIDELOCK_BENCH_TALLY_H

#include <stdbool.h>

#include "common/clock.h"

struct tally {
    nanos end;
    nanos since; /* the start of the lock call in progress */
    long pairs;
    nanos *waits;
    size_t grants, room;
};

/* Notes that a lock call begins, or returns false because the run is over. A caller's first
 * call is always made, however late its thread starts. */
bool tally_ask(struct tally *tally);

void tally_granted(struct tally *tally);
void tally_released(struct tally *tally);

/* Moves all of `from` into `sum`. */
void tally_merge(struct tally *sum, struct tally *from);

/* Prints one line of JSON, and frees the waits. */
void tally_report(struct tally *sum, long overlaps);

#endif
