/* Keeps one primary connected: connects, asks what it is, and backs off after failures. It knows
 * nothing of the deployment, to which it reports events. */
#ifndef SIDELOCK_REDIS_NODE_H
#define SIDELOCK_REDIS_NODE_H

#include "common/list.h"
#include "sidecar/redis/link.h"

struct node_events {
    /* It is time for an attempt, or to reconsider one that is under way. node_connect, node_found
     * or node_not_found should follow. */
    void (*due)(struct redis_node *node);
    /* The server has said what it is, in HELLO's words; what it would not say is empty. Call
     * node_accept or drop the link. */
    void (*identified)(struct redis_node *node, struct text mode, struct text role);
    /* Its link is about to be closed, so those that were opened beside it must be too. */
    void (*closing)(struct redis_node *node);
    /* These three are changes of its state. */
    void (*accepted)(struct redis_node *node, bool is_again);
    void (*failed)(struct redis_node *node);
    void (*stopped)(struct redis_node *node);
    /* It is about to be freed. */
    void (*removed)(struct redis_node *node);
};

struct redis_node {
    struct redis *redis; /* for the receiver of the events */
    const struct node_events *events;
    const struct link_profile *profile;
    struct endpoint endpoint;
    struct endpoint_text address;
    enum redis_node_state state;
    char error[REDIS_MESSAGE_SIZE];
    void *data;

    struct link *link; /* while ready, and during an attempt */
    struct link *aside;
    struct dial *scout; /* beside an attempt that cannot connect */
    struct list looks;
    struct subscriber *subscriber; /* pubsub.c's */

    /* The next attempt; during one, the next check on it; while ready, the end of the probation. */
    ev_timer timer;
    /* Since a link last outlived its probation: failed attempts, and those that a server answered.
     */
    unsigned failures, refusals;
    long long named_in_epoch; /* the Sentinels' configuration that gave its address */
    bool was_ready, announced;
    bool is_in_cluster, is_placeholder;
    bool found_replica; /* the last link led to a replica */
    char logged[REDIS_MESSAGE_SIZE];

    int first_slot;
    size_t next_informant; /* cluster_vote.c's */
    nanos wanted_until;    /* on a Cluster it is kept until then, even without slots */
};

/* It is connecting, but does nothing until node_start. */
struct redis_node *node_new(struct redis *redis, const struct node_events *events,
                            const struct link_profile *profile, const struct endpoint *endpoint);
void node_start(struct redis_node *node);

/* Begins an attempt at its own address, unless one is under way. */
void node_connect(struct redis_node *node);
/* Makes it ready, once its server has been identified. */
void node_accept(struct redis_node *node);
/* It makes no more attempts, and only carries the errors that node_fail gives it. */
void node_make_placeholder(struct redis_node *node);

/* The outcomes of asking the Sentinels, in any state. */
void node_found(struct redis_node *node, const struct endpoint *endpoint, long long epoch);
void node_not_found(struct redis_node *node, const char *error);

/* Reports it as down. It need not have been started. */
void node_fail(struct redis_node *node, const char *error);

/* Replaces the link at the end of the turn, if there is one. */
void node_drop(struct redis_node *node, const char *why);
void node_drop_replica(struct redis_node *node, const char *why);

/* Answers all that is pending, and tries no more. Never call it from one of the node's replies. */
void node_stop(struct redis_node *node);
/* Reports a stopped node as removed. */
void node_free(struct redis_node *node);

#endif
