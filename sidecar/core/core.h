/* The lock logic of one sidecar: sessions, leases, the queues of local waiters, and the watchdog
 * that renews leases. It does no I/O and reads no clock. The time is an argument, and Redis is
 * behind core/store.h.
 *
 * Events may be raised from inside any call that takes `now`, and from the store's callbacks. An
 * event's handler must not call back into the core, except to read. */
#ifndef SIDELOCK_CORE_CORE_H
#define SIDELOCK_CORE_CORE_H

#include "common/name.h"
#include "sidecar/core/store.h"

enum {
    CORE_SESSIONS_MAX = 131072,
    CORE_CLAIMS_MAX = 1048576, /* names in leases, held or waiting */
    CORE_WAITERS_MAX = 131072,
    CORE_REFUSALS_MAX = 65536, /* ids remembered as released before their acquire came */
    CORE_CLOSED_MAX = 65536,   /* released locks that stay closed, remembered to be written back */
    /* With this many successes remembered, announcements of more are ignored. */
    CORE_HEARSAY_MAX = 1024,
    CORE_RECEIPT_SIZE_MAX = 24 + NAMES_PER_LEASE_MAX * 16,
};

#define CORE_TTL_MIN (100 * MILLISECOND) /* also the shortest max_hold */

#define CORE_NO_ANSWER                                                                             \
    "Redis did not answer in time; check it and the network, or see `sidelock doctor`"

struct core_config {
    nanos ttl;
    uint64_t instance; /* random: names this run's grants, and seeds its jitter */
    struct text identity;
    bool foreign_waiters;     /* Redisson may wait for the same locks */
    size_t closed_memory_max; /* bytes for remembering closed locks; 0 for no limit */
    void *context;            /* for the events that concern no session */
};

enum core_result {
    CORE_OK,
    CORE_BUSY,
    CORE_UNAVAILABLE,
    CORE_LOST,
    CORE_NOT_HELD,
    CORE_INVALID,
    CORE_CANCELLED,
    CORE_EXHAUSTED,
    CORE_DONE,
    CORE_RESULTS,
};

enum core_loss {
    CORE_LOSS_UNCONFIRMED,
    CORE_LOSS_GONE,
    CORE_LOSS_MAX_HOLD,
    CORE_LOSS_REVOKED,
    CORE_LOSSES,
};

/* The holder must count the lease as lost at `held_until`, and have stopped `grace` later. */
struct core_validity {
    nanos held_until, grace;
};

/* The answer to core_acquire, core_release or core_downgrade. Valid only during the event. */
struct core_answer {
    enum core_result result;
    const char *message; /* the cause, unless the result is OK, BUSY or DONE */
    uint64_t lease_id;
    uint32_t hold_count;
    /* For an acquire that is OK. `limit` is the validity under max_hold, and its `held_until` is
     * NEVER without that option. */
    uint64_t token;
    struct core_validity validity, limit;
    struct text receipt;
    /* A release within this time may hand the lease's grants over to another client. Such a release
     * must not be repeated to a restarted sidecar, which would free the lock while that other
     * client holds it. */
    nanos hand_over_time;
    /* For BUSY and DONE. */
    struct text name, holder;
    nanos remaining;
    /* For DONE. */
    struct text client;
    nanos succeeded_ago;
};

/* Stands for one call. The caller embeds it, and keeps it until `answered` is called. That happens
 * exactly once. It may be before the call returns, and is at the latest when the session or the
 * core ends. */
struct core_call {
    void (*answered)(struct core_call *call, const struct core_answer *answer);
};

/* Allows a client to pass the lock from its lease `after_lease_id` directly to its waiting lease
 * `lease_id`; see succession.h. A token of 0 withdraws the offers that follow `after_lease_id`. */
struct core_offer {
    uint64_t lease_id, after_lease_id, token;
    nanos until;
};

/* The waiting lease to which a client has passed a lock, under an offer. */
struct core_successor {
    uint64_t lease_id, token;
    struct text owner;
};

enum core_ending {
    CORE_ENDING_WAIT, /* an acquire was answered, with a lease or without; the rest end leases */
    CORE_ENDING_RELEASED,
    CORE_ENDING_HUNG_UP,
    CORE_ENDING_DROPPED, /* its session ended, and not by its client's act */
    CORE_ENDING_LOST,
    CORE_ENDING_NOT_RESUMED,
};

/* A wait or a lease that has ended. The texts are valid only during the event. */
struct core_record {
    enum core_ending ending;
    enum core_result result; /* of a wait */
    enum core_loss loss;     /* of a lease that was lost */
    const struct text *names;
    size_t name_count;
    struct text client, owner;
    uint64_t token;
    bool is_resumed; /* if so, `waited` is not known */
    nanos waited, held;
};

struct deadlock_step;

/* `owner` is the pointer given to core_session_open. */
struct core_events {
    /* Every held lease of the session is valid for at least this long, or up to its limit. */
    void (*heartbeat)(void *owner, struct core_validity validity);
    /* The holder must stop by `ends_at`. */
    void (*lost)(void *owner, uint64_t lease_id, enum core_loss loss, nanos ends_at);
    /* A lease that was granted holds nothing any more: it was released, or lost and its grace is
     * over. */
    void (*ended)(void *owner, uint64_t lease_id, bool released);
    /* This is raised only after core_session_take_successors. */
    void (*offered)(void *owner, const struct core_offer *offer);
    /* A holder of this sidecar has come into a deadlock, and is the first of the steps. This may be
     * NULL. */
    void (*deadlocked)(void *context, const struct deadlock_step *steps, size_t count);
    /* This is raised once at the end of each wait, and once at the end of each lease. It may be
     * NULL. */
    void (*recorded)(void *owner, const struct core_record *record, nanos now);
};

/* Everything is copied. */
struct core_request {
    uint64_t lease_id;
    const struct text *names;
    size_t name_count;
    struct text owner;
    uint32_t capacity;
    nanos wait;                            /* or NEVER */
    nanos answer_by;                       /* when the caller stops listening, or NEVER */
    nanos max_hold, min_hold, crash_delay; /* 0 for none */
    /* To resume a lease: its receipt, token and last validity. */
    bool resume;
    struct text receipt;
    uint64_t token;
    nanos held_until;
    struct text value; /* may be all zero */
    nanos once;        /* 0 for none */
};

struct core_stats {
    uint32_t sessions, held, waiting;
    uint32_t releasing;  /* grants whose release Redis has not confirmed */
    uint32_t closed;     /* released grants whose locks stay closed */
    uint32_t deadlocked; /* grants whose holders are in a deadlock */
    uint64_t acquires[CORE_RESULTS];
    uint64_t losses[CORE_LOSSES];
    uint64_t hand_overs, renewals, renewal_failures;
};

struct core;
struct core_session;

/* `store`, `events` and the identity must outlive the core. */
struct core *core_new(const struct core_config *config, struct store *store,
                      const struct core_events *events);

/* Drops the sessions, leaves their keys in place, and submits and listens no more. */
void core_stop(struct core *core, nanos now);
/* After core_stop, once the store has answered or forgotten every operation. */
void core_free(struct core *core);

/* Runs the timers that are due, up to a limit for each call. Call it at core_next_deadline. Any
 * other call, and any callback of the store, may make that deadline earlier. */
void core_tick(struct core *core, nanos now);
nanos core_next_deadline(const struct core *core);

/* Asks Redis whether the name's holder has been revoked, and whether its job has succeeded. */
void core_recheck(struct core *core, struct text name, nanos now);

/* The store may grant again, so waiters that it has refused ask at once. */
void core_wake(struct core *core, nanos now);

/* Renews the grants on these names now, because Redis may have forgotten them. NULL stands for all
 * names. */
void core_write_back(struct core *core, const struct store_names *names, nanos now);

/* Whether the write-back of these names is complete. The store must have confirmed every held or
 * closed grant since core_write_back, and the holder of every lost grant must have stopped. This
 * function and the next walk all locks. */
bool core_is_written_back(struct core *core, const struct store_names *names, nanos now);

/* Whether no client can be at work under a lease of this core. */
bool core_leaves_nothing(struct core *core, nanos now);

/* Returns NULL if the limit on sessions is reached. `client` is a label, and is copied. */
struct core_session *core_session_open(struct core *core, struct text client, void *owner);

void core_session_take_successors(struct core_session *session);

/* Ends a session, and answers its calls with CANCELLED; its only events are records. If its client
 * `hung_up`, its locks are freed. Otherwise the client may still be at work, so their keys stay
 * until they expire or the leases are resumed. */
void core_session_close(struct core_session *session, bool hung_up, nanos now);

void core_acquire(struct core_session *session, const struct core_request *request,
                  struct core_call *call, nanos now);

/* The answer is OK, LOST or NOT_HELD; or CANCELLED for a lease that was still waiting. It is
 * UNAVAILABLE if the lease is over, but Redis has not confirmed that within ANSWER_TIME_LIMIT.
 * `call` may be NULL. */
void core_release(struct core_session *session, uint64_t lease_id, struct core_call *call,
                  nanos now);

/* The same for a lease whose client has passed the lock on, unless `successor` is NULL. */
void core_release_to(struct core_session *session, uint64_t lease_id,
                     const struct core_successor *successor, struct core_call *call, nanos now);

/* The client says that it never received this lease, so that it earns no min_hold or crash delay.
 * core_release must follow. */
void core_disown(struct core_session *session, uint64_t lease_id);

/* The client says that this lease's owner still works under a lease that it has not resumed, so the
 * keys must stay in Redis. core_release must follow. */
void core_keep_closed(struct core_session *session, uint64_t lease_id);

/* The client says that the job of this lease has succeeded, which means nothing unless the lease is
 * valid and has `once`. core_release must follow, with the same `now`. */
void core_note_success(struct core_session *session, uint64_t lease_id, nanos now);

/* The caller of an acquire has gone while it was waiting. The acquire is answered with CANCELLED.
 * The same request may be made again later, which core_release would forbid. */
void core_withdraw(struct core_session *session, uint64_t lease_id, nanos now);

void core_downgrade(struct core_session *session, uint64_t lease_id, struct core_call *call,
                    nanos now);

/* Whether the session has a lease that is granted, and neither lost nor released. */
bool core_session_holds(const struct core_session *session);

const struct store_load *core_load(const struct core *core);

/* How many more bytes the core would need to grant every waiting lease, and to have an operation
 * under way for every grant. */
size_t core_memory_owed(const struct core *core);

/* Call this when memory is short. It forgets the oldest lease id that was released before its
 * acquire came, unless only a few such ids are remembered. */
void core_spare_refusals(struct core *core);

const struct core_stats *core_stats(const struct core *core);

enum core_lease_state {
    CORE_LEASE_WAITING,
    CORE_LEASE_HELD,
    CORE_LEASE_LOST,
};

/* The texts are valid until the core is next changed. */
struct core_lease_report {
    struct text names[NAMES_PER_LEASE_MAX];
    size_t name_count;
    enum core_lease_state state;
    bool is_resuming; /* it waits only for Redis to confirm it, and its age is from its grant */
    uint32_t capacity, hold_count, renewals, waiters;
    struct text owner, client, value;
    uint64_t token;
    nanos age, valid_for;
};

/* Reports the first lease at or after `*cursor`, which starts at 0, and moves the cursor past it.
 * False if there is none. A lease that exists throughout a walk is reported exactly once. */
bool core_report_lease(const struct core *core, uint64_t *cursor, struct core_lease_report *report,
                       nanos now);

#endif
