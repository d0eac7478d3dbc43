#ifndef SIDELOCK_CLIENT_SESSION_LINK_H
#define SIDELOCK_CLIENT_SESSION_LINK_H

#include "client/session/model.h"

/* The sidecar has opened the session: all that it must learn becomes due. */
void link_open(struct session *session);

/* No answer will come to what was sent. Leases keep the time that they have, and waits go on. */
void link_end(struct session *session, struct text cause, nanos now);

/* The same after a malformed frame, but the connection stays while the application needs it. */
void link_distrust(struct session *session, nanos now);

/* Sends a lease's resume, and its release after that if it is RELEASING; or asks anew for a wait.
 */
void link_ask_again(struct session *session, struct lease *lease);

#endif
