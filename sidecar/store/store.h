/* core/store.h on Redis: one deployment, or a Redlock quorum of them. */
#ifndef SIDELOCK_STORE_STORE_H
#define SIDELOCK_STORE_STORE_H

#include "sidecar/core/histogram.h"
#include "sidecar/core/store.h"
#include "sidecar/redis/redis.h"

enum {
    STORE_PREFIX_SIZE_MAX = 256,
    STORE_IDENTITY_SIZE_MAX = 255,
    STORE_REDLOCK_SERVERS_MAX = 15,
    STORE_CURSOR_SIZE = 64,
    STORE_SHOWN_MAX = 100, /* holders, and waiting pods, in a view */
};

/* The strings must outlive the store. */
struct store_config {
    struct redis_config redis;
    bool redlock;  /* each URL is an independent server: from 3 to STORE_REDLOCK_SERVERS_MAX */
    bool redisson; /* the prefix is "" */
    /* Has no braces, or a whole hash tag such as "{locks}:". */
    const char *prefix;
    /* UTF-8, not empty, with no control characters. */
    const char *identity;
    uint64_t instance; /* as in core_config */
    nanos ttl, settle;
    bool allow_eviction, trust_provider;
};

struct store_events {
    /* Grants on this name may have been revoked. */
    void (*recheck)(void *context, struct text name);
    /* These two are as core_write_back and core_is_written_back. */
    void (*write_back)(void *context, const struct store_names *names);
    bool (*is_written_back)(void *context, const struct store_names *names);
    /* A primary that could not grant may do so now. */
    void (*opened)(void *context);
    /* The configuration can never work. */
    void (*refused)(void *context, const char *message);
    void *context;
};

/* From best to worst. */
enum store_state {
    STORE_READY,
    STORE_CONNECTING,
    STORE_SETTLING,
    STORE_UNAVAILABLE,
    STORE_STATES,
};

/* One primary. The strings are valid only during the callback. */
struct store_primary {
    const char *address;
    enum store_state state;
    const char *message; /* "" if it is ready */
    bool is_refusing;    /* it is unavailable, though it answers */
    nanos settling_for;
    unsigned awaited;
};

typedef void store_primary_fn(void *argument, const struct store_primary *primary);

struct store_status {
    enum store_state state;
    char message[REDIS_MESSAGE_SIZE];
    bool is_refusing;
    unsigned primaries[STORE_STATES]; /* how many are in each state */
    const char *topology;
    char address[REDIS_MESSAGE_SIZE];
    nanos settling_for;
    struct redis_password password;
    uint64_t reconnects;
    uint64_t epochs;          /* that this sidecar has met, after the first of each primary */
    unsigned awaited;         /* pods that a roll call waits for */
    struct histogram latency; /* of script calls */
};

/* Returns NULL with the cause and the remedy in `error`. */
struct store *store_new(struct ev_loop *loop, const struct store_config *config,
                        const struct store_events *events, char error[REDIS_MESSAGE_SIZE]);

/* Fails what is pending. Listeners must have been ended. */
void store_free(struct store *store);

/* Says that no earlier sidecar with this seat (process/seat.h) is alive. Call it before the loop
 * runs, or not at all. */
void store_take_seat(struct store *store, uint64_t seat);

/* Takes the sidecar off the rosters, so that no roll call waits for it. No client may be at work
 * under one of its leases. Nothing is granted or renewed from then on. */
void store_leave(struct store *store);
/* Whether that is done on every primary that is connected. */
bool store_has_left(struct store *store);

/* The most memory that the store would allocate to take on all of this at once. */
size_t store_memory_owed(struct store *store, const struct store_load *load);

/* Never waits for Redis. */
void store_status(struct store *store, struct store_status *status);

/* The same for each primary of a Cluster, each server of Redlock, or else the only one. */
void store_each_primary(struct store *store, store_primary_fn *visit, void *argument);

/* The deployments, for a diagnosis: one, or one for each server under Redlock. */
size_t store_redis_count(struct store *store);
struct redis *store_redis_at(struct store *store, size_t index);

enum store_pod_state {
    STORE_POD_MEMBER,  /* it may grant locks */
    STORE_POD_JOINING, /* it has not been admitted yet */
    STORE_POD_AWAITED, /* a roll call waits for it */
    STORE_POD_GONE,    /* it has ended, and is listed while leases of its clients may be valid */
};

/* A sidecar on the roster. Of one that is only awaited, `version` is "" and `ttl` is 0. */
struct store_pod {
    struct text identity, version;
    enum store_pod_state state;
    nanos ttl, settle;
    nanos heard_ago; /* -1 if it has not been heard in this epoch */
    bool allow_eviction, trust_provider, redisson;
    bool is_self;
    bool is_old_version; /* it stands for all sidecars of version 0.1, which answer no roll call */
};

/* Valid only during the callback. */
struct store_roster {
    const char *error;            /* NULL if the rest is set */
    const struct store_pod *pods; /* each once, though it is listed on each primary; in no order */
    size_t count;
};

typedef void store_roster_fn(void *argument, const struct store_roster *roster);

/* Reads the roster from every primary that can be reached. With `forget_old_version`, the operator
 * says that the last sidecar of version 0.1 has gone, and every primary must take that in. It
 * answers exactly once, within a few timeouts, and perhaps before it returns. */
void store_pods(struct store *store, bool forget_old_version, store_roster_fn *answered,
                void *argument);

/* Valid only during the callback. */
struct store_page {
    const char *error;        /* NULL if the rest is set */
    bool bad_cursor;          /* the error is the caller's */
    const struct text *names; /* of keys that may be locks */
    size_t name_count;
    unsigned server;    /* under Redlock, where they were found */
    const char *cursor; /* of the next page; "" after the last */
};

typedef void store_page_fn(void *argument, const struct store_page *page);

/* Finds up to about `count` names that begin with `prefix`, from `cursor` ("" at first). It answers
 * exactly once, perhaps before it returns. */
void store_scan(struct store *store, struct text prefix, struct text cursor, unsigned count,
                store_page_fn *answered, void *argument);

#endif
