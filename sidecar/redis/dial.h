/* From an endpoint to a connected socket: resolves it, and tries each of its addresses in turn. */
#ifndef SIDELOCK_REDIS_DIAL_H
#define SIDELOCK_REDIS_DIAL_H

#include "sidecar/redis/lookup.h"

struct dial_result {
    int fd; /* not blocking, and the receiver's to close; or -1 */
    struct socket_address peer;
    const char *error; /* without a socket: the cause and the remedy */
};

struct dial;

/* Called once, in a later callback of the loop. It may call dial_free. */
typedef void dial_done_fn(void *argument, const struct dial_result *result);

/* With `pinned`, that address is used and the endpoint is not resolved. */
struct dial *dial_start(struct ev_loop *loop, const struct endpoint *endpoint,
                        const struct socket_address *pinned, nanos timeout, dial_done_fn *done,
                        void *argument);

/* No callback follows. Accepts NULL. */
void dial_free(struct dial *dial);

#endif
