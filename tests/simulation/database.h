/* One Redis: the product's lock script on a keyspace, with a clock of its own and restarts. */
#ifndef SIDELOCK_SIMULATION_DATABASE_H
#define SIDELOCK_SIMULATION_DATABASE_H

#include "tests/simulation/protocol.h"

enum {
    NAMES = KEYS_MAX - 1,
    PODS_MAX = 4, /* a sidecar's instance, modulo this, is the number of its pod */
};

struct database_events {
    /* `only` is the instance of the one sidecar that it is for, or 0. */
    void (*published)(void *context, unsigned name, uint64_t only, const char *message);
    void (*revoked)(void *context, unsigned name);
};

/* What a lock's hash says, on the simulation's clock. */
struct lock_summary {
    bool exclusive;
    nanos expires_at;           /* NEVER if there is no key */
    nanos kept_until[PODS_MAX]; /* for any grant of that pod */
    nanos held_until[PODS_MAX]; /* the same, without min_hold and crash_delay after a release */
};

struct database {
    struct schedule *schedule;
    struct script *script;
    const struct database_events *events;
    void *context;
    nanos ttl;
    int64_t gain; /* of its clock, in thousandths */
    unsigned run;
    nanos up_at, settled_at, forgot_at;
    struct keyspace keyspace, snapshot;
    struct lock_summary locks[NAMES];
    nanos expired_at[NAMES];
    uint64_t write_backs;
};

/* The fields up to `ttl` must be set, and the rest be zero. */
void database_start(struct database *database);

struct text database_name(unsigned name);
unsigned database_name_number(struct text name);

/* The least that a duration in Redis lasts on the simulation's clock. */
nanos database_shortest(nanos duration);

struct store_result database_run(struct database *database, struct caller caller,
                                 const struct store_op *op);

void database_save(struct database *database);

enum database_memory {
    DATABASE_EMPTY,
    DATABASE_SNAPSHOT,
    DATABASE_WHOLE,
};

/* It is down from now until `up_at`, and then settles for a TTL. */
void database_restart(struct database *database, enum database_memory memory, nanos up_at);

bool database_is_empty(struct database *database);

#endif
