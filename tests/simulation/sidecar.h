/* The process around a real core and store: its calls, its timer, and its pauses and crashes. */
#ifndef SIDELOCK_SIMULATION_SIDECAR_H
#define SIDELOCK_SIMULATION_SIDECAR_H

#include "tests/simulation/connection.h"

/* For a pod whose sidecar is down. */
void sidecar_start(struct pod *pod);

/* As by kill -9. What it has sent to Redis and to its clients still arrives. */
void sidecar_end(struct sidecar *sidecar);

/* Closes a connection from the sidecar's end, as for a client that does not read. */
void sidecar_drop(struct connection *connection);

void sidecar_receive(struct message *message);

/* Must follow every call into the core. */
void sidecar_set_timer(struct sidecar *sidecar);

#endif
