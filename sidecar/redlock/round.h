/* One question put to all the servers of a Redlock quorum, and their ballots so far. */
#ifndef SIDELOCK_REDLOCK_ROUND_H
#define SIDELOCK_REDLOCK_ROUND_H

#include "sidecar/core/store.h"

enum {
    REDLOCK_SERVERS_MAX = 15
};

struct redlock_round {
    unsigned servers;
    struct store_op question;
    /* Set in the second round of an acquire, which writes its token to a majority. The lock is then
     * safe from `valid_from` at the latest, as the first round found. */
    bool second;
    nanos valid_from;
    /* Each server's result, or NULL while it has not answered. */
    const struct store_result *ballots[REDLOCK_SERVERS_MAX];
};

static inline unsigned redlock_majority(const struct redlock_round *round)
{
    return round->servers / 2 + 1;
}

static inline bool redlock_said(const struct redlock_round *round, unsigned server,
                                enum store_outcome outcome)
{
    return round->ballots[server] && round->ballots[server]->outcome == outcome;
}

#endif
