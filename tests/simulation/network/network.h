/* The network between one pod and Redis. The files of this folder implement sidecar/redis/redis.h
 * on it, in place of the product's sockets. */
#ifndef SIDELOCK_SIMULATION_NETWORK_NETWORK_H
#define SIDELOCK_SIMULATION_NETWORK_NETWORK_H

#include "tests/simulation/loop.h"
#include "tests/simulation/redis/server.h"

/* The same for all pods. The chances are for each packet, and hold until `healed_at`. */
struct weather {
    nanos latency, longest_stall, healed_at;
    unsigned breaks, stalls, lost_messages; /* percent */
};

/* A pod is cut off from every server and the Sentinels, unless `only` or `except` is set. */
struct cut {
    nanos until;
    bool refuses; /* instead of swallowing */
    const struct server *only, *except;
};

/* One run of a sidecar. The loop that the store is given must be this one's. */
struct host {
    struct ev_loop loop;
    struct deployment *deployment;
    const struct weather *weather;
    const struct cut *cut;
    struct list links;
};

/* `server` is NULL for the Sentinels. */
static inline bool host_is_cut_from(const struct host *host, const struct server *server)
{
    const struct cut *cut = host->cut;
    return host->loop.schedule->now < cut->until &&
           (cut->only ? cut->only == server : !cut->except || cut->except != server);
}

/* A cut has begun. Its idle connections find that out at their next PING. */
void host_test_links(struct host *host);

#endif
