/* Redlock's count: what the ballots of a round come to. It does no I/O, and reads no clock.
 *
 * The caller puts a question to every server, and counts after each answer until there is a
 * verdict. A round is decided as soon as the ballots allow, so dead or slow servers in the minority
 * add no delay. Once all have answered there always is a verdict. */
#ifndef SIDELOCK_REDLOCK_COUNT_H
#define SIDELOCK_REDLOCK_COUNT_H

#include "sidecar/redlock/round.h"

/* How long a split majority waits for the other servers, which may be dead. */
#define REDLOCK_PATIENCE (20 * MILLISECOND)

enum {
    REDLOCK_MESSAGE_SIZE = 512
};

struct redlock_conditions {
    bool out_of_patience; /* REDLOCK_PATIENCE has passed since redlock_patience_runs came true */
    bool closing;         /* nothing more can be sent */
    const char *refusal;  /* if not NULL, the servers cannot vote, and this says why */
};

enum redlock_verdict {
    REDLOCK_UNDECIDED,
    REDLOCK_DECIDED,
    /* The caller's result will be that of a second round, whose question is `follow_up` and whose
     * `valid_from` is that of `result`. */
    REDLOCK_SECOND_ROUND,
};

/* It points into itself and into the ballots, so it must not be copied or outlive them. */
struct redlock_decision {
    enum redlock_verdict verdict;
    struct store_result result;
    /* The caller adds a random time below this to result.retry_after, so that rivals who split the
     * servers between them do not do so again. */
    nanos jitter;
    /* To be sent before the result is given, to the servers whose bits are set: a release that
     * undoes a failed attempt, or a renewal that restores a lease or writes its token. */
    struct store_op follow_up;
    unsigned follow_up_servers;

    struct store_view view;
    char message[REDLOCK_MESSAGE_SIZE];
};

/* The first round of an operation. An acquire proposes `token` to every server. */
struct redlock_round redlock_first_round(unsigned servers, const struct store_op *op,
                                         uint64_t token);

void redlock_count(const struct redlock_round *round, struct redlock_conditions conditions,
                   struct redlock_decision *decision);

/* Whether a majority has given usable answers, so that the rest are waited for only briefly. */
bool redlock_patience_runs(const struct redlock_round *round);

#endif
