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

/* A pod is cut off from every server and the Sentinels, but for those that are spared. */
struct cut {
    nanos until;
    bool refuses; /* instead of swallowing */
    uint64_t spared;
    bool after_check_in; /* it begins once the next check-in has run, whose reply is thus lost */
};

/* Its bit in `spared`. `server` is NULL for the Sentinels. */
static inline uint64_t cut_bit(const struct server *server)
{
    return UINT64_C(1) << (server ? server->number : SERVERS_MAX);
}

/* One run of a sidecar. The loop that the store is given must be this one's. */
struct host {
    struct ev_loop loop;
    struct deployment *deployment;
    const struct weather *weather;
    struct cut *cut;
    struct list links;
};

static inline bool host_is_cut_from(const struct host *host, const struct server *server)
{
    const struct cut *cut = host->cut;
    return host->loop.schedule->now < cut->until && !cut->after_check_in &&
           !(cut->spared & cut_bit(server));
}

/* A cut has begun. Its idle connections find that out at their next PING. */
void host_test_links(struct host *host);

#endif
