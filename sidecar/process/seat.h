/* A seat is what a sidecar has in common with its successor, and with no sidecar that could run at
 * the same time: the host's boot, the socket's directory and name, and the identity. */
#ifndef SIDELOCK_PROCESS_SEAT_H
#define SIDELOCK_PROCESS_SEAT_H

#include <stdbool.h>
#include <stdint.h>

/* The socket must exist. False if the host does not say which boot this is. */
bool seat_find(const char *socket_path, const char *identity, uint64_t *seat);

#endif
