/* What a sidecar and a primary's record (lua/record) say to each other. Moments that are marked as
 * Redis's are on its clock. */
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
    CAUSE_EVICTING,   /* and keeps doing so */
    CAUSE_CONNECTION, /* a connection broke, and the server does not show who it is */
    CAUSE_MOVED,      /* a look found another server in its place */
    CAUSE_LONGER,     /* a sidecar has joined whose leases are longer than any so far */
    CAUSE_SLOTS,      /* slots have arrived */
    CAUSES,
};

enum {
    PLACE_NONE = -1,    /* the primary serves no slot */
    PLACE_UNKNOWN = -2, /* on a Cluster, until the primary has said where its record is */
};

struct check_in {
    int place, former_place; /* the record's slot; and where it was before, or PLACE_NONE */
    uint64_t epoch, serial;  /* as last seen */
    uint64_t fresh;          /* the name for a new epoch */
    enum cause doubt;        /* a break that only the sidecar can see */
    nanos latest;            /* Redis's: if it is later than this, the call is late; or NEVER */
    bool same_connection;    /* as when `epoch` was seen */
    bool anonymous;          /* the server does not show who it is */

    bool is_new;       /* it has not been listed yet, and may have a predecessor */
    bool is_busy;      /* it may have leases until its next check-in */
    bool is_member;    /* it is admitted, and has not lapsed */
    bool may_be_alone; /* it may admit itself if no member is left */
    bool leaves;
    unsigned call; /* how many members to ask to be its witness */

    uint64_t copy_base, changes, digest; /* of its copy */
    bool read;                           /* the copy is known to be behind */

    /* For a closed epoch. */
    uint64_t highest_token;
    nanos longest_life;
    nanos tokens_at;   /* Redis's: where tokens would be without the break; or 0 */
    nanos expected_at; /* Redis's: what the clock would read without the break; or 0 */
    bool answers, vouches, sends_copies;
    uint64_t answer_digest; /* of the copies that its answer rests on */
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
    CLOSURE_SOME, /* the doubted slots */
    CLOSURE_ALL,
};

struct report {
    enum report_kind kind;
    int place;
    nanos now;             /* Redis's */
    nanos looked, counted; /* Redis's: the last look, and the start of the epoch's wait; or 0 */
    nanos until;           /* Redis's: when the caller can grant at the latest, as things stand */
    uint64_t epoch, base, serial;
    enum cause cause;
    enum closure closure;
    struct text scope, doubted; /* the slots that the record covers, and that this epoch closed */
    struct text waiting;        /* those that have arrived, and wait for a roll call */
    uint64_t highest_token;
    nanos lead, longest_life;
    bool is_identified, counts_evictions;
    uint64_t evicted; /* how many keys, ever */

    bool is_admitted, has_answered;
    bool needs_witness; /* some newcomer does */
    bool wants_look;    /* from the caller */
    bool is_lookout;    /* the caller made the last one */
    unsigned awaited;
    struct text awaited_names;

    uint64_t changes, digest;
    bool has_copy;
    struct text copy;
};

enum notice_kind {
    NOTICE_EPOCH, /* it is closed; `number` is the epoch */
    NOTICE_OPEN,  /* the same, once it has opened */
    NOTICE_JOIN,  /* `number` is the change, and `entry` a line of a copy */
    NOTICE_GONE,  /* `number` is the change */
    NOTICE_CALL,  /* `number` members are to be the witness of `instance` */
};

/* What a record announces to all sidecars. Any notice may be lost. */
struct notice {
    enum notice_kind kind;
    uint64_t base, number, highest_token, instance;
    struct text entry;
};

#endif
