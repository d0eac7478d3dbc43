/* What the core needs of the place where locks are kept. store/ implements it on Redis, and the
 * simulation on virtual time.
 *
 * Every operation is safe to repeat, and may run late or more than once. No callback runs from
 * inside a call to the store. */
#ifndef SIDELOCK_CORE_STORE_H
#define SIDELOCK_CORE_STORE_H

#include "common/clock.h"
#include "common/list.h"
#include "common/name.h"
#include "common/text.h"
#include "lua/constants.h"
#include "sidecar/core/capacity.h"

enum {
    STORE_NOTE_SIZE_MAX = LABEL_SIZE_MAX + 1 + VALUE_SIZE_MAX
};

/* The id of one request for a lock, and of the grant that comes of it. The core never acquires
 * under an id for which it has sent a release, so a late release cannot touch a later grant. */
struct grant_id {
    uint64_t instance; /* random for each run of a sidecar */
    uint64_t serial;   /* from 1 */
};

static inline bool grant_id_equal(struct grant_id a, struct grant_id b)
{
    return a.serial == b.serial && a.instance == b.instance;
}

/* An id as one number. As instances are random, two ids practically never give the same number. */
static inline uint64_t grant_id_key(struct grant_id id)
{
    return id.instance ^ id.serial;
}

enum store_verb {
    /* Takes the lock if it has room and nobody is queued ahead. If the id holds the lock already,
     * its grant is extended, and it gets no range. It keeps its token, unless others may have had
     * the lock since. A grant has a hold count of 0 until a renewal says that a client was given
     * it. The outcome is GRANTED, BUSY, INVALID or FAILED. */
    STORE_ACQUIRE,
    /* Extends a grant, and never shortens it. It also records the hold count and the token, and
     * makes an exclusive grant shared if `capacity` says so. On a settling primary it writes a
     * missing grant back, unless a conflicting grant has a higher token. The outcome is GRANTED,
     * GONE, REVOKED or FAILED. */
    STORE_RENEW,
    /* Ends a grant, or leaves the queue. On a settling primary it writes back a lock that is to
     * stay closed. The outcome is DONE, GONE or FAILED. It is GONE if a holder reports a success
     * after it was revoked. */
    STORE_RELEASE,
    /* DONE with a view, INVALID or FAILED. */
    STORE_INSPECT,
    /* DONE with a count, INVALID or FAILED. */
    STORE_REVOKE,
    /* Stores the note as the grant's blockage, which says what its holder is waiting for; see
     * deadlock/blockage.h. It lasts for BLOCKAGE_LIFE from the submission, and an empty note
     * removes it. The outcome is DONE or FAILED. */
    STORE_BLOCKED,
    /* DONE with the blockages of the lock's holders, or FAILED. */
    STORE_BLOCKAGES,
};

enum store_outcome {
    STORE_GRANTED,
    STORE_BUSY,
    STORE_DONE,
    STORE_GONE,    /* the id holds nothing, and not because the primary may have forgotten it */
    STORE_REVOKED, /* the grant stands, but is not extended */
    STORE_INVALID, /* the key is not a lock that this can be done to */
    STORE_FAILED,  /* no usable answer; it may or may not have run */
};

struct store_holder {
    struct text identity, client, value;
    struct grant_id id;
    uint64_t token;
    uint32_t count;
    nanos age, remaining; /* age is -1 if unknown */
    nanos succeeded_ago;  /* if it is done */
    bool revoked, gone, done;
};

struct store_view {
    uint32_t capacity;
    bool foreign, may_have_blockages;
    uint32_t holder_count; /* 0 if the lock is free */
    const struct store_holder *holders;
    size_t holders_shown;
    const struct text *waiting;
    size_t waiting_shown;
    unsigned server; /* under Redlock, the first server that shows it held */
};

/* Valid only during the callback. */
struct store_result {
    enum store_outcome outcome;
    /* GRANTED: the lock is safe for `ttl` from this moment, which is no later than the submission.
     */
    nanos valid_from;
    /* GRANTED acquire: its token, and its range. The range is how many further tokens Redis has set
     * aside for hand-overs within the pod. */
    uint64_t token;
    uint32_t range;
    /* GRANTED acquire: permits still free. DONE revoke: holders revoked. */
    uint32_t count;
    /* BUSY: ask again after this time if no message comes. FAILED: if it is not 0, asking sooner is
     * useless. DONE release: leave the lock alone for this long, because Redisson's waiters are
     * having a turn. */
    nanos retry_after;
    /* BUSY: a holder's identity and remaining time. */
    struct text holder;
    nanos remaining;
    /* BUSY: how long before the submission `holder` last held the lock, at the most, or NEVER if
     * that is unknown. It is 0 if a client holds the lock now, or if a client's option keeps it
     * closed. `held_as` is the capacity with which it was held. */
    nanos held_ago;
    uint32_t held_as;
    /* The request could have shared the lock with that holder, so it was kept out by a waiter. */
    bool could_join;
    /* BUSY or FAILED acquire: the store has sent a release for this id, so the id must not be used
     * again. */
    bool spent;
    /* FAILED: it certainly did not run. */
    bool unsent;
    /* INVALID and FAILED: the cause and the remedy. */
    const char *message;
    /* DONE inspect; and BUSY, if a job that has succeeded keeps the lock closed. */
    const struct store_view *view;
    struct text blockages;
};

/* The holder that shows that the lock's job has succeeded, or NULL. `view` may be NULL. */
static inline const struct store_holder *store_success_in(const struct store_view *view)
{
    return view && view->holders_shown > 0 && view->holders[0].done ? view->holders : NULL;
}

struct store_op;
typedef void store_done_fn(struct store_op *op, const struct store_result *result, nanos now);

/* The caller owns it, and keeps it and its texts unchanged from submission until `done`. */
struct store_op {
    enum store_verb verb;
    struct text name;
    struct grant_id id;
    uint32_t capacity;
    /* Acquire and renew: the holder may count on `ttl`. Renew: the lock stays closed for `keep` if
     * that is longer. Release: it stays closed for `keep`. Inspect: announce changes for `ttl`. */
    nanos ttl, keep;
    /* Acquire: the least token to give. Renew and release: the grant's token. Revoke: only this
     * holder, or 0.
     */
    uint64_t token;
    /* Acquire: further tokens wanted. Renew: the hold count. Release: 1 if a client was given
     * the grant. Inspect: how many holders to show. */
    uint32_t count;
    /* Acquire: join the queue if it is busy. */
    bool enqueue;
    /* Acquire, with `enqueue`: a release during the next STORE_RESERVATION may grant the lock to
     * this request, and the name's listener is then told. A BUSY answer says to ask again after
     * that time, in case the news is lost. */
    bool invites_hand_over;
    /* Acquire and release: the serial by which Redis's queue knows the request. It stays the same
     * when a spent id is replaced. */
    uint64_t place;
    /* Acquire: since when the pod has waited; and its round trip, once it has been refused. */
    nanos waiting_since, round_trip;
    /* Acquire: where it goes in the queue, lowest first; or 0 for the end. Only a store sets it. */
    uint64_t ticket;
    /* Shared acquire: the serial of a holder to enter along with, ahead of any waiters; or 0 for
     * none. */
    uint64_t leader;
    /* Renew: the client's label, and then a NUL and the value if there is one. Release: the
     * runner's identity, a NUL and its label if the job has succeeded, or else empty. */
    struct text note;
    /* Release: when the job succeeded. */
    nanos succeeded_at;
    /* Renew: Redis may not have this note. If this is false, the store need not send the note. */
    bool is_news;
    /* Renew, and release of a success: write the grant back if the lock has room, even on a settled
     * primary. */
    bool restore;
    /* Renew: the token came from another name's counter, so this name's counter must be raised to
     * it. If the hold count is 0, such a grant is never written back. */
    bool raise;
    /* Renew: the lease had a shorter TTL so far. It is FAILED until the fleet knows of this
     * sidecar, because a successor of the primary would wait only for that shorter time. */
    bool grows;
    /* Release: it undoes a failed attempt. The request keeps its place in the queue, and no release
     * is announced. */
    bool quiet;
    nanos submitted_at;
    store_done_fn *done;

    /* The remaining fields belong to the store. */
    struct list link;
    void *asked_node;
    nanos doubted_at; /* when a renewal first found its grant gone; submit it as 0 */
    uint16_t slot;
    uint8_t attempts, work;
    bool alone, has_run, is_decided;
};

/* What the store says of a name. Unless a grant comes with it, it is only a hint to ask again. */
enum store_news {
    STORE_NEWS_OPEN,    /* it may be free; or news may have been missed */
    STORE_NEWS_YIELDED, /* it is free, but foreign waiters are having a turn */
    STORE_NEWS_CALLED,  /* it is reserved for the listener's waiter with this serial */
    STORE_NEWS_NEXT,    /* it changed, and that waiter is the first who was not called */
    STORE_NEWS_CHANGED, /* it changed, and no waiter of this sidecar was named */
};

/* How long a free lock stays reserved for the pod that was called, and how long for Redisson's
 * waiters. */
#define STORE_RESERVATION (SCRIPT_RESERVATION_MS * MILLISECOND)
#define STORE_FOREIGN_TURN (5 * MILLISECOND)

/* A set of names, given by a test. */
struct store_names {
    bool (*has)(void *argument, struct text name);
    void *argument;
};

/* A count of names and of their bytes, from which the memory for work on them is estimated. */
struct name_tally {
    size_t count, bytes;
};

/* The most that the core may ask of the store at one time. */
struct store_load {
    struct name_tally operations, listeners;
};

struct store_listener;

/* `granted` is NULL unless a release has handed the lock over to the waiter that is CALLED. It is
 * the answer that an acquire would have if it had been submitted just now, so the listener must
 * take the age of its request off `valid_from`. Like any news, it may be late, repeated or lost. */
typedef void store_news_fn(void *argument, enum store_news news, uint64_t serial,
                           const struct store_result *granted, nanos now);

struct store {
    /* `op->done` is called exactly once, within a bounded time. Operations on one name usually run
     * in the order of submission, but safety must not depend on it. */
    void (*submit)(struct store *store, struct store_op *op);
    /* The first news is STORE_NEWS_OPEN, which comes once the subscription is in force. `name` is
     * copied. */
    struct store_listener *(*listen)(struct store *store, struct text name, store_news_fn *heard,
                                     void *argument);
    /* No callback follows this. It may be called from inside a callback. */
    void (*unlisten)(struct store *store, struct store_listener *listener);
};

#endif
