/* The store on one Redis deployment. */
#ifndef SIDELOCK_STORE_SERVER_H
#define SIDELOCK_STORE_SERVER_H

#include "sidecar/store/store.h"

/* As store_events, and `checked` when a primary has been identified on a new connection. */
struct server_events {
    void (*recheck)(void *context, const struct text *name);
    void (*checked)(void *context);
    void (*refused)(void *context, const char *message);
    void *context;
};

/* Slots that got their route by `routed_by` may be granted from `at` on; see arrivals.h. */
struct opening {
    nanos routed_by, at;
};

struct server {
    struct store store;
    struct ev_loop *loop;
    struct store_config config;
    struct server_events events;
    struct redis *redis;
    struct redis_subscription *revocations;
    struct list pending;  /* to be sent at the end of this turn */
    struct list parked;   /* until a connection, a check or the routes change */
    struct list deferred; /* until `defer` fires, as their slot is moving */
    struct list full_lanes;
    struct batch **open; /* by slot, while `pending` is being sorted */
    ev_idle flush;
    ev_timer defer;
    nanos clock_offset; /* Redis's clock less ours, at least; 0 until it has answered */
    struct histogram latency;
    struct list listeners;
    struct opening survey;       /* the latest */
    nanos open_if_routed_by;     /* by an earlier one */
    nanos lost_shard_settles_at; /* as the records have it */
    bool topology_known, closing;
};

/* `config->redis` names this deployment alone. NULL with a message, as for store_new. */
struct server *server_new(struct ev_loop *loop, const struct store_config *config,
                          const struct server_events *events, char error[REDIS_MESSAGE_SIZE]);
void server_free(struct server *server);

/* That of its worst primary. */
void server_status(struct server *server, struct store_status *status);

/* The run id of its first primary, or "" if that is not known now. */
const char *server_run_id(struct server *server);

#endif
