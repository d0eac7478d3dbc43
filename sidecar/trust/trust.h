/* Whether a primary may be trusted with locks. This does no I/O and reads no clock: events come in
 * with the time, and trust_next says what to do. docs/failover.md explains the rules.
 *
 * Any break in continuity begins an epoch. Holders then write their leases back and answer a roll
 * call, and nothing is granted until all have answered or their leases must be over.
 *
 * No primary goes on alone. A look is a new connection from outside that arrives at the same
 * server, and leases count from the last one. So they end before a successor's wait does.
 *
 *   next.c    what to do             report.c  the answer to a check-in     look.c  looks
 *   notice.c  announcements          trust.c   the other events
 *   verdict.c what may be granted    memory.c  what outlasts a primary */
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
    bool is_one_of_several; /* a server of Redlock */
    bool is_cluster;
};

/* How long a check-in lists a sidecar. No lease of it lasts longer. */
static inline nanos trust_life(const struct trust_config *config)
{
    return clock_max(config->ttl, config->settle);
}

/* What the server shows of itself to a connection; see enum info_identity. */
enum trust_identity {
    TRUST_IDENTITY_SHOWN,
    TRUST_IDENTITY_ABSENT,
    TRUST_IDENTITY_MASKED,
};

enum trust_state {
    TRUST_AWAY,      /* there is no connection */
    TRUST_UNCHECKED, /* nothing may be sent until a check-in has found the record in order */
    TRUST_CHECKED,
    TRUST_REPLACED, /* a look found a successor; it tells the others, and reconnects */
    TRUST_LEFT,     /* it has taken itself off the roster */
};

/* This sidecar's part in the present epoch's roll call. */
enum trust_roll {
    ROLL_OVER,    /* it has answered, or the epoch is open */
    ROLL_CALLED,  /* the write-back must begin */
    ROLL_WRITING, /* leases are being written back */
    ROLL_READY,   /* it answers with its next check-in */
    ROLL_COPYING, /* and sends its copies too, as the record lacks them */
};

enum trust_look {
    LOOK_NONE,
    LOOK_DUE,
    LOOK_OUT,
    LOOK_ARRIVED,   /* somewhere; the next check-in shows whether that was here */
    LOOK_VERIFYING, /* that check-in is out */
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

    /* Check-ins. At most one is out at a time. */
    bool is_checking;
    nanos check_at, sent_at, retried_at;
    nanos checked_from; /* when the last one that passed was sent; 0 on a new connection */
    bool sent_busy, sent_answer, sent_vouch;
    enum cause doubt, sent_doubt;
    int place, former_place;
    unsigned failures;    /* check-ins in a row that failed */
    unsigned stale_count; /* those in a row after which the last look was too old */
    struct offset offset;

    /* The record, as last reported. */
    uint64_t epoch, base, serial, named_epoch;
    enum cause cause;
    enum closure closure;
    struct slots doubted;
    nanos longest_life;
    bool is_anonymous, counts_evictions, is_full;
    uint64_t evicted, epochs_met;
    nanos base_met_at;
    unsigned storm; /* epochs in a row that closed everything soon after the last */

    enum trust_look look;
    nanos look_began; /* on Redis's clock */
    nanos look_sent_at, look_failed_at;
    bool is_look_blind; /* there is no record for it to write to */
    nanos looked_at;    /* the last look in this epoch, or 0 */
    nanos watching_since;

    enum trust_roll roll;
    bool has_rivals; /* it cannot answer yet; see memory_find_rivals */
    nanos ask_at;    /* whether the write-back is complete */
    nanos waiting_since, waits_until;
    unsigned awaited;
    char awaited_names[TRUST_NAMES_SIZE];

    bool is_admitted, is_marked_busy;
    nanos used_at, leased_at; /* when a lease was last wanted; and when one could be had */
    nanos needed_since;       /* as a witness, or 0 */
    uint64_t changes_known;   /* the roster has at least so many, which its copy may lack */
};

/* `config` and `memory` must outlive it. */
void trust_init(struct trust *trust, const struct trust_config *config, struct memory *memory,
                uint64_t seed);
void trust_end(struct trust *trust);

/* --- What to do --- */

enum trust_action {
    TRUST_WAIT,
    TRUST_CHECK_IN,    /* trust_checked_in or trust_check_in_failed follows */
    TRUST_LOOK,        /* it writes `look_began` for `base`; trust_looked follows */
    TRUST_WRITE_BACK,  /* the leases in the `doubted` slots */
    TRUST_ASK_WRITTEN, /* call trust_written_back if they all are */
    TRUST_RECONNECT,
};

/* Call it after any event, and at `*wake_at`, until it says TRUST_WAIT. `*wake_at` is only ever
 * brought forward. For TRUST_CHECK_IN it fills in `check_in`, whose `copies` the caller frees. */
enum trust_action trust_next(struct trust *trust, struct check_in *check_in, nanos *wake_at,
                             nanos now);

/* --- Events --- */

/* Whatever was out on a connection is forgotten with it, and must not be reported. */
void trust_connected(struct trust *trust, enum trust_identity identity, nanos now);
void trust_disconnected(struct trust *trust);
/* Whether any of our slots are routed to it. */
void trust_set_serving(struct trust *trust, bool is_serving, nanos now);

void trust_checked_in(struct trust *trust, const struct report *report, nanos now);
/* `is_passing` if Redis had only forgotten the script, or sent the call to another server. */
void trust_check_in_failed(struct trust *trust, bool is_passing, nanos now);

/* The check-in met ASK: the record has left for another primary, but its slot has not yet. */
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

/* Asks for a check-in, as something may have changed. */
void trust_check_soon(struct trust *trust, nanos now);

/* A batch that was sent in `epoch` found a break, and did nothing. A check-in will find the same
 * break, unless it is that the counter `is_older` than one that this sidecar has seen. */
void trust_batch_refused(struct trust *trust, uint64_t epoch, bool is_older, nanos sent_at,
                         nanos now);

/* A batch ran. `reading` is Redis's clock and `counter` the slot's token counter, and each is 0 if
 * it was not read. False if that shows a break. */
bool trust_batch_answered(struct trust *trust, uint64_t epoch, unsigned slot, nanos reading,
                          uint64_t counter, nanos sent_at, nanos now);

/* The sidecar is stopping, and leaves no lease behind. */
void trust_leave(struct trust *trust, nanos now);

#endif
