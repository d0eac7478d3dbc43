/* A client's side of the protocol, as docs/clients.md describes it. It does no I/O and reads no
 * clock: it takes bytes and the time, and gives bytes, complete calls and its next deadline.
 *
 * After any of these functions, its user does whatever has become due:
 *   - it closes the connection if `link` is LINK_CLOSED, and makes one if the session wants that;
 *   - it sends what session_output gives;
 *   - it takes the blocking calls out of `finished`. */
#ifndef SIDELOCK_CLIENT_SESSION_SESSION_H
#define SIDELOCK_CLIENT_SESSION_SESSION_H

#include "client/session/model.h"

void session_init(struct session *session);

/* Frees all leases and async calls, and tells nobody. */
void session_free(struct session *session);

/* --- The connection, and time --- */

bool session_wants_connection(const struct session *session, nanos now);

/* `label` names the process, in at most LABEL_SIZE_MAX bytes of UTF-8. */
void session_connected(struct session *session, const char *label, nanos now);

/* The connection has ended, or could not be made. Waiting will not cure what is `forbidden`. */
void session_disconnected(struct session *session, const char *cause, bool forbidden, nanos now);

/* Handles what has been added to `in`. `now` is any time after it arrived. */
void session_hear(struct session *session, nanos now);

/* The bytes to send. Consume what was sent, and ask again until there are none. */
struct buffer *session_output(struct session *session, nanos now);

/* When to call session_tick, which may then find that nothing is due yet. */
nanos session_deadline(const struct session *session);

/* Does what is due, though only so much at once. Nothing may run out while its heartbeat lies
 * unread, so read the connection after taking `now`. */
void session_tick(struct session *session, nanos now);

/* --- Calls. Each `call` is completed exactly once, perhaps at once. --- */

/* Takes over `terms`. The id is not 0, below WIRE_ID_STEP, and never used again. False without
 * memory, and then nothing has changed. */
bool session_lock(struct session *session, uint64_t id, struct terms *terms, nanos wait,
                  struct call *call, nanos now);

/* Ends an async call that is still waiting. */
bool session_cancel(struct session *session, uint64_t id);

void session_end_waits(struct session *session, sidelock_result result, const char *message);

/* The granted lease that the application names, judged by the clock; or NULL. It can be used until
 * the next call on the session, and the next six take it. */
struct lease *session_look_up(struct session *session, sidelock_lease value, nanos now);

struct validity session_validity(const struct session *session, struct lease *lease);

/* OK or LOST. */
struct outcome session_check(const struct lease *lease);

/* OK, LOST or INVALID. */
struct outcome session_mark_done(struct lease *lease);

/* Unlocks a lease under which no work was begun. */
void session_give_back(struct session *session, struct lease *lease, nanos now);

/* `call` may be NULL. */
void session_unlock(struct session *session, struct lease *lease, struct call *call, nanos now);

void session_downgrade(struct session *session, struct lease *lease, struct call *call, nanos now);

/* False if there is none. The caller frees `*outcome`. */
bool session_next_event(struct session *session, sidelock_event *event, struct outcome *outcome,
                        nanos now);

/* --- Closing --- */

/* Releases the leases whose events will never be read. */
void session_give_back_unread(struct session *session, nanos now);

/* Whether a sidecar has answered every release, and knows the leases that a hang-up is to free. */
bool session_may_hang_up(const struct session *session);

#endif
