/* A `struct trust` decides whether one Redis primary may be trusted with locks. It does no I/O and
 * reads no clock. Events come in with the time, and trust_next says what to do. docs/failover.md
 * explains the rules.
 *
 * Redis can forget a lock that is still held, for example in a restart or a failover. Any sign of
 * that is a break, and each break begins a new epoch. The sidecars then write their leases back to
 * Redis and say that they have done so, which is the roll call. Nothing is granted until all have
 * answered, or until the leases of the silent sidecars must be over.
 *
 * A primary that has been replaced may go on serving the sidecars that are connected to it. So a
 * lease counts only from the last look, which proves that the server was still the primary. Leases
 * on a replaced primary therefore end before its successor has finished waiting.
 *
 * The words that this folder uses:
 *   record    a hash on each primary, kept by lua/record, which holds its epoch and its roster
 *   roster    the list of the sidecars that use a primary; each sidecar keeps a copy of it
 *   instance  the random number that stands for one run of a sidecar
 *   check-in  a call of the record's script; it lists the caller on the roster, and its reply
 *             is a report
 *   life      how long a check-in lists a sidecar; when that time is up, the sidecar lapses
 *   newcomer  a listed sidecar that may not grant yet
 *   witness   a member that admits a newcomer, by saying that the newcomer is in its copy
 *   member    a sidecar that has been admitted, and may grant
 *   closed    an epoch is closed while its roll call is under way, and open afterwards
 *   base      the last epoch that closed all slots; on a Cluster, an epoch may close only some
 *   vouch     to answer a roll call as a member from before the break, which shows that the
 *             copies lead to every sidecar that may hold a lease
 *   look      a new connection by the configured address, which arrives at the same server
 *   lead      what is added to Redis's clock to make a token, if that clock has fallen behind
 *
 *   next.c     what to do next       report.c  the reply to a check-in    look.c  looks
 *   notice.c   the record's notices  trust.c   the other events
 *   verdict.c  what may be granted   memory.c  what the sidecar remembers if Redis forgets */
#ifndef SIDELOCK_TRUST_TRUST_H
#define SIDELOCK_TRUST_TRUST_H

#include "sidecar/trust/check_in.h"
#include "sidecar/trust/memory.h"
#include "sidecar/trust/offset.h"

enum {
    TRUST_NAMES_SIZE = 200
};

struct trust_config {
    nanos ttl, settle;
    uint64_t instance;
    bool allow_eviction, trust_provider;
    bool is_one_of_several; /* the primary is one of Redlock's servers */
    bool is_cluster;
};

/* How long a check-in lists a sidecar on the roster. None of its leases lasts longer. */
static inline nanos trust_life(const struct trust_config *config)
{
    return clock_max(config->ttl, config->settle);
}

/* Whether the server's INFO would reveal a restart or a promotion; see enum info_identity. */
enum trust_identity {
    TRUST_IDENTITY_SHOWN,
    TRUST_IDENTITY_ABSENT,
    TRUST_IDENTITY_MASKED,
};

enum trust_state {
    TRUST_AWAY,      /* there is no connection */
    TRUST_UNCHECKED, /* nothing may be sent until a check-in has found the record in order */
    TRUST_CHECKED,
    TRUST_REPLACED, /* a look found a new primary; tell the other sidecars, then reconnect */
    TRUST_LEFT,     /* this sidecar has taken itself off the roster */
};

/* This sidecar's part in the present epoch's roll call. */
enum trust_roll {
    ROLL_OVER,    /* the sidecar has answered, or the epoch is open */
    ROLL_CALLED,  /* the write-back must begin */
    ROLL_WRITING, /* leases are being written back */
    ROLL_READY,   /* the sidecar answers with its next check-in */
    ROLL_COPYING, /* it answers again, with its copies of the roster, which the record lacks */
};

enum trust_look {
    LOOK_NONE,
    LOOK_DUE,
    LOOK_OUT,
    LOOK_ARRIVED,   /* it reached a server; the next check-in shows whether that was this one */
    LOOK_VERIFYING, /* that check-in has been sent */
};

/* The fields are for sidecar/trust to write, and for anybody to read. */
struct trust {
    const struct trust_config *config;
    struct memory *memory;
    struct source *source;
    enum trust_state state;
    enum trust_identity identity;
    uint64_t random;
    bool is_serving, is_leaving;

    /* Check-ins. At most one is in flight at a time. */
    bool is_checking;
    nanos check_at, sent_at, retried_at;
    /* When the last successful check-in was sent, or 0 on a new connection. */
    nanos checked_from;
    bool sent_busy, sent_answer, sent_vouch;
    enum cause doubt, sent_doubt;
    int place, former_place;
    unsigned failures;    /* check-ins in a row that failed */
    unsigned stale_count; /* check-ins in a row after which the last look was too old */
    struct offset offset;

    /* The record, as last reported. */
    uint64_t epoch, base, serial, named_epoch;
    enum cause cause;
    enum closure closure;
    struct slots doubted;
    nanos longest_life;
    bool is_anonymous, counts_evictions, is_full;
    uint64_t evicted, epochs_met;
    nanos epoch_met_at, base_met_at;
    unsigned storm; /* how many base epochs in a row began soon after the one before */

    enum trust_look look;
    nanos look_began; /* on Redis's clock */
    nanos look_sent_at, look_failed_at;
    bool is_look_blind; /* the look has no record to write to; see look_take_ask */
    nanos looked_at;    /* when the last look of this base epoch began, or 0 */
    nanos watching_since;

    enum trust_roll roll;
    /* The sidecar cannot answer yet, as another primary may still serve these slots. */
    bool has_rivals;
    nanos ask_at; /* when to ask next whether the write-back is complete */
    nanos waiting_since, waits_until;
    unsigned awaited;
    char awaited_names[TRUST_NAMES_SIZE];

    bool is_admitted, is_marked_busy;
    /* When a grant or a renewal was last asked for, and when that could last have led to a
     * lease. */
    nanos used_at, leased_at;
    nanos needed_since; /* since when a newcomer has needed a witness, or 0 */
    /* The roster is known to have had this many changes. The copy may lack some of them. */
    uint64_t changes_known;
};

/* `config` and `memory` must outlive the trust. */
void trust_init(struct trust *trust, const struct trust_config *config, struct memory *memory,
                uint64_t seed);
void trust_end(struct trust *trust);

/* --- What to do --- */

enum trust_action {
    TRUST_WAIT,
    TRUST_CHECK_IN,    /* send it, then call trust_checked_in or trust_check_in_failed */
    TRUST_LOOK,        /* make a look that writes `look_began` for `base`, then call trust_looked */
    TRUST_WRITE_BACK,  /* write back the leases in the `doubted` slots */
    TRUST_ASK_WRITTEN, /* call trust_written_back if all those leases are written back */
    TRUST_RECONNECT,
};

/* Call this after any event and at `*wake_at`, repeatedly, until it returns TRUST_WAIT. It only
 * ever makes `*wake_at` earlier. For TRUST_CHECK_IN it fills in `check_in`, whose `copies` the
 * caller frees. */
enum trust_action trust_next(struct trust *trust, struct check_in *check_in, nanos *wake_at,
                             nanos now);

/* --- Events --- */

/* A check-in or a look that was in flight when the connection ended must not be reported. */
void trust_connected(struct trust *trust, enum trust_identity identity, nanos now);
void trust_disconnected(struct trust *trust);
/* Says whether any slot that the sidecar uses is routed to this primary. */
void trust_set_serving(struct trust *trust, bool is_serving, nanos now);

/* A report that came too slowly to show Redis's clock counts as lost. Call trust_check_in_failed
 * for it, and trust_checked_in for any other. */
bool trust_is_too_slow(const struct trust *trust, const struct report *report, nanos now);
void trust_checked_in(struct trust *trust, const struct report *report, nanos now);
/* `is_passing` is true if Redis had only forgotten the script, or redirected the call to another
 * server. */
void trust_check_in_failed(struct trust *trust, bool is_passing, nanos now);

/* The check-in got an ASK redirection. The record's key has migrated to another primary, but the
 * rest of its slot is still here. */
void trust_record_has_gone_ahead(struct trust *trust, nanos now);

enum trust_sight {
    TRUST_SIGHT_ARRIVED,
    TRUST_SIGHT_REPLACED,
    TRUST_SIGHT_FAILED,
};

void trust_looked(struct trust *trust, enum trust_sight sight, nanos now);

void trust_written_back(struct trust *trust, nanos now);

/* Returns whether the notice is about this primary's roster. */
bool trust_heard(struct trust *trust, const struct notice *notice, nanos now);

/* Asks for a check-in, because something may have changed. */
void trust_check_soon(struct trust *trust, nanos now);

/* A batch of lock operations that was sent in `epoch` found a break, and did nothing. A check-in
 * will find the same break by itself, with one exception that `is_older` reports: the token counter
 * is lower than a value that this sidecar has seen. */
void trust_batch_refused(struct trust *trust, uint64_t epoch, bool is_older, nanos sent_at,
                         nanos now);

/* A batch of lock operations ran. `reading` is Redis's clock, and `counter` is the slot's token
 * counter. Each is 0 if the script did not read it. Returns false if the clock has stepped. */
bool trust_batch_answered(struct trust *trust, uint64_t epoch, unsigned slot, nanos reading,
                          uint64_t counter, nanos sent_at, nanos now);

/* The sidecar is stopping, and leaves no lease behind. */
void trust_leave(struct trust *trust, nanos now);

#endif
