/* That calls end on time and say what is true, that nothing is kept for nobody, and that waiters
 * are served in turn. Some of it is promised only once the fleet is calm. */
#ifndef SIDELOCK_SIMULATION_LIVENESS_H
#define SIDELOCK_SIMULATION_LIVENESS_H

#include "tests/simulation/connection.h"

/* Each of these comes before the audit's record changes. */
void liveness_check_answer(const struct message *call, const struct core_answer *answer);
void liveness_check_loss(const struct job *job, enum core_loss loss);
void liveness_check_order(const struct job *granted);

/* A sidecar acquires or renews. */
void liveness_check_wanted(struct sidecar *sidecar, const struct store_op *op);

/* Redis gave a sidecar a turn. */
void liveness_check_turn(struct sidecar *sidecar, const struct store_op *op);

void liveness_check_step(struct fleet *fleet);

#endif
