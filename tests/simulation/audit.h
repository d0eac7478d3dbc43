/* Keeps the record of what the cores have said, and holds it against the promises. A broken one
 * ends the program; see violation(). */
#ifndef SIDELOCK_SIMULATION_AUDIT_H
#define SIDELOCK_SIMULATION_AUDIT_H

#include "tests/simulation/connection.h"

/* Between a core and its clients. */
void audit_call(struct message *call);
void audit_answer(struct message *call, const struct core_answer *answer);
void audit_heartbeat(struct connection *session, struct core_validity validity);
void audit_loss(struct connection *session, uint64_t lease_id, enum core_loss loss, nanos ends_at);
void audit_end(struct connection *session, uint64_t lease_id, bool released);
void audit_session_end(struct connection *session);

/* Between a core and its store. */
void audit_operation(struct sidecar *sidecar, const struct store_op *op);
void audit_result(struct sidecar *sidecar, const struct store_op *op,
                  const struct store_result *result);
void audit_hand_over(struct sidecar *sidecar, struct text name, uint64_t serial,
                     const struct store_result *granted);

/* Within an application. */
void audit_succession(const struct job *before, struct job *heir, uint64_t token);
void audit_release_sent(const struct message *release);

/* The job's application is about to die. */
void audit_death(struct job *job);

/* After each event. */
void audit_step(struct fleet *fleet);

#endif
