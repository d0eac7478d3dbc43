/* Commands and their replies, for the trace. */
#ifndef SIDELOCK_SIMULATION_NETWORK_TRACE_H
#define SIDELOCK_SIMULATION_NETWORK_TRACE_H

#include "tests/simulation/redis/server.h"

/* Does nothing unless the run is traced. */
void trace_command(const struct schedule *schedule, unsigned pod, const struct server *server,
                   size_t count, const struct text *words, const redisReply *reply);

#endif
