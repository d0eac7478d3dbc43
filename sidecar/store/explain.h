/* Puts a primary's state into words, for callers, `status` and the log. */
#ifndef SIDELOCK_STORE_EXPLAIN_H
#define SIDELOCK_STORE_EXPLAIN_H

#include "sidecar/store/primary.h"
#include "sidecar/trust/verdict.h"

/* The cause and the remedy. Valid until the next call for this primary. */
const char *explain_obstacle(struct primary *primary, enum obstacle obstacle, nanos now);

/* `*why` is "" if it is ready. */
enum store_state explain_state(struct primary *primary, const char **why, nanos now);

/* Logs what has changed since the last call, but not a pause that is too short to matter. Returns
 * when to call it again, or NEVER. */
nanos explain_in_log(struct primary *primary, nanos now);

#endif
