/* The words for how waits and leases end, which the log and the metrics share. */
#ifndef SIDELOCK_HISTORY_WORDS_H
#define SIDELOCK_HISTORY_WORDS_H

#include "sidecar/core/core.h"

/* A result with which no acquire ends has NULL. */
extern const char *const words_results[CORE_RESULTS], *const words_losses[CORE_LOSSES];

const char *words_ending(const struct core_record *record);

#endif
