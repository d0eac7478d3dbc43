/* The core's objects. Private to sidecar/core.
 *
 *   session --< lease --< claim >-- grant >-- lock --- queue --< wait
 *                 \________________________________________________/
 *
 * A lease is what a client holds, and has a claim for each of its names. A grant is what Redis gave
 * this sidecar for one name. Several claims share a grant when an owner re-enters, and follow each
 * other on it when the lock is handed over. A lock has a queue, and a lease a wait, only while
 * somebody is waiting, which keeps a held lease small. */
#ifndef SIDELOCK_CORE_MODEL_H
#define SIDELOCK_CORE_MODEL_H

#include <bsd/sys/tree.h>

#include "sidecar/core/core.h"
#include "sidecar/core/task.h"

/* Trees, as their nodes are half the size of a hash table's, and they never stop to grow. */
RB_HEAD(lock_tree, lock);
RB_HEAD(lease_tree, lease);
RB_HEAD(wait_tree, wait);

struct core {
    struct core_config config;
    struct store *store;
    const struct core_events *events;
    struct schedule schedule;
    struct list sessions;
    struct lock_tree locks; /* by name */
    struct reentry *owners; /* see reentry.h */
    struct list refusals;   /* LEASE_REFUSED, oldest first */
    uint32_t refusal_count, claim_count;
    union report_slot *slots; /* see report.h */
    uint32_t slot_count, slot_capacity, slots_used, first_free_slot;
    uint64_t last_serial, random;
    nanos abandoned_until; /* a client that was dropped may be at work until then */
    bool stopped;
    struct core_stats stats;
};

struct core_session {
    struct task task; /* its heartbeat */
    struct list link;
    struct core *core;
    void *owner;
    struct lease_tree leases; /* by id */
    struct heap held;         /* its held leases, by their ends */
    nanos announced_end, announced_at;
    size_t client_size;
    char client[];
};

struct lock {
    RB_ENTRY(lock) by_name;
    /* The GRANT_HELD ones come first. They all have one capacity, and an exclusive one is alone. */
    struct list grants;
    struct queue *queue;
    uint32_t references; /* by claims, grants and the queue */
    uint16_t name_size;
    char name[];
};

/* What a lease asks of Redis. Durations are 0 for none. */
struct terms {
    uint32_t capacity;
    nanos max_hold, min_hold, crash_delay;
};

/* The options of a lease, as moments. Most leases and grants have none, and no memory for them. */
struct limits {
    nanos end, notice; /* of max_hold; the end is NEVER without one */
    nanos closed_until, crash_delay;
};

enum grant_state {
    GRANT_ASKING,    /* its queue is asking for it; no claims */
    GRANT_HELD,      /* renewed */
    GRANT_LOST,      /* no longer renewed; its claims are stopping */
    GRANT_RELEASING, /* its release is retried until the key would have expired */
    GRANT_FORGOTTEN, /* freed once its operation is answered; the key stays */
};

/* After the store may have forgotten a grant. */
enum write_back {
    WRITE_BACK_DONE,
    WRITE_BACK_DUE,
    WRITE_BACK_SENT,
};

struct grant {
    struct task task;
    struct list link, claims;
    struct lock *lock;
    struct operation
        *operation; /* at most one at a time, so that they cannot overtake each other */
    struct reentry *reentry;
    struct limits *limits;
    struct grant_id id;
    uint64_t token;
    nanos end; /* of its validity; once it is releasing, of the retries; 0 if Redis has nothing */
    nanos write_at;   /* its next renewal or release */
    nanos granted_at; /* when Redis's answer came */
    uint32_t capacity, hold_count, renewals;
    uint16_t range, hand_overs;
    uint8_t state, loss, failures;
    unsigned write_back : 2;
    bool changed : 1;   /* it has a count, token or option that has not been sent */
    bool delivered : 1; /* a client has been told of it */
    bool resuming : 1;  /* taken on a client's word, and not confirmed yet */
    bool raised : 1;    /* its token came from another name, and its counter must be raised to it */
    bool abandoned : 1; /* a lease that left it may still be at work, so its key must stay */
    bool crashed : 1;   /* its last claim ended without a release */
};

struct claim {
    struct list link; /* in its grant */
    struct lease *lease;
    struct lock *lock;
    struct grant *grant; /* or NULL */
};

enum lease_state {
    LEASE_WAITING,
    LEASE_HELD,
    LEASE_LOST,      /* its holder is stopping, and it keeps its grants */
    LEASE_OVER,      /* lost, and without grants; kept to answer its release with LOST */
    LEASE_RELEASING, /* its call is waiting for Redis */
    LEASE_REFUSED,   /* only an id, whose release came first */
};

struct lease {
    struct task task;
    RB_ENTRY(lease) by_id;
    uint64_t id;
    struct core_session *session;
    struct core_call *call; /* the acquire, downgrade or release that is not answered yet */
    struct wait *wait;
    struct limits *limits;
    union {
        uint64_t token;
        uint32_t remaining_count; /* RELEASING: the owner's other leases */
    };
    nanos since;
    nanos due; /* LOST: its end. Otherwise the deadline of a downgrade or a release. */
    struct heap_node held;
    uint32_t slot;
    uint16_t owner_size;
    uint8_t claim_count, state;
    bool gone;             /* RELEASING: Redis did not have it */
    bool resumed;          /* an earlier sidecar made promises for it */
    struct claim claims[]; /* in byte order of their names; the owner follows */
};

/* A lease that is not granted yet. */
struct wait {
    struct list link, overdue_link;
    RB_ENTRY(wait) by_owner; /* in its queue, if it has an owner */
    struct lease *lease;
    struct queue *queue; /* NULL between names */
    struct terms terms;
    nanos probe_at;  /* answers from Redis count from here on */
    nanos deadline;  /* it ends here if it knows that the lock is busy */
    nanos limit;     /* it ends here in any case */
    nanos answer_by; /* no extension passes this */
    uint8_t taken;   /* how many claims have their grant */
    bool in_front, sealing, resuming;
};

/* A store operation for a grant. */
struct operation {
    struct store_op op;
    struct core *core;
    struct grant *grant;
    struct terms terms; /* of an acquire */
};

/* Reviews the objects that asked for it. Every way into the core ends with this. */
void core_run(struct core *core, nanos now);

/* The pause after `failures` failures in a row. */
nanos core_back_off(struct core *core, unsigned failures);

#endif
