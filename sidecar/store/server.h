/* The store on one Redis deployment. */
#ifndef SIDELOCK_STORE_SERVER_H
#define SIDELOCK_STORE_SERVER_H

#include "sidecar/process/later.h"
#include "sidecar/process/must.h"
#include "sidecar/store/store.h"
#include "sidecar/trust/trust.h"

struct server {
    struct store store;
    struct ev_loop *loop;
    struct store_config config;
    struct store_events events;
    void (*identified)(void *context); /* a primary has said who it is, on a new connection */
    struct redis *redis;
    struct redis_subscription *revocations, *notices;

    struct list pending;  /* to be sent at the end of this turn */
    struct list parked;   /* until a connection, its trust or the routes change */
    struct list deferred; /* until `defer` fires, as their slot is moving */
    struct list full_lanes;
    struct batch **open; /* by slot, while `pending` is being sorted */
    ev_idle flush;
    ev_timer defer, unpark;
    nanos unpark_at;

    struct trust_config trust_config;
    struct memory memory; /* from the first connection on, when the topology is known */
    uint64_t seat, trusts_made;
    uint64_t epochs_met; /* by primaries that have been removed */
    uint64_t write_backs;
    ev_idle review;
    ev_timer review_timer;
    bool is_leaving;

    nanos clock_offset; /* its tokens' clock less ours, at least; 0 until it has answered */
    struct histogram latency;
    struct list listeners;
    bool topology_known, closing;
};

/* Whether locks lie in many slots of a Cluster, rather than in one or on a server without slots. */
static inline bool server_spreads_slots(const struct server *server)
{
    return redis_topology(server->redis) == REDIS_CLUSTER && !strchr(server->config.prefix, '{');
}

/* A slot as trust counts it. */
static inline unsigned server_trust_slot(const struct server *server, uint16_t slot)
{
    return server->memory.slot_count > 1 ? slot : 0;
}

/* Has each primary's trust asked what to do, at the end of the turn. */
static inline void server_review_soon(struct server *server)
{
    if (!server->closing) {
        later_schedule(server->loop, &server->review);
    }
}

/* Has the parked operations looked at again. */
static inline void server_unpark(struct server *server)
{
    if (!list_empty(&server->parked)) {
        list_splice(server->pending.next, &server->parked);
        later_schedule(server->loop, &server->flush);
    }
}

/* `config->redis` names this deployment alone. NULL with a message, as for store_new. */
struct server *server_new(struct ev_loop *loop, const struct store_config *config,
                          const struct store_events *events, void (*identified)(void *context),
                          char error[REDIS_MESSAGE_SIZE]);
void server_free(struct server *server);

void server_each_primary(struct server *server, store_primary_fn *visit, void *argument);

/* That of its worst primary. */
void server_status(struct server *server, struct store_status *status);

/* The run id of its first primary, or "" if that is not known now. */
const char *server_run_id(struct server *server);

/* As store_leave and store_has_left. */
void server_leave(struct server *server);
bool server_has_left(struct server *server);

#endif
