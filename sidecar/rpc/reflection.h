/* gRPC server reflection, answered from the descriptors that the build embeds. */
#ifndef SIDELOCK_RPC_REFLECTION_H
#define SIDELOCK_RPC_REFLECTION_H

#include "sidecar/rpc/rpc.h"

struct reflection;

struct reflection *reflection_new(void);
void reflection_free(struct reflection *reflection);

/* v1 and v1alpha differ only in `name`. Both arguments must outlive the service. */
struct rpc_service reflection_service(struct reflection *reflection, const char *name);

#endif
