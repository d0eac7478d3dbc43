#ifndef SIDELOCK_CLIENT_SESSION_REQUESTS_H
#define SIDELOCK_CLIENT_SESSION_REQUESTS_H

#include "client/session/model.h"

/* Turns the requests that are due into output, while that has room. It may free leases that the
 * application is done with. Without memory it sets `retry_at`. */
void requests_write(struct session *session, nanos now);

#endif
