/* Carries a lease over to a new session, usually after the sidecar restarted. The client keeps all
 * that is needed in the lease's receipt. */
#ifndef SIDELOCK_CORE_RESUME_H
#define SIDELOCK_CORE_RESUME_H

#include "sidecar/core/model.h"

/* Gives a new waiting lease the grants in its request's receipt, and has Redis confirm them. It may
 * refuse the lease, which frees it. */
void resume_begin(struct core *core, struct lease *lease, const struct core_request *request,
                  nanos now);

#endif
