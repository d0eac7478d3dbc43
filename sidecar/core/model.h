/* The core's objects. Private to sidecar/core.
 *
 *   session --< lease --< claim >-- grant >-- lock --- queue --- ask
 *                 |                                      |
 *               wait ------------------------------- waiter
 *
 * A lease is what a client holds, and has a claim for each of its names. A grant is what Redis gave
 * this sidecar for one name. Several claims share a grant when an owner re-enters, and follow each
 * other on it when the lock is handed over. A lock has a queue, and a lease a wait, only while
 * somebody is waiting, which keeps a held lease small.
 *
 * Any file may read any object, but each is written only by the files of its name. The files are
 * layers, and each calls only those before it:
 *
 *   lock, queue, note, grant, heartbeat, lease, tries, wait, hand_over, succession, success, ask,
 *   blocked; then the calls of core.h
 *
 * A lower layer reaches a higher one only by asking for its review; see task.h. */
#ifndef SIDELOCK_CORE_MODEL_H
#define SIDELOCK_CORE_MODEL_H

#include <bsd/sys/tree.h>

#include "sidecar/core/core.h"
#include "sidecar/core/task.h"

/* Trees, as their nodes are half the size of a hash table's, and they never stop to grow. */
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
    /* An operation for each claim is lease.c's. A listener for each queue is queue.c's, and one for
     * each waiter that may move on to another name is lease.c's. */
    struct store_load load;
    size_t further_names; /* lease.c's: those of waiting leases, but for the first of each */
    size_t note_bytes;    /* lease.c's: what the notes of all claims would take */
    uint64_t random;      /* back_off.c's */
    /* success.c's */
    struct list inquiries;
    uint32_t inquiry_count;
    /* grant.c's */
    uint64_t last_serial;
    size_t closed_memory;
    uint32_t successes;
    size_t operations;     /* that are under way */
    nanos abandoned_until; /* a client that was dropped may be at work until then */

    struct {
        size_t size;
        char name[NAME_SIZE_MAX];
    } at_risk; /* write_back.c's: the lock that was last found so */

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
    struct waiter_tree waiters;   /* queue.c's: those that may hold something as they wait */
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
    /* The held ones come first, and then the spare ones. Those that are held are all of one mode,
     * and an exclusive one is alone. */
    struct grant_tree grants;
    struct queue *queue; /* queue.c's */
    uint32_t references; /* by claims, grants and the queue */
    uint16_t name_size;
    char name[];
};

/* What a lease asks of Redis. Durations are 0 for none. */
struct terms {
    uint32_t capacity;
    bool has_value; /* so that it is no successor, whose terms must be plain */
    nanos max_hold, min_hold, crash_delay, once;
};

/* A job with `once` has succeeded. */
struct success {
    nanos at;
    bool is_confirmed; /* Redis has had it, so it is missing only if it was revoked or forgotten */
    uint16_t runner_size;
    char runner[]; /* as in store_op's note */
};

/* The options of a lease, as moments. Most leases and grants have none, and no memory for them. */
struct limits {
    nanos end, notice; /* of max_hold; the end is NEVER without one */
    nanos closed_until, crash_delay;
    nanos once;              /* still a duration, which counts from the lease's grant */
    struct success *success; /* only a grant has one, and owns it */
};

enum grant_state {
    GRANT_HELD,      /* it is renewed */
    GRANT_RESUMING,  /* held on a client's word, which Redis has not confirmed yet */
    GRANT_SPARE,     /* between two holders in this pod; it has no claims, and is soon released */
    GRANT_NEW,       /* Redis has nothing of it */
    GRANT_ASKED,     /* Redis may have a place in the queue for it, or the lock; it has no claims */
    GRANT_LOST,      /* no longer renewed; its claims are stopping */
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
    CUSTODY_ABANDONED, /* also a lease that has left it, so its key must stay */
};

/* What Redis has yet to be told of a grant, as bits. */
enum unwritten {
    UNWRITTEN_CHANGE = 1, /* a count, a token or an option */
    UNWRITTEN_RAISE = 2,  /* its token is another name's, and its counter must be raised to that */
    UNWRITTEN_ALL = 4,    /* Redis may have forgotten it */
    UNWRITTEN_MODE = 8,   /* it has become shared */
};

struct grant {
    struct task task;
    RB_ENTRY(grant) in_lock;
    struct list claims;
    struct lock *lock;
    /* At most one at a time, so that they cannot overtake each other. */
    struct operation *operation;
    struct reentry *reentry;
    struct limits *limits;
    struct grant_id id;
    uint64_t place; /* see store_op */
    uint64_t token;
    nanos end;      /* of its validity, once it has been held */
    nanos write_at; /* its next renewal or release */
    union {
        nanos granted_at;  /* while it is held or spare: when Redis's answer came */
        nanos retry_until; /* while it is releasing */
    };
    uint32_t capacity, hold_count, renewals;
    uint32_t writers; /* how many of its claims are not those of shared leases */
    uint16_t range, hand_overs;
    uint8_t state, custody, loss, failures;
    bool left_room;     /* for a further holder, when Redis gave it */
    bool was_reentered; /* so one lease's word that it never heard of the grant is not enough */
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

/* Its link and its grant are grant.c's. */
struct claim {
    struct list link;
    struct lease *lease;
    struct lock *lock;
    struct grant *grant; /* or NULL */
};

/* It must have a claim. All its leases have one session and one owner. */
static inline struct lease *grant_first_lease(const struct grant *grant)
{
    return CONTAINER_OF(grant->claims.next, struct claim, link)->lease;
}

enum lease_state {
    LEASE_WAITING,
    LEASE_HELD,
    LEASE_LOST,           /* its holder is stopping, and it keeps its grants */
    LEASE_OVER,           /* lost, and without grants; kept to answer its release with LOST */
    LEASE_RELEASING,      /* its call is waiting for Redis */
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
    bool is_resumed;       /* an earlier sidecar made promises for it */
    bool is_shared;        /* though its owner may keep some of its grants exclusive */
    struct claim claims[]; /* in byte order of their names; the owner and the value follow */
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

/* A waiting lease's place in the queue of the name that it is at. It is queue.c's. */
struct waiter {
    struct list link, overdue_link;
    RB_ENTRY(waiter) by_owner; /* if it has an owner, or several names */
    struct lease *lease;
    struct queue *queue; /* NULL between names */
    struct terms terms;  /* on which to ask Redis */
    nanos joined_at;
    uint16_t notices; /* blocked.c's: how many its owner has in this round */
    bool is_leading;
    bool is_dismissed; /* a lease of its owner was revoked */
};

enum wait_state {
    WAIT_TRYING,   /* all its names at once */
    WAIT_TAKING,   /* its names, one at a time */
    WAIT_SEALING,  /* it has them all, and Redis must confirm their token and options */
    WAIT_CLOSING,  /* it is granted, and is answered as soon as Redis has been sent its options */
    WAIT_RESUMING, /* Redis must confirm the grants of its receipt */
};

/* A lease that is not granted yet. */
struct wait {
    struct waiter waiter;
    struct tries *tries; /* while it is trying */
    struct terms terms;
    nanos probe_at;  /* answers from Redis count from here on */
    nanos deadline;  /* it ends here if it knows that the lock is busy */
    nanos limit;     /* it ends here in any case */
    nanos answer_by; /* no extension passes this */
    nanos closing_at;
    uint64_t offered_token; /* see succession.h */
    uint64_t fresh; /* while it is closing: a bit for each claim whose grant nobody had before */
    uint8_t taken;  /* how many claims have their grant */
    uint8_t state;
};

/* A store operation for a grant. */
struct operation {
    struct store_op op;
    struct core *core;
    struct grant *grant;
    struct terms terms;  /* of an acquire */
    struct claim *claim; /* of one that tries.c has sent */
    char note[];
};

/* Reviews the objects that asked for it. Every way into the core ends with this. */
static inline void core_run(struct core *core, nanos now)
{
    schedule_run(&core->schedule, now);
}

#endif
