/* Keeps one primary connected: connects, checks its role, and backs off after failures. */
#ifndef SIDELOCK_REDIS_NODE_H
#define SIDELOCK_REDIS_NODE_H

#include "common/list.h"
#include "sidecar/redis/deployment.h"

struct redis_node {
    struct redis *redis;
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
    bool found_replica; /* the last link led to a replica */
    char logged[REDIS_MESSAGE_SIZE];

    int first_slot;
    size_t next_informant; /* cluster_vote.c's */
    nanos wanted_until;    /* on a Cluster it is kept until then, even without slots */
};

/* It is connecting, but does nothing until node_start. */
struct redis_node *node_new(struct redis *redis, const struct endpoint *endpoint);
void node_start(struct redis_node *node);

/* The outcomes of asking the Sentinels, in any state. */
void node_found(struct redis_node *node, const struct endpoint *endpoint, long long epoch);
void node_not_found(struct redis_node *node, const char *error);

/* Reports it as down. It need not have been started. */
void node_fail(struct redis_node *node, const char *error);

/* Replaces the link at the end of the turn, if there is one. */
void node_drop(struct redis_node *node, const char *why);
void node_drop_replica(struct redis_node *node);

/* Answers all that is pending, and tries no more. Never call it from one of the node's replies. */
void node_stop(struct redis_node *node);
/* Reports a stopped node as removed. */
void node_free(struct redis_node *node);

#endif
