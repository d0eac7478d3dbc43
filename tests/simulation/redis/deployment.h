/* All the Redis servers of a run, and the truth about which of them is a primary. The scripts that
 * they run are the product's own. */
#ifndef SIDELOCK_SIMULATION_REDIS_DEPLOYMENT_H
#define SIDELOCK_SIMULATION_REDIS_DEPLOYMENT_H

#include "common/list.h"
#include "tests/simulation/redis/keyspace.h"
#include "tests/simulation/redis/slot_map.h"

enum {
    NAMES = 3,
    SHARDS_MAX = 5,
    SERVERS_MAX = 32,
    SERVER_ID_SIZE = 41,
};

enum topology {
    TOPOLOGY_SINGLE,
    TOPOLOGY_SENTINEL,
    TOPOLOGY_CLUSTER,
    TOPOLOGY_REDLOCK,
    TOPOLOGIES,
};

extern const char *const topology_names[TOPOLOGIES];

/* The place of one primary: a name, a Sentinel group, a Cluster's shard or one of Redlock's URLs.
 */
struct shard {
    struct deployment *deployment;
    struct server *primary; /* where the name or the vote leads */
    struct server *retired; /* an earlier primary that is a replica now, or NULL */
    bool busy;              /* with a failover or a slot move */
};

struct server {
    struct deployment *deployment;
    struct shard *shard;
    unsigned number;
    char address[24];
    nanos started_at; /* it is down until then */
    nanos frozen_until;
    bool is_replica;
    unsigned replicas;
    char run_id[SERVER_ID_SIZE], replid[SERVER_ID_SIZE], former_replid[SERVER_ID_SIZE];
    int64_t clock_offset_us;
    int64_t clock_gain; /* in thousandths */
    uint64_t evicted_keys;
    nanos evicts_until; /* how long it shows a memory limit */
    uint32_t scripts;   /* a bit for each that it has cached */
    struct keyspace keyspace, snapshot;
    struct list clients;
    /* On a Cluster. The map is the deployment's, or an old copy while it is cut off. */
    const struct slot_map *map;
    uint64_t config_epoch;
};

struct deployment {
    /* Set before deployment_start. */
    struct schedule *schedule;
    struct scripts *scripts;
    enum topology topology;
    bool shows_identity; /* INFO has a run_id and replication ids */
    bool replicated;     /* each primary starts with a replica */
    nanos skew;          /* the most by which two servers' clocks differ at first */

    const char *prefix; /* of keys: "", or on some Clusters a hash tag */
    struct text lock_keys[NAMES];
    bool sharded_pubsub;
    unsigned shard_count, server_count;
    struct shard shards[SHARDS_MAX];
    struct server *servers[SERVERS_MAX];
    struct slot_map map;
    uint64_t config_epoch; /* the highest */
    nanos sentinels_down_until;
    nanos common_step; /* by which all clocks have moved, those of servers still to come included */

    /* For the audit. */
    unsigned
        changed_names;  /* a bit for each lock whose key may have changed; the audit clears it */
    nanos forgot_at;    /* when a lock may last have been lost */
    nanos settles_from; /* the earliest moment from which the wait after that may count */
    bool has_stepped_ahead;
};

void deployment_start(struct deployment *deployment);

/* A server with no data that has been up for a long time, and that nobody knows of yet. */
struct server *deployment_add_server(struct deployment *deployment, struct shard *shard);

/* Locks may have been lost just now. */
void deployment_forget(struct deployment *deployment);

/* Traces and messages show only their first letter. */
struct text lock_name(unsigned name);
/* NAMES for any other name. */
unsigned lock_number(struct text name);

/* The least that a duration in Redis lasts on the simulation's clock. */
nanos deployment_shortest(nanos duration);

#endif
