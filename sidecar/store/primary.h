/* One primary: runs its trust (sidecar/trust) on the node's connection. */
#ifndef SIDELOCK_STORE_PRIMARY_H
#define SIDELOCK_STORE_PRIMARY_H

#include "sidecar/store/info.h"
#include "sidecar/store/server.h"
#include "sidecar/store/trial.h"

/* Only so much work is sent to a primary at once, so that a flood cannot hold up renewals, and a
 * stalled Redis cannot use up memory. Acquires and releases share a lane, as Redlock's release must
 * not overtake its acquire. */
enum {
    LANE_LOCKS,
    LANE_QUESTIONS,
    LANE_RENEWALS,
    LANES,
};

struct lane {
    struct list link; /* in the server's `full_lanes`, while operations wait */
    struct list waiting;
    unsigned work; /* in flight */
};

enum primary_stage {
    PRIMARY_UNMET,   /* on this connection, it has not been asked who it is */
    PRIMARY_MEETING, /* INFO is on its way */
    PRIMARY_MET,
    PRIMARY_IN_USE, /* it serves slots of ours, and its trust is connected */
};

struct primary {
    struct server *server;
    struct redis_node *node;
    struct lane lanes[LANES];
    struct batch *joinable; /* the call that further slots may join, while `pending` is sorted */
    enum primary_stage stage;
    bool has_lock_script, has_record_script; /* as far as is known */

    struct info info;
    unsigned info_replies_due;
    bool refuses_info;
    nanos meet_at; /* after a failure, when to ask again */

    bool has_trust; /* from its first connection on */
    struct trust trust;
    char problem[REDIS_MESSAGE_SIZE]; /* why the last INFO, check-in or look failed */
    struct trial trial;

    /* explain.c's. */
    char message[REDIS_MESSAGE_SIZE], logged[REDIS_MESSAGE_SIZE];
    enum store_state logged_state;
    uint64_t logged_epoch;
    nanos settling_logged_at;
};

/* Made on first use. */
static inline struct primary *primary_of(struct server *server, struct redis_node *node)
{
    void **data = redis_node_data(node);
    if (!*data) {
        struct primary *primary = must_allocate(calloc(1, sizeof *primary));
        primary->server = server;
        primary->node = node;
        for (size_t i = 0; i < LANES; i++) {
            list_init(&primary->lanes[i].link);
            list_init(&primary->lanes[i].waiting);
        }
        *data = primary;
    }
    return *data;
}

static inline struct primary *primary_at(struct server *server, size_t index)
{
    return primary_of(server, redis_node_at(server->redis, index));
}

static inline bool primary_is_ready(const struct primary *primary)
{
    return redis_node_state(primary->node) == REDIS_NODE_READY;
}

/* Whether any of our keys can be there. A prefix with a hash tag puts them all on one primary. */
static inline bool primary_serves(const struct primary *primary)
{
    const struct server *server = primary->server;
    if (redis_topology(server->redis) != REDIS_CLUSTER || server_spreads_slots(server)) {
        return redis_node_first_slot(primary->node) >= 0 || !primary_is_ready(primary);
    }
    uint16_t slot = redis_key_slot(text_of(server->config.prefix));
    return redis_route(server->redis, slot) == primary->node;
}

#endif
