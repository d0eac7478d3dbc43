/* The messages between a sidecar and a primary's record (lua/record). trust.h defines the words. A
 * time that is marked "Redis's clock" is on that clock, and not on the sidecar's. */
#ifndef SIDELOCK_TRUST_CHECK_IN_H
#define SIDELOCK_TRUST_CHECK_IN_H

#include <stdint.h>

#include "common/buffer.h"
#include "common/clock.h"
#include "common/text.h"

/* Why an epoch began. */
enum cause {
    CAUSE_NONE,
    CAUSE_EMPTY,      /* there was no record */
    CAUSE_REPLACED,   /* the server has restarted, or is another one */
    CAUSE_OLDER,      /* its record or counter is older than one that a sidecar has seen */
    CAUSE_CLOCK,      /* its clock has stepped */
    CAUSE_EVICTION,   /* it has evicted keys */
    CAUSE_EVICTING,   /* it has evicted keys several times in a row */
    CAUSE_CONNECTION, /* a connection broke, and the server has no id to show that it is the same */
    CAUSE_MOVED,      /* a look found another server in its place */
    CAUSE_LONGER,     /* a sidecar has joined whose leases are longer than any so far */
    CAUSE_SLOTS,      /* slots have moved to this primary of a Cluster */
    CAUSES,
};

enum {
    PLACE_NONE = -1,    /* the primary serves no slot */
    PLACE_UNKNOWN = -2, /* on a Cluster, until the primary has said where its record is */
};

struct check_in {
    /* The slot that holds the record, and the slot that held it before, or PLACE_NONE. */
    int place, former_place;
    uint64_t epoch, serial; /* as the last report gave them; `serial` counts check-ins */
    uint64_t fresh;         /* a random name, in case this check-in begins an epoch */
    enum cause doubt;       /* a break that only the sidecar can see */
    /* The latest time on Redis's clock at which the call is expected to run, or NEVER. A call that
     * runs later was held up, or the clock has stepped ahead. */
    nanos latest;
    bool same_connection; /* the connection has lasted since `epoch` was reported */
    bool anonymous;       /* the server has no id that would reveal a restart */

    bool is_new;       /* the sidecar has never been listed, and may have a predecessor */
    bool is_busy;      /* it may have leases until its next check-in */
    bool is_member;    /* it is admitted, and has not lapsed */
    bool may_be_alone; /* it may admit itself if no member is left */
    bool leaves;
    unsigned call; /* how many members to ask to be its witness */

    uint64_t copy_base, changes, digest; /* these describe its copy of the roster */
    bool read; /* the copy is known to be behind, so the report should bring the roster */

    /* The rest matters only while the epoch is closed. */
    uint64_t highest_token;
    nanos longest_life;
    nanos tokens_at;   /* Redis's clock: where tokens would be without the break, or 0 */
    nanos expected_at; /* Redis's clock: what it would read without the break, or 0 */
    bool answers, vouches, sends_copies;
    uint64_t answer_digest; /* the digest of the copies that the answer rests on */
    struct buffer copies;   /* those copies, if the record lacks them */
};

enum report_kind {
    REPORT_LISTED,
    REPORT_PLACE, /* the record is elsewhere, and only `place` is set */
    REPORT_FULL,  /* the roster has no room */
    REPORT_LEFT,
};

enum closure {
    CLOSURE_NONE,
    CLOSURE_SOME, /* only the slots in `doubted` are closed */
    CLOSURE_ALL,
};

struct report {
    enum report_kind kind;
    int place;
    nanos now; /* Redis's clock */
    /* Redis's clock: when the last look began, and when the epoch's wait began. Each may be 0. */
    nanos looked, counted;
    /* Redis's clock: when the caller can grant if no other sidecar is heard from. */
    nanos until;
    uint64_t epoch, base, serial;
    enum cause cause;
    enum closure closure;
    struct text scope, doubted; /* the slots that the record covers, and that this epoch closed */
    struct text waiting;        /* the slots that have arrived, and wait for their roll call */
    uint64_t highest_token;
    nanos lead, longest_life;
    bool is_identified, counts_evictions;
    uint64_t evicted; /* how many keys the server has ever evicted */

    bool is_admitted, has_answered;
    bool needs_witness; /* some newcomer is waiting for a witness */
    bool wants_look;    /* the caller is asked to make a look */
    bool is_lookout;    /* the caller was the last to be asked for a look */
    unsigned awaited;
    struct text awaited_names;

    uint64_t changes, digest;
    bool has_copy;
    struct text copy;
};

enum notice_kind {
    NOTICE_EPOCH, /* an epoch is closed; `number` is its name */
    NOTICE_OPEN,  /* an epoch has opened; `number` is its name */
    NOTICE_JOIN,  /* a sidecar was listed; `number` numbers the change, `entry` is its line */
    NOTICE_GONE,  /* a sidecar was removed; `number` numbers the change */
    NOTICE_CALL,  /* `number` members are asked to be witnesses of `instance` */
};

/* What a record publishes to all sidecars. Any notice may be lost. */
struct notice {
    enum notice_kind kind;
    uint64_t base, number, highest_token, instance;
    struct text entry;
};

#endif
