/* Listening on a TCP port. */
#ifndef SIDELOCK_PROCESS_TCP_H
#define SIDELOCK_PROCESS_TCP_H

#include "sidecar/process/values.h"

/* A listening, non-blocking socket. Otherwise -1, after logging the cause and the remedy under the
 * name of the `flag` that gave the address. */
int tcp_listen(const struct listen_address *address, const char *flag);

#endif
