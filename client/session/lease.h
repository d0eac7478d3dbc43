/* A lease, from the request to the end of its release.
 *
 *   WAITING --grant--> HELD --Loss, or the clock--> LOST --end of the grace--> SPENT
 *
 * Giving up or unlocking makes it RELEASING, which the application cannot see. */
#ifndef SIDELOCK_CLIENT_SESSION_LEASE_H
#define SIDELOCK_CLIENT_SESSION_LEASE_H

#include "client/session/model.h"

/* A WAITING lease, which takes over `terms`; or NULL without memory. */
struct lease *lease_create(struct session *session, uint64_t id, struct terms *terms);
void lease_free(struct session *session, struct lease *lease);

/* NULL if there is none. */
struct lease *lease_by_id(const struct session *session, uint64_t id);
struct lease *lease_by_wire_id(const struct session *session, uint64_t wire_id);

/* Whether its owner has another lease on one of its names, for which `matters` holds. Leases that
 * are RELEASING do not count. */
bool lease_has_twin(const struct session *session, const struct lease *lease,
                    bool (*matters)(const struct lease *twin));

struct validity lease_validity(const struct session *session, struct lease *lease);

void lease_set_state(struct session *session, struct lease *lease, enum lease_state state);

/* Every change to a lease ends with this. It sets the lease's timer, or frees it if it is RELEASING
 * and nothing is left to do. */
void lease_changed(struct session *session, struct lease *lease);

/* Makes a WAITING lease HELD, and completes its call. */
void lease_hold(struct session *session, struct lease *lease, uint64_t token);

/* A lease that is LOST already keeps its reason, but may end sooner. `message` may be empty. */
void lease_lose(struct session *session, struct lease *lease, sidelock_loss loss,
                struct text message, nanos ends_at, nanos now);
struct outcome lease_loss_outcome(const struct lease *lease);

/* The application is done with it, and its call to lock, if it still waits, ends with `outcome`. */
void lease_let_go(struct session *session, struct lease *lease, struct outcome outcome);

/* Makes a request due, if there is a connection that can carry it. */
void request_queue(struct session *session, struct request *request);

/* Makes it idle, so that any answer is ignored. Its call stays. */
void request_drop(struct session *session, struct request *request);

/* Completes its call, if it has one. The first bad news stands: the unlock of a lost lease says
 * LOST, whatever else goes wrong. */
void request_finish(struct session *session, struct request *request, struct outcome outcome);

/* The same for a release or a downgrade that will get no answer. */
void request_give_up(struct session *session, struct request *request, const char *cause);

/* Of the leases whose timers are due, the earliest; or NULL. */
struct lease *lease_first_due(struct session *session, nanos now);

#endif
