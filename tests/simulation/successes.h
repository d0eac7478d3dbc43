/* The promises about jobs with `once`: none is skipped without a success, none is run again after
 * one, and waiters hear of it promptly. */
#ifndef SIDELOCK_SIMULATION_SUCCESSES_H
#define SIDELOCK_SIMULATION_SUCCESSES_H

#include "tests/simulation/connection.h"

/* Its application has said so, under a lease that it held. */
void successes_note_claim(struct job *job);

/* The sidecar has heard this from Redis. */
void successes_note_result(struct sidecar *sidecar, const struct store_op *op,
                           const struct store_result *result);

void successes_check_grant(const struct job *job);
void successes_check_done(const struct message *call, const struct core_answer *answer);
void successes_check_step(struct fleet *fleet);

#endif
