/* What the sidecar's frames mean for the session's calls and leases. */
#ifndef SIDELOCK_CLIENT_ANSWERS_H
#define SIDELOCK_CLIENT_ANSWERS_H

#include "client/transport.h"

/* Takes any whole frame but the end of the session's stream. False if it is malformed. An answer
 * that nobody awaits is ignored. */
bool answers_hear(sidelock *sl, const struct frame *frame, nanos now);

#endif
