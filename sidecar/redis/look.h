/* One call of redis_look. It has a vote, under Sentinel or Cluster, and then a visit: a new
 * connection that carries the caller's command. The questions that a vote sent may outlive it. */
#ifndef SIDELOCK_REDIS_LOOK_H
#define SIDELOCK_REDIS_LOOK_H

#include "sidecar/redis/node.h"

struct look;

/* What a kind of deployment adds to a look. Either may be NULL. */
struct look_rules {
    /* Decides the vote in a later callback, and releases the look. */
    void (*vote)(struct look *look);
    /* The visit was answered with this error. */
    void (*refused)(struct redis_node *node, const redisReply *reply);
};

/* As redis_look. `rules` must outlive it. */
void look_begin(struct redis_node *node, const struct look_rules *rules, size_t count,
                const struct text *words, redis_looked_fn *answered, void *argument);

/* The node, which is ready, while the vote is undecided; NULL afterwards. */
struct redis_node *look_node(const struct look *look);

/* The outcomes of a vote. Each requires that look_node is not NULL. */
void look_elect(struct look *look);
void look_fail(struct look *look, enum redis_look_outcome outcome, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* A vote calls this once, when it has no more use for the look. */
void look_release(struct look *look);

/* Fails all the looks at a node whose link is gone. */
void looks_abandon(struct redis_node *node);

#endif
