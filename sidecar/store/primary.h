/* Whether a server may be trusted with locks: it is the primary, it cannot evict them, it has
 * settled, and no replica can have taken its place.
 *
 * A check runs on each new connection, and about once a second while the server is in use:
 *
 *   1. INFO.
 *   2. Its record (lua/primary.lua). A new one needs the vote of the Sentinels or the Cluster.
 *   3. The proof: a write that all its replicas acknowledge. Failing that, the vote; or, behind a
 *      plain address, a wait of a sixth of the TTL and a name that still leads here.
 *
 * A proof sent at some moment shows that no other primary had begun to settle by then. Leases are
 * counted from it, so they end before a successor grants anything. */
#ifndef SIDELOCK_STORE_PRIMARY_H
#define SIDELOCK_STORE_PRIMARY_H

#include "sidecar/store/info.h"
#include "sidecar/store/server.h"

/* Only so much work is sent to a primary at once, so that a flood cannot hold up renewals. Acquires
 * and releases share a lane, as Redlock's release must not overtake its acquire. */
enum {
    LANE_LOCKS,
    LANE_QUESTIONS,
    LANES,
};

struct lane {
    struct list link; /* in the server's `full_lanes`, while operations wait */
    struct list waiting;
    unsigned work; /* in flight */
};

struct primary {
    struct server *server;
    struct redis_node *node;
    struct lane lanes[LANES];
    ev_timer timer;
    bool has_script; /* on this connection */
    bool known;      /* on this connection, `identity` and `since` have been read from its record */
    struct info identity;
    int64_t since; /* by Redis's clock, in milliseconds */
    nanos began_at, settled_at;
    struct opening slots; /* as its record has it */
    int replicas;
    nanos proved_at, missing_since, used_at, checked_at;
    unsigned slow_checks; /* in a row: they passed, but their proofs were stale by then */
    bool evicts;
    bool was_settling, did_evict;     /* as last logged */
    char problem[REDIS_MESSAGE_SIZE]; /* why the last check failed, or "" */
    char message[REDIS_MESSAGE_SIZE];

    /* The check that is running. */
    struct check {
        bool running, voted, proof_written;
        int replies_due, voted_replicas;
        nanos began_at, sent_at, slots_routed_by;
        struct info info;
        char refusal[REDIS_MESSAGE_SIZE / 2];
    } check;
};

/* Made on first use. */
struct primary *primary_of(struct server *server, struct redis_node *node);

/* For redis_events. */
void primary_link_changed(struct primary *primary);
void primary_remove(struct redis_node *node);

/* `out` has room for OWN_KEY_SIZE_MAX. */
struct text primary_record_key(const struct primary *primary, char *out);

/* Does nothing if the node is not ready, or a check is running. */
void primary_check_now(struct primary *primary, nanos now);

/* A script found that the record is not the one that was checked. */
void primary_distrust(struct primary *primary);

enum admission {
    ADMIT_SEND,
    ADMIT_PARK, /* dispatch_wake follows */
    ADMIT_FAIL, /* `refusal` is filled in */
};

/* May start a check, which then goes out ahead of the operation. */
enum admission primary_admit(struct primary *primary, enum store_verb verb,
                             struct store_result *refusal, nanos now);

/* Whether a grant or a renewal that is answered now stands. */
bool primary_vouches(const struct primary *primary, enum store_verb verb, nanos now);

/* From when a write that was submitted at `submitted_at` counts. */
static inline nanos primary_valid_from(const struct primary *primary, nanos submitted_at)
{
    return primary->replicas > 0 ? clock_min(submitted_at, primary->proved_at) : submitted_at;
}

static inline bool primary_is_settling(const struct primary *primary, nanos now)
{
    return now < primary->settled_at;
}

/* `*why` is "" if it is ready, and valid until the next call. */
enum store_state primary_state(struct primary *primary, const char **why, nanos now);

#endif
