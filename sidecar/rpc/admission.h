/* Which calls are served when memory or connections run short. Holders come first: see
 * enum rpc_purpose. */
#ifndef SIDELOCK_RPC_ADMISSION_H
#define SIDELOCK_RPC_ADMISSION_H

#include "sidecar/rpc/call.h"

/* Returns NULL, or why the call is refused. For a resume it may end other calls. */
const char *admission_begin(struct rpc_call *call, enum rpc_purpose purpose, size_t request_size);

/* For every call that ends, whether it was begun or not. */
void admission_end(struct rpc_call *call);

/* Whether as many brief calls are under way as there is room for. A flood of releases or resumes
 * cannot be refused, and would need too much memory all at once. */
bool admission_is_pacing(struct pool *pool);

/* Whether the connection's requests must then wait until one of its brief calls has ended. */
bool admission_must_wait(const struct connection *connection);

#endif
