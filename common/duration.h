/* Durations as people type and read them. */
#ifndef SIDELOCK_COMMON_DURATION_H
#define SIDELOCK_COMMON_DURATION_H

#include "common/clock.h"

/* Reads "250ms", "1.5s", "1m30s", "2 Hours" or a bare number of seconds, in any letter case and
 * with any spaces. Returns NULL, or else a static message with the cause and the remedy. */
const char *duration_parse(const char *text, nanos *duration);

struct duration_text {
    char text[24];
};

/* A rounded form that duration_parse reads: "850us", "250ms", "1.5s", "1m30s", "2h5m". */
struct duration_text duration_format(nanos duration);

#endif
