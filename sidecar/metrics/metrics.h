/* Prometheus metrics over HTTP. A scrape is served on the loop without ever blocking it, and costs
 * the same however many locks there are. */
#ifndef SIDELOCK_METRICS_METRICS_H
#define SIDELOCK_METRICS_METRICS_H

#include <ev.h>

#include "sidecar/history/groups.h"
#include "sidecar/process/values.h"
#include "sidecar/rpc/rpc.h"
#include "sidecar/store/store.h"

/* They are only read, and must outlive the metrics. */
struct metrics_sources {
    const struct core *core;
    const struct groups *groups;
    struct store *store;
    const struct rpc_server *server;
};

struct metrics;

/* Listens at `address`, which must have a port. Looking up its host name may block, so call this
 * before the loop runs. `sources` is copied. Returns NULL after logging the cause and the remedy.
 */
struct metrics *metrics_new(struct ev_loop *loop, const struct listen_address *address,
                            const struct metrics_sources *sources);

/* NULL is allowed. */
void metrics_free(struct metrics *metrics);

#endif
