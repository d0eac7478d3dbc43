/* The names that have lately had the most waiting, or the most holding. Time is an argument.
 *
 * It counts in spans of five minutes, and remembers the present span and the one before. */
#ifndef SIDELOCK_HISTORY_TOP_H
#define SIDELOCK_HISTORY_TOP_H

#include "sidecar/history/ranking.h"

#define TOP_SPAN (300 * SECOND)

/* All but `began_at` starts as zeroes. */
struct top {
    nanos began_at;
    int64_t span; /* the number of the latest, which is in spans[span % 2] */
    struct ranking spans[2];
};

/* A wait or a lease has ended after `time`, which counts in full for each name. */
void top_add(struct top *top, const struct text *names, size_t name_count, nanos time, bool failed,
             nanos now);

void top_clear(struct top *top);

/* One look at a top. It starts as zeroes. */
struct top_view {
    struct ranking ranking;
    /* The rest is set by top_look. */
    nanos period; /* what ended earlier than this long ago is forgotten */
    size_t count;
    struct ranked names[RANKING_PLACES]; /* most time first */
};

/* For each wait or lease that has not ended, before top_look. */
void top_view_add_ongoing(struct top_view *view, const struct text *names, size_t name_count,
                          nanos age);

/* Each name's real time is at least its total, and at most that plus its doubt. Its other figures
 * are exact if the doubt is 0, and may otherwise be too low. */
void top_look(struct top *top, struct top_view *view, nanos now);

void top_view_clear(struct top_view *view);

#endif
