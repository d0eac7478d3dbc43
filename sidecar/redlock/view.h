/* Who holds a lock, when the servers of a Redlock quorum differ about it. */
#ifndef SIDELOCK_REDLOCK_VIEW_H
#define SIDELOCK_REDLOCK_VIEW_H

#include "sidecar/redlock/round.h"

/* The view that most ballots of an inspection agree on. A name counts as held unless a majority
 * says that it is free. The view points into a ballot. */
struct store_view redlock_merge_views(const struct redlock_round *round);

#endif
