/* Resolving a host name without blocking, and never from a cache. */
#ifndef SIDELOCK_REDIS_LOOKUP_H
#define SIDELOCK_REDIS_LOOKUP_H

#include <ev.h>

#include "common/clock.h"
#include "sidecar/redis/endpoint.h"

enum {
    LOOKUP_ADDRESSES_MAX = 32
};

struct lookup_result {
    struct socket_address addresses[LOOKUP_ADDRESSES_MAX];
    size_t count;
    const char *error; /* static; set if the count is 0 */
};

struct lookup;

/* Called once, in a later callback of the loop. It may call lookup_free, which ends `result`. */
typedef void lookup_done_fn(void *argument, const struct lookup_result *result);

/* A number or a socket's path resolves to itself. */
struct lookup *lookup_start(struct ev_loop *loop, const struct endpoint *endpoint, nanos timeout,
                            lookup_done_fn *done, void *argument);

/* No callback follows. Accepts NULL. */
void lookup_free(struct lookup *lookup);

#endif
