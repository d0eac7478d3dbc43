/* libsidelock: locks that a whole fleet shares, taken through the sidelockd beside this process.
 *
 * One handle serves all threads. The library runs at most one thread for each handle, with signals
 * blocked. It never prints, exits or raises SIGPIPE. A signal does not interrupt its calls, and
 * they are not cancellation points: end waits with sidelock_shutdown.
 *
 * After fork, a handle works in the child with a session of its own. The parent's leases, calls and
 * events are not the child's, and the child does not keep them alive.
 *
 * Every call ends on time. With no answer from the sidecar, it ends with SIDELOCK_UNAVAILABLE 0.5 s
 * after its wait, but no sooner than 1.5 s after its start. */
#ifndef SIDELOCK_H
#define SIDELOCK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* ---- Results ---- */

typedef enum sidelock_result {
    SIDELOCK_OK = 0,
    SIDELOCK_BUSY = 1,        /* somebody else holds the lock: see sidelock_last_busy */
    SIDELOCK_UNAVAILABLE = 2, /* no answer in time, or a limit; says nothing about the holder */
    SIDELOCK_LOST = 3,        /* the lease had ended before this call */
    SIDELOCK_NOT_HELD = 4,    /* no such lease: released already, or another handle's */
    SIDELOCK_INVALID = 5,     /* the call can never succeed as it is */
    SIDELOCK_CANCELLED = 6,   /* by sidelock_cancel, sidelock_shutdown or an operator's revoke */
    SIDELOCK_DONE = 7         /* only with once_ms: the job has succeeded; see sidelock_last_done */
} sidelock_result;

/* "ok", "busy", "unavailable", "lost", "not held", "invalid", "cancelled" or "done". */
const char *sidelock_result_name(sidelock_result result);

/* The cause of this thread's latest result other than SIDELOCK_OK, an event's included, and the
 * remedy if there is one. One line, safe to print. Never NULL. */
const char *sidelock_last_error(void);

typedef struct sidelock_busy {
    const char *name;         /* the name that was busy */
    const char *holder;       /* the identity of a pod that holds it, or whose turn it is */
    int64_t remaining_ttl_ms; /* how long that lasts unless it is renewed */
} sidelock_busy;

/* This thread's latest SIDELOCK_BUSY, valid until its next one. Never NULL. */
const sidelock_busy *sidelock_last_busy(void);

typedef struct sidelock_done {
    const char *holder;   /* the identity of the pod that ran the job */
    const char *client;   /* its process, or "" */
    int64_t age_ms;       /* since it succeeded */
    int64_t remaining_ms; /* until it may run again */
} sidelock_done;

/* This thread's latest SIDELOCK_DONE, valid until its next one. Never NULL. */
const sidelock_done *sidelock_last_done(void);

/* The library's version, such as "1.2.3". */
const char *sidelock_version(void);

/* ---- The handle ---- */

typedef struct sidelock sidelock;

/* A NULL `socket_path` means $SIDELOCK_SOCKET, or else the default socket. It connects at the first
 * call, so the sidecar need not be up yet. On failure `*handle` is NULL. */
sidelock_result sidelock_open(sidelock **handle, const char *socket_path);

/* Ends all waits, present and future, with SIDELOCK_CANCELLED. Leases stay held, and everything but
 * locking and watching goes on working. Safe in a signal handler. */
void sidelock_shutdown(sidelock *handle);

/* Frees the handle, with its unread events. Leases that are still held end as if the process had
 * died. If a release is unanswered, or the sidecar is away and has locks to free, it waits for up
 * to 3 seconds. No other call may be in progress, and no watch open. NULL is harmless. */
void sidelock_close(sidelock *handle);

/* ---- Locking ---- */

/* A small value: safe to copy, harmless when stale, zeroed on failure. Any thread may use it. */
typedef struct sidelock_lease {
    uint64_t id;
    uint64_t token; /* the fencing token: above that of every earlier conflicting grant */
} sidelock_lease;

#define SIDELOCK_FOREVER INT64_MAX

/* Zero is the default of every field. All that it points to is copied. */
typedef struct sidelock_lock_options {
    size_t size; /* of this struct, so that it can grow; filled in for you if it is 0 */
    /* The same owner re-enters a lock that it holds through this handle. NULL means the calling
     * thread for sidelock_lock, and nobody for sidelock_lock_async. "" is nobody. */
    const char *owner;
    const char *const *more_names; /* up to 63 further names: all are taken, or none */
    size_t more_name_count;
    bool shared;            /* overlap with other shared holders */
    uint32_t permits;       /* at most this many holders; their smallest number counts */
    int64_t max_hold_ms;    /* the lease ends this long after the grant; at least 100 */
    int64_t min_hold_ms;    /* the lock stays closed this long after the grant, even if released */
    int64_t crash_delay_ms; /* the lock stays closed this long if the holder dies */
    const char *value;      /* up to 1,024 bytes of UTF-8, which reports show with the holder */
    int64_t once_ms;        /* the job is to succeed once within this long of its start */
} sidelock_lock_options;

#define SIDELOCK_LOCK_OPTIONS_INIT                                                                 \
    {                                                                                              \
        sizeof(sidelock_lock_options), NULL, NULL, 0, false, 0, 0, 0, 0, NULL, 0                   \
    }

/* Takes the lock `name`: 1 to 1,024 bytes of UTF-8. A wait of 0 tries once; any other goes on while
 * Redis or the sidecar is away. `options` may be NULL. Each re-entry is a lease of its own, with
 * the same token. OK, BUSY, UNAVAILABLE, INVALID, CANCELLED or DONE. */
sidelock_result sidelock_lock(sidelock *handle, const char *name, int64_t wait_ms,
                              const sidelock_lock_options *options, sidelock_lease *lease);

/* Ends a lease, whatever the result. It waits for the sidecar's answer, unless it can pass the lock
 * straight to another caller of this handle. OK; LOST if it had lapsed; NOT_HELD; or UNAVAILABLE if
 * it was valid until now, but the lock may stay closed for a TTL. If the sidecar is away, the
 * library completes the release when it is back. */
sidelock_result sidelock_unlock(sidelock *handle, const sidelock_lease *lease);

/* Notes that the job of a lease with once_ms has succeeded. Its unlock tells the fleet. Without
 * this, the next caller runs the job. OK, LOST, NOT_HELD or INVALID. */
sidelock_result sidelock_mark_done(sidelock *handle, const sidelock_lease *lease);

/* Makes an exclusive lease shared, with no gap and the same token. Its owner must have no other
 * exclusive one on the name. It is shared on OK and on UNAVAILABLE. Otherwise LOST, NOT_HELD or
 * INVALID. */
sidelock_result sidelock_downgrade(sidelock *handle, const sidelock_lease *lease);

/* ---- The state of a lease. These calls need no round trip. ---- */

/* Once false, it stays false. It notices a dead or frozen sidecar by the clock alone. */
bool sidelock_held(sidelock *handle, const sidelock_lease *lease);

/* For how many whole milliseconds the lease stays held with no further renewal; 0 if it is not. */
int64_t sidelock_valid_for(sidelock *handle, const sidelock_lease *lease);

typedef enum sidelock_loss {
    SIDELOCK_LOSS_NONE = 0,
    SIDELOCK_LOSS_UNCONFIRMED = 1, /* no renewal was confirmed in time, by Redis or the sidecar */
    SIDELOCK_LOSS_GONE = 2,        /* Redis no longer has the lease */
    SIDELOCK_LOSS_MAX_HOLD = 3,
    SIDELOCK_LOSS_REVOKED = 4
} sidelock_loss;

/* Why a lease that has not been unlocked is lost, or SIDELOCK_LOSS_NONE. For a loss it sets
 * sidelock_last_error and, unless NULL, `*stop_within_ms`: the time left to stop the work. */
sidelock_loss sidelock_lost(sidelock *handle, const sidelock_lease *lease, int64_t *stop_within_ms);

/* ---- Event loops ---- */

typedef enum sidelock_event_type {
    SIDELOCK_EVENT_LOCK = 1,   /* sidelock_lock_async is complete */
    SIDELOCK_EVENT_UNLOCK = 2, /* sidelock_unlock_async is complete */
    SIDELOCK_EVENT_LOSS = 3    /* a lease is lost, however it was taken: stop, then unlock it */
} sidelock_event_type;

typedef struct sidelock_event {
    sidelock_event_type type;
    sidelock_result result; /* as from the blocking call; SIDELOCK_LOST for a loss */
    sidelock_lease lease;   /* zeroed for a lock that failed */
    void *context;          /* the call's; for a loss, that of its sidelock_lock_async, or NULL */
    uint64_t request;       /* for a lock: what sidelock_lock_async gave */
    sidelock_loss loss;     /* for a loss: why */
    int64_t stop_within_ms; /* for a loss: the time left to stop, from now */
} sidelock_event;

/* On OK, exactly one SIDELOCK_EVENT_LOCK follows; on any other result, none. `request` may be NULL,
 * and otherwise receives a number for sidelock_cancel. A grant that is lost before its event is
 * read arrives as UNAVAILABLE. */
sidelock_result sidelock_lock_async(sidelock *handle, const char *name, int64_t wait_ms,
                                    const sidelock_lock_options *options, void *context,
                                    uint64_t *request);

/* Ends a lease, whatever the result. On OK with `want_event`, exactly one SIDELOCK_EVENT_UNLOCK
 * follows; otherwise none, and a lease that had lapsed gives LOST here. */
sidelock_result sidelock_unlock_async(sidelock *handle, const sidelock_lease *lease,
                                      bool want_event, void *context);

/* True if the request was still waiting: its event then says CANCELLED. False if it is too late:
 * its event stands, and may carry a lease to unlock. */
bool sidelock_cancel(sidelock *handle, uint64_t request);

/* Readable when there may be events: call sidelock_next_event until it returns false. Only poll it.
 * It survives reconnects; after fork the child must ask again. -1 on failure. */
int sidelock_fd(sidelock *handle);

/* Never blocks. It sets sidelock_last_error and sidelock_last_busy as the event's result would.
 * Requests made between these calls go out together. Unlocking a lease withdraws its unread loss.
 */
bool sidelock_next_event(sidelock *handle, sidelock_event *event);

/* ---- Reports ----
 *
 * The library allocates each report, and later versions may add fields at the end of any of these
 * structs. On failure the report is NULL. Strings are never NULL; they come from other programs, so
 * escape them for a terminal. A duration that is not known is -1. With no sidecar, these calls fail
 * at once. */

/* Frees a report and all that it points to. NULL is harmless. */
void sidelock_free(void *report);

typedef enum sidelock_mode {
    SIDELOCK_MODE_NONE = 0, /* nobody holds the lock */
    SIDELOCK_MODE_EXCLUSIVE = 1,
    SIDELOCK_MODE_SHARED = 2,
    SIDELOCK_MODE_PERMITS = 3
} sidelock_mode;

typedef enum sidelock_lease_state {
    SIDELOCK_LEASE_WAITING = 1,
    SIDELOCK_LEASE_HELD = 2,
    SIDELOCK_LEASE_LOST = 3
} sidelock_lease_state;

typedef struct sidelock_lease_report {
    const char *const *names; /* in byte order */
    size_t name_count;
    sidelock_lease_state state;
    sidelock_mode mode;
    uint32_t permits;
    uint32_t hold_count; /* how many leases its owner has on the lock */
    const char *owner;
    const char *client; /* the label of its session */
    uint64_t token;     /* 0 while it waits */
    int64_t age_ms;     /* since the grant, or since it began to wait */
    int64_t valid_for_ms;
    uint32_t renewals;
    uint32_t waiters; /* this sidecar's callers that wait for its first name */
    const char *value;
} sidelock_lease_report;

typedef enum sidelock_redis_state {
    SIDELOCK_REDIS_READY = 1,
    SIDELOCK_REDIS_CONNECTING = 2,
    SIDELOCK_REDIS_SETTLING = 3,
    SIDELOCK_REDIS_UNAVAILABLE = 4
} sidelock_redis_state;

typedef struct sidelock_server_report {
    const char *address;
    sidelock_redis_state state;
    const char *message; /* unless it is ready: the cause and the remedy */
} sidelock_server_report;

typedef struct sidelock_redis_report {
    sidelock_redis_state state;
    const char *message;  /* unless it is ready: the cause and the remedy */
    const char *topology; /* "single", "sentinel", "cluster" or "redlock" */
    const char *address;
    int64_t settling_for_ms;
    /* Each primary of a Cluster, each server of Redlock, or the only one. Version 0.1 lists none.
     */
    const sidelock_server_report *const *servers;
    size_t server_count;
} sidelock_redis_report;

typedef struct sidelock_status_report {
    const char *identity;
    const char *version;
    int64_t ttl_ms;
    const sidelock_redis_report *redis; /* never NULL */
    uint32_t sessions, held, waiting;
    const sidelock_lease_report *const *leases; /* in no order */
    size_t lease_count;
} sidelock_status_report;

/* This sidecar's leases and waiters, and the state of its Redis. It never waits for Redis. */
sidelock_result sidelock_status(sidelock *handle, sidelock_status_report **report);

/* The same in parts, in memory that does not grow with the leases. `each` is called at least once.
 * A part has the totals and some of the leases, and is freed when `each` returns. The walk stops
 * early, with OK, if `each` returns false. A failure may come after some parts. */
typedef bool sidelock_status_fn(void *context, const sidelock_status_report *part);
sidelock_result sidelock_status_each(sidelock *handle, sidelock_status_fn *each, void *context);

/* The totals without the leases, at a cost that does not grow with them. `report` may be NULL. */
sidelock_result sidelock_ping(sidelock *handle, sidelock_status_report **report);

typedef struct sidelock_holder_report {
    const char *identity;
    uint64_t token; /* 0 for a foreign holder */
    uint32_t hold_count;
    bool revoked; /* and has not stopped yet */
    bool gone;    /* min_hold, crash_delay or once keeps the lock closed */
    int64_t age_ms;
    int64_t remaining_ttl_ms;
    const char *value;
    const char *client; /* names its process, from about 20 ms after the grant */
    bool done;          /* it is gone, and its job with once_ms has succeeded */
} sidelock_holder_report;

/* One owner in a deadlock. It waits for the name that the next one holds. */
typedef struct sidelock_deadlock_step {
    const char *identity, *client, *owner;
    const char *holds, *waits_for;
} sidelock_deadlock_step;

typedef struct sidelock_lock_report {
    const char *name;
    sidelock_mode mode;
    uint32_t permits;
    bool foreign;                                 /* held by Redisson */
    uint32_t holder_total;                        /* may be more than are listed */
    const sidelock_holder_report *const *holders; /* oldest first; none when the lock is free */
    size_t holder_count;
    const char *const *waiting; /* the identities of the waiting pods, next first */
    size_t waiting_count;
    /* From sidelock_inspect: the cycle that begins with a holder of this name, if there is one. */
    const sidelock_deadlock_step *const *deadlock;
    size_t deadlock_count;
} sidelock_lock_report;

/* Who holds a name, anywhere in the fleet. */
sidelock_result sidelock_inspect(sidelock *handle, const char *name, sidelock_lock_report **report);

typedef struct sidelock_list_report {
    const sidelock_lock_report *const *locks; /* each once, in byte order of their names */
    size_t lock_count;
} sidelock_list_report;

/* The fleet's held names that begin with `prefix`, which is taken literally and may be NULL. */
sidelock_result sidelock_list(sidelock *handle, const char *prefix, sidelock_list_report **report);

/* The same in parts, as for sidelock_status_each. Each part is in order by itself. A name may be in
 * two parts, if Redis resizes its table of keys meanwhile. */
typedef bool sidelock_list_fn(void *context, const sidelock_list_report *part);
sidelock_result sidelock_list_each(sidelock *handle, const char *prefix, sidelock_list_fn *each,
                                   void *context);

/* Takes a lock away from its holders or, unless `if_token` is 0, from the one with that token.
 * `revoked` may be NULL, and otherwise receives how many they were. */
sidelock_result sidelock_revoke(sidelock *handle, const char *name, uint64_t if_token,
                                uint32_t *revoked);

/* The waits, or the leases, on one name. */
typedef struct sidelock_top_name {
    const char *name;
    int64_t total_ms;
    /* How much more the total may be. Unless this is 0, the figures below may be too low too. */
    int64_t doubt_ms;
    int64_t longest_ms;
    uint64_t count;
    uint64_t failed;  /* waits that got no lease, or leases that were lost */
    uint32_t ongoing; /* those that have not ended */
} sidelock_top_name;

typedef struct sidelock_top_report {
    int64_t period_ms;                      /* what ended before that is not counted */
    const sidelock_top_name *const *waited; /* the most time first */
    size_t waited_count;
    const sidelock_top_name *const *held;
    size_t held_count;
} sidelock_top_report;

/* The names that this sidecar's clients have lately waited for and held the most: up to `limit` of
 * each, where 0 means 10 and the most is 100. A sidecar of version 0.1 gives UNAVAILABLE. */
sidelock_result sidelock_top(sidelock *handle, uint32_t limit, sidelock_top_report **report);

typedef enum sidelock_pod_state {
    SIDELOCK_POD_MEMBER = 1,
    SIDELOCK_POD_JOINING = 2, /* it has not been admitted yet */
    SIDELOCK_POD_AWAITED = 3, /* a roll call waits for it */
    SIDELOCK_POD_GONE = 4     /* it has ended, but leases of its clients may still be valid */
} sidelock_pod_state;

typedef struct sidelock_pod_report {
    const char *identity;
    sidelock_pod_state state;
    const char *version; /* "" if it is not known, and then neither are its settings */
    int64_t ttl_ms, settle_ms;
    int64_t heard_ago_ms;
    bool allow_eviction, trust_provider, redisson;
    bool is_self;        /* it is the sidecar that was asked */
    bool is_old_version; /* it stands for all sidecars of version 0.1 */
} sidelock_pod_report;

typedef struct sidelock_pods_report {
    const sidelock_pod_report *const *pods; /* the awaited first, then by identity */
    size_t pod_count;
    uint32_t pod_total; /* may be more than the 10,000 that are listed */
} sidelock_pods_report;

/* The sidecars that use this Redis. A sidecar of version 0.1 cannot say, and gives UNAVAILABLE. */
sidelock_result sidelock_pods(sidelock *handle, sidelock_pods_report **report);

/* Says that the last sidecar of version 0.1 has gone, so that roll calls stop waiting for that
 * version. `report` may be NULL, and otherwise receives the roster as it is afterwards. */
sidelock_result sidelock_forget_old_version(sidelock *handle, sidelock_pods_report **report);

typedef enum sidelock_severity {
    SIDELOCK_SEVERITY_OK = 1,
    SIDELOCK_SEVERITY_WARNING = 2, /* a promise is weakened, or grants are paused */
    SIDELOCK_SEVERITY_FAILURE = 3  /* locks do not work */
} sidelock_severity;

typedef struct sidelock_finding {
    const char *subject;
    sidelock_severity severity;
    const char *detail;
    const char *remedy;
} sidelock_finding;

typedef struct sidelock_diagnosis {
    const sidelock_finding *const *findings; /* in reading order */
    size_t finding_count;
} sidelock_diagnosis;

/* Examines the sidecar's Redis. It waits for up to 15 seconds. */
sidelock_result sidelock_diagnose(sidelock *handle, sidelock_diagnosis **report);

/* Follows one name, on a connection of its own. For one thread at a time, and not for a child. */
typedef struct sidelock_watch sidelock_watch;

sidelock_result sidelock_watch_open(sidelock *handle, const char *name, sidelock_watch **watch);

/* Waits for the next state of the name: first the present one, then each change of its holders.
 *   OK           `*report` is the state, or NULL if nothing changed within the wait
 *   UNAVAILABLE  Redis or the sidecar is away; the watch goes on, and the state follows its return
 *   INVALID      the watch was refused
 *   CANCELLED    by sidelock_shutdown */
sidelock_result sidelock_watch_next(sidelock_watch *watch, int64_t wait_ms,
                                    sidelock_lock_report **report);

/* NULL is harmless. */
void sidelock_watch_close(sidelock_watch *watch);

#pragma GCC visibility pop

/* The library must take a `size` of 0 for the struct of version 0.1, as programs that were built
 * then rely on it. These fill in the size that this program is built with, so that no option is
 * lost. */

static inline const sidelock_lock_options *
sidelock_inline_size(const sidelock_lock_options *options, sidelock_lock_options *room)
{
    if (!options || options->size != 0) {
        return options;
    }
    *room = *options;
    room->size = sizeof *room;
    return room;
}

static inline sidelock_result sidelock_inline_lock(sidelock *handle, const char *name,
                                                   int64_t wait_ms,
                                                   const sidelock_lock_options *options,
                                                   sidelock_lease *lease)
{
    sidelock_lock_options room;
    return sidelock_lock(handle, name, wait_ms, sidelock_inline_size(options, &room), lease);
}

static inline sidelock_result sidelock_inline_lock_async(sidelock *handle, const char *name,
                                                         int64_t wait_ms,
                                                         const sidelock_lock_options *options,
                                                         void *context, uint64_t *request)
{
    sidelock_lock_options room;
    return sidelock_lock_async(handle, name, wait_ms, sidelock_inline_size(options, &room), context,
                               request);
}

/* NOLINTBEGIN(readability-identifier-naming): they stand for functions. */
#define sidelock_lock(...) sidelock_inline_lock(__VA_ARGS__)
#define sidelock_lock_async(...) sidelock_inline_lock_async(__VA_ARGS__)
/* NOLINTEND(readability-identifier-naming) */

#ifdef __cplusplus
}
#endif

#endif
