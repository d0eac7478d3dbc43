/* What the files behind redis.h share.
 *
 *   redis.c    the deployment: reads the configuration, and routes
 *   node.c     keeps one primary connected      link.c -> dial.c -> lookup.c, transport.c
 *   sentinel_* tell a node where to connect     cluster*  keep one node for each primary
 *   pubsub.c   keeps channels on ready nodes    look.c    checks a node from outside */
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
    bool sharded_pubsub, closing;
    uint64_t reconnects;
};

#endif
