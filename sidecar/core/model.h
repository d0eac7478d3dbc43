/* The core's objects. Only sidecar/core uses this file.
 *
 *   session --< lease --< claim >-- grant >-- lock --- queue --- ask
 *                 |                                      |
 *               wait ------------------------------- waiter
 *
 * A lease is what a client holds, and it has a claim for each of its names. A grant is what Redis
 * gave this sidecar for one name. Several claims share a grant when an owner re-enters a lock.
 * Claims also follow each other on a grant, when the lock is handed over within the pod. A lock has
 * a queue, and a lease has a wait, only while somebody is waiting. That keeps a held lease small.
 *
 * Any file may read any object, but only the files that are named after an object write it. A
 * comment such as "lease.c's" names the file that writes a field. The files are layers, and each
 * calls only the files before it in this list:
 *
 *   lock, queue, note, grant, heartbeat, lease, tries, wait, hand_over, succession, success,
 *   ask, blocked; then the calls of core.h
 *
 * A lower layer reaches a higher layer only by asking for a review; see task.h. */
#ifndef SIDELOCK_CORE_MODEL_H
#define SIDELOCK_CORE_MODEL_H

#include <bsd/sys/tree.h>

#include "sidecar/core/core.h"
#include "sidecar/core/task.h"

/* These are trees and not hash tables, because a tree's nodes are half the size, and a tree never
 * pauses to grow. */
RB_HEAD(lock_tree, lock);
RB_HEAD(grant_tree, grant);
RB_HEAD(lease_tree, lease);
RB_HEAD(waiter_tree, waiter);
RB_HEAD(refusal_tree, refusal);

struct core {
    struct core_config config;
    struct store *store;
    const struct core_events *events;
    struct schedule schedule;
    struct core_stats stats;

    struct list sessions;   /* session.c's */
    struct lock_tree locks; /* lock.c's, by name */
    struct reentry *owners; /* reentry.c's */
    /* lease.c counts an operation for each claim, and a listener for each waiter that has further
     * names to take. queue.c counts a listener for each queue. */
    struct store_load load;
    size_t further_names; /* lease.c's: the names of waiting leases, less one for each lease */
    size_t note_bytes;    /* lease.c's: what the notes of all claims would take */
    uint64_t random;      /* back_off.c's */
    /* success.c's */
    struct list inquiries;
    uint32_t inquiry_count;
    /* grant.c's */
    uint64_t last_serial;
    size_t closed_memory;
    uint32_t successes;
    size_t operations;     /* how many store operations are under way */
    nanos abandoned_until; /* a client that was dropped may be at work until then */

    struct {
        size_t size;
        char name[NAME_SIZE_MAX];
    } at_risk; /* write_back.c's: the last lock that was found not to be written back */

    struct refusals {
        struct task task;
        struct list by_age;
        uint32_t count;
    } refusals;
    struct blocked {
        struct task task;
        struct list suspects; /* sessions that may have a long wait; queue.c adds to them */
        struct notice *notices;
        struct list postings;
        uint32_t postings_out;
        struct search *search;
        nanos refresh_at, rest_ends;
    } blocked;
    struct catalog {
        union catalog_slot *slots;
        uint32_t count, capacity, used, first_free;
    } catalog;
};

/* `change` is 1 or -1. */
static inline void tally_name(struct name_tally *tally, size_t name_size, int change)
{
    tally->count += (size_t)change;
    tally->bytes += (size_t)change * name_size;
}

struct core_session {
    struct list link;
    struct core *core;
    void *owner;
    struct lease_tree leases;     /* lease.c's, by id */
    struct refusal_tree refusals; /* refusal.c's, by id */
    struct waiter_tree waiters;   /* queue.c's: those whose owners may hold another lock */
    struct list standing_by;      /* queue.c's: waiters that are in no queue yet */
    struct list suspect_link;
    struct heartbeat {
        struct task task;
        struct heap held; /* the session's held leases, by their ends */
        nanos announced_end, announced_at;
    } heartbeat;
    bool takes_successors;
    size_t client_size;
    char client[];
};

struct lock {
    RB_ENTRY(lock) by_name;
    /* The held grants come first, and then the spare grants. The held grants all have the same
     * mode, and an exclusive grant is the only held grant. */
    struct grant_tree grants;
    struct queue *queue; /* queue.c's */
    uint32_t references; /* from claims, from grants and from the queue */
    uint16_t name_size;
    char name[];
};

/* What a lease asks of Redis. Durations are 0 for none. */
struct terms {
    uint32_t capacity;
    bool has_value; /* a lease with a value takes no part in hand-overs */
    nanos max_hold, min_hold, crash_delay, once;
};

/* A job with `once` has succeeded. */
struct success {
    nanos at;
    /* Redis has stored it. If it is missing there now, it was revoked or Redis forgot it. */
    bool is_confirmed;
    uint16_t runner_size;
    char runner[]; /* who ran the job, in the form of store_op's note */
};

/* The options of a lease, turned into moments. Most leases and grants have no options, and then
 * this is not allocated. */
struct limits {
    /* When max_hold ends, or NEVER; and how long before that the holder is told. */
    nanos end, notice;
    nanos closed_until, crash_delay;
    nanos once;              /* still a duration, which counts from the lease's grant */
    struct success *success; /* only a grant's limits have a success, and they own it */
};

enum grant_state {
    GRANT_HELD,      /* Redis has granted it, and the watchdog renews it */
    GRANT_RESUMING,  /* a client has resumed it, and Redis has not confirmed that yet */
    GRANT_SPARE,     /* between two holders in this pod; it has no claims, and is soon released */
    GRANT_NEW,       /* Redis knows nothing of it */
    GRANT_ASKED,     /* it may hold the lock or a place in Redis's queue; it has no claims */
    GRANT_LOST,      /* it is no longer renewed, and its holders are stopping */
    GRANT_RELEASING, /* its release is retried until the key would have expired */
    GRANT_CLOSED,    /* released, but min_hold or a crash delay keeps its lock closed */
    /* The last two are freed once they have no operation and no claims. */
    GRANT_ENDED,
    GRANT_MISSED, /* Redis did not have it when it was released */
};

/* Who may be at work under a grant. */
enum custody {
    CUSTODY_NOBODY,    /* no client has been told of it */
    CUSTODY_CLAIMS,    /* the leases of its claims */
    CUSTODY_ABANDONED, /* also a lease that is gone from the sidecar, so the key must stay */
};

/* What Redis has yet to be told of a grant, as bits. */
enum unwritten {
    UNWRITTEN_CHANGE = 1, /* its hold count, its token or an option has changed */
    UNWRITTEN_RAISE = 2,  /* its token is another name's; raise this name's counter to it */
    UNWRITTEN_ALL = 4,    /* Redis may have forgotten it */
    UNWRITTEN_MODE = 8,   /* it has become shared */
    UNWRITTEN_TTL = 16,   /* it was resumed from a sidecar with a shorter TTL */
};

struct grant {
    struct task task;
    RB_ENTRY(grant) in_lock;
    struct list claims;
    struct lock *lock;
    /* A grant has at most one operation at a time, so that its operations cannot overtake each
     * other. */
    struct operation *operation;
    struct reentry *reentry;
    struct limits *limits;
    struct grant_id id;
    uint64_t place; /* see store_op */
    uint64_t token;
    nanos end;      /* when its validity ends, once it has been held */
    nanos write_at; /* when its next renewal or release is to be sent */
    union {
        nanos granted_at;  /* while it is held or spare: when Redis's answer came */
        nanos retry_until; /* while it is releasing */
    };
    uint32_t capacity, hold_count, renewals;
    uint32_t writers; /* how many of its claims belong to leases that are not shared */
    uint16_t range, hand_overs;
    uint8_t state, custody, loss, failures;
    bool left_room; /* when Redis granted it, the lock had room for a further holder */
    /* If so, the grant stays given even if one of its leases is disowned. */
    bool was_reentered;
    uint8_t unsent,
        unconfirmed; /* enum unwritten: before its renewal is sent, and while it is out */
};

static inline bool grant_is_asking(const struct grant *grant)
{
    return grant->state == GRANT_NEW || grant->state == GRANT_ASKED;
}

static inline bool grant_is_held(const struct grant *grant)
{
    return grant->state == GRANT_HELD || grant->state == GRANT_RESUMING;
}

static inline bool grant_has_ended(const struct grant *grant)
{
    return grant->state == GRANT_ENDED || grant->state == GRANT_MISSED;
}

/* One name of a lease. grant.c writes `link` and `grant`. */
struct claim {
    struct list link;
    struct lease *lease;
    struct lock *lock;
    struct grant *grant; /* or NULL */
};

/* The grant must have a claim. All of a grant's leases have the same session and the same owner. */
static inline struct lease *grant_first_lease(const struct grant *grant)
{
    return CONTAINER_OF(grant->claims.next, struct claim, link)->lease;
}

enum lease_state {
    LEASE_WAITING,
    LEASE_HELD,
    LEASE_LOST,           /* its holder is stopping, and it keeps its grants */
    LEASE_OVER,           /* lost and without grants; it is kept to answer its release with LOST */
    LEASE_RELEASING,      /* the client's release is waiting for Redis */
    LEASE_RELEASING_LATE, /* the same, but it had been lost */
};

struct lease {
    struct task task;
    RB_ENTRY(lease) by_id;
    uint64_t id;
    struct core_session *session;
    struct core_call *call; /* the acquire, downgrade or release that is not answered yet */
    struct wait *wait;
    struct limits *limits;
    uint64_t token;
    union {
        nanos since;
        struct {                      /* while it is releasing */
            float held_for;           /* nanoseconds, for its record */
            uint32_t remaining_count; /* the owner's other leases */
        };
    };
    union {
        nanos answer_by; /* for a downgrade or a release */
        nanos ends_at;   /* once it is lost */
    };
    struct heap_node held; /* heartbeat.c's */
    float waited;          /* nanoseconds, for its record */
    uint32_t slot;         /* in the catalog */
    uint16_t owner_size, value_size;
    uint8_t claim_count, state;
    bool is_resumed; /* an earlier sidecar granted it, perhaps with another TTL */
    bool is_shared;  /* its grants stay exclusive while its owner has an exclusive lease on them */
    /* The claims are in byte order of their names. The owner and the value follow them in
     * memory. */
    struct claim claims[];
};

static inline bool lease_is_releasing(const struct lease *lease)
{
    return lease->state == LEASE_RELEASING || lease->state == LEASE_RELEASING_LATE;
}

static inline struct text lease_owner(const struct lease *lease)
{
    return (struct text){(const char *)&lease->claims[lease->claim_count], lease->owner_size};
}

static inline struct text lease_value(const struct lease *lease)
{
    return (struct text){lease_owner(lease).data + lease->owner_size, lease->value_size};
}

/* A waiting lease's place in the queue of the name that it is waiting for now. queue.c writes
 * it. */
struct waiter {
    struct list link, overdue_link;
    RB_ENTRY(waiter) by_owner; /* if it has an owner, or several names */
    struct lease *lease;
    struct queue *queue; /* NULL between names */
    struct terms terms;  /* the terms on which Redis is asked for this name */
    nanos joined_at;
    uint16_t notices; /* blocked.c's: how many notices its owner has in this round */
    bool is_leading;
    bool is_dismissed; /* a lease of its owner was revoked */
};

enum wait_state {
    WAIT_TRYING,   /* it is trying all its names at once; see tries.h */
    WAIT_TAKING,   /* it is taking its names, one at a time */
    WAIT_SEALING,  /* it has all its names, and Redis must confirm their token and options */
    WAIT_CLOSING,  /* it is granted, and is answered as soon as Redis has been sent its options */
    WAIT_RESUMING, /* Redis must confirm the grants of its receipt */
};

/* A lease that is not granted yet. */
struct wait {
    struct waiter waiter;
    struct tries *tries; /* while it is trying */
    struct terms terms;
    nanos probe_at;  /* only answers from Redis after this moment can justify BUSY */
    nanos deadline;  /* the wait ends then if the lock is known to be busy */
    nanos limit;     /* the wait ends then in any case */
    nanos answer_by; /* when the caller stops listening; `limit` is never moved past this */
    nanos closing_at;
    uint64_t offered_token; /* see succession.h */
    /* In WAIT_CLOSING: a bit for each claim whose grant no client had been given before. */
    uint64_t fresh;
    uint8_t taken; /* how many claims have their grant */
    uint8_t state;
};

/* A store operation for a grant. */
struct operation {
    struct store_op op;
    struct core *core;
    struct grant *grant;
    struct terms terms;  /* of an acquire */
    struct claim *claim; /* of an acquire that tries.c has sent */
    char note[];
};

/* Runs the reviews that were asked for. Every entry point of the core ends with this. */
static inline void core_run(struct core *core, nanos now)
{
    schedule_run(&core->schedule, now);
}

#endif
