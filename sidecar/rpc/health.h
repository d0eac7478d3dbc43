/* grpc.health.v1. Like `sidelock health`, it says that the sidecar answers and never looks at
 * Redis: restarting a sidecar would not cure an outage. */
#ifndef SIDELOCK_RPC_HEALTH_H
#define SIDELOCK_RPC_HEALTH_H

#include "sidecar/rpc/rpc.h"

/* It knows the whole server, as "", and `subject`, which must outlive it. */
struct rpc_service health_service(struct rpc_service *subject);

#endif
