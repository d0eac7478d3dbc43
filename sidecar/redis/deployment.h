/* One deployment, as the files behind redis.h share it. Each layer calls only those below it.
 *
 *   redis.c              reads the configuration
 *   deployment.c         takes the nodes' events, and passes each to whom it concerns
 *   pubsub.c             keeps channels on ready nodes
 *   rotation.c           tries a changed password on them
 *   routes.c             which node serves a slot
 *   sentinel_*           tell a node where to connect
 *   cluster*             keep one node for each primary
 *   node.c, look.c       keep one primary connected, and check it from outside
 *   link.c               one connection, on dial.c, lookup.c, transport.c and tls.c */
#ifndef SIDELOCK_REDIS_DEPLOYMENT_H
#define SIDELOCK_REDIS_DEPLOYMENT_H

#include "common/list.h"
#include "sidecar/redis/link.h"
#include "sidecar/redis/redis.h"
#include "sidecar/redis/url.h"

struct redis {
    struct ev_loop *loop;
    struct redis_events events;
    struct url url;
    char *description;
    struct tls *tls;
    struct link_profile server_profile, sentinel_profile;

    /* The only node. On a Cluster it never connects, and stands for slots without a primary. */
    struct redis_node *home;
    struct sentinel_group *sentinels; /* at most one of these two is set */
    struct cluster *cluster;
    struct list cluster_votes;
    struct pubsub *pubsub;
    struct rotation *rotation;
    struct redis_password password;
    bool sharded_pubsub, closing;
    uint64_t reconnects;
};

/* Starts connecting, once the URL and the profiles are set. */
void deployment_start(struct redis *redis);
/* Answers what is pending, and frees all that deployment_start and its nodes made. */
void deployment_stop(struct redis *redis);

#endif
