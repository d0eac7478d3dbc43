/* One simulated fleet. The clients' sessions, the cores, the stores and the scripts are the
 * product's own.
 *
 *   app ==connection== sidecar (a real core and store) --network/-- redis/ (the real scripts)
 *
 * The audit hears all that a core says to either side, and never looks inside one. */
#ifndef SIDELOCK_SIMULATION_FLEET_H
#define SIDELOCK_SIMULATION_FLEET_H

#include "sidecar/core/core.h"
#include "tests/simulation/faults/kinds.h"
#include "tests/simulation/network/network.h"

enum {
    APPS_MAX = 8,
    PODS_MAX = 4, /* a sidecar's instance, modulo this, is the number of its pod */
};

/* "In milliseconds": many round trips, and well below a reservation or any timer. */
#define PROMPTLY (50 * MILLISECOND)

/* In a run of maintenance: the longest that Redis is away, and how soon after that it must grant.
 */
#define OUTAGE_MAX (300 * MILLISECOND)
#define RECOVERY SECOND

/* clang-format off */
#define TALLIES(X)                                                                                 \
    X(grants) X(shared) X(permits) X(several_names) X(reentries) X(downgrades) X(hand_overs)       \
    X(resumes) X(busy) X(unavailable) X(invalid) X(cancels) X(unconfirmed) X(max_hold) X(revoked)  \
    X(min_hold) X(crash_delay) X(write_backs) X(probes) X(steps) X(successions) X(late_heirs)   \
    X(reads_inside) X(dismissals) X(deadlocks) X(values) X(successes) X(witnesses) X(done) X(hand_overs_between_pods)
/* clang-format on */

/* What happened in all runs so far. One that stays at 0 means that something was not tested. */
/* For this long after a grant, Redis may not know that a client was given it. */
#define UNTOLD_FOR (25 * MILLISECOND)

struct tally {
#define X(name) uint64_t name;
    TALLIES(X)
#undef X
    uint64_t faults[FAULTS];
};

enum run {
    RUN_QUIET,       /* only applications fail */
    RUN_MAINTENANCE, /* one fault at a time, with every pod alive: no lease is lost, no pause is
                        long */
    RUN_STORM,       /* many at once */
    RUNS,
};

/* What the primaries say of a lock, on the simulation's clock. Under Redlock a grant is kept if a
 * majority keeps it, and lingers if any server does. */
struct lock_summary {
    nanos expires_at, expired_at;     /* NEVER if there is no key; when a key last expired */
    nanos kept_until[PODS_MAX];       /* for any grant of that pod */
    nanos kept_alone_until[PODS_MAX]; /* for an exclusive one */
    nanos lingers_until[PODS_MAX];
    nanos held_until[PODS_MAX]; /* the same, without min_hold and crash_delay after a release */
};

struct fleet {
    struct schedule schedule;
    struct tally *tally;
    enum run run;
    bool is_whole;   /* it goes on to a calm; the others end soon after the storm */
    bool has_jobs;   /* with `once`, and leases with values */
    uint64_t faults; /* a bit for each kind that it has */
    nanos ttl;       /* the longest of any sidecar, and its longest --settle */
    struct weather weather;
    nanos healed_at; /* no sidecar, network or Redis fault begins after this, or lasts long */
    nanos calm_at;   /* and their effects are over by this */
    nanos ends_at;   /* no job starts after this */
    nanos undisturbed_until; /* in a run of maintenance, the next fault waits for this */
    unsigned maintained;     /* its faults since the last rest */
    /* A script still grants after a small step of the clock. Its sidecar gives that grant to no
     * client, but it can take the place of a lease that was about to be written back. */
    nanos may_be_displaced_until;
    struct deployment deployment;
    struct pod {
        struct fleet *fleet;
        unsigned number;
        char identity[16];
        uint64_t seat;
        bool absent;             /* it is stopping or gone, and another will take its number */
        nanos back_at;           /* when that is */
        struct sidecar *sidecar; /* NULL while it is down */
        struct cut cut;
    } pods[PODS_MAX];
    struct app *apps[APPS_MAX]; /* a dead one is replaced */
    unsigned pod_count, app_count, job_count, open_jobs, open_calls, pods_started, probes_started;
    uint64_t arrivals;
    struct list audited;                  /* jobs that are valid, or known to a core */
    struct list granted[NAMES];           /* every job that was granted the name */
    const struct blocked_record *blocked; /* the latest; see blockages.c */
    struct job *successes[NAMES];         /* the latest, or NULL */
    unsigned name_count;
    unsigned revoking[NAMES];
    nanos passed_at[NAMES];      /* when a waiter for several names last stopped waiting */
    nanos kept_until[NAMES];     /* the same, if it may have kept its owner's grant */
    nanos untold_left_at[NAMES]; /* when a job last ended that Redis never knew as a holder */
    struct lock_summary locks[NAMES];
    nanos revoked_at[NAMES], idle_since[NAMES], orphan_since[NAMES];
};

/* One run of a sidecar. */
struct sidecar {
    struct host host;
    struct fleet *fleet;
    struct pod *pod;
    struct core *core;   /* NULL once it has ended */
    struct store *store; /* the product's */
    struct store tap;    /* what the core is given */
    uint64_t instance;
    nanos ttl, tick_at;
    nanos last_granted; /* when it asked for its last grant */
    struct list connections;
    unsigned operations, listeners; /* that the core has open */
    nanos left_at[NAMES];           /* when a lease or a wait on the name last ended */
    /* For each name, when Redis last showed it closed to all, and last confirmed a shared grant. */
    struct {
        nanos busy_at, granted_at;
        uint32_t capacity;
        bool full;
        struct store_op invitation; /* the last acquire that invited a hand-over */
        uint64_t turn_of;           /* the serial that was last counted as having its turn */
    } heard[NAMES];
};

struct app {
    struct fleet *fleet;
    struct pod *pod;
    unsigned number;
    bool dead;
    nanos paused_until;
    struct connection *connection; /* or NULL */
    struct session *session;       /* the C library's */
    nanos clock_offset, tick_at;
    bool is_sending;
    struct list jobs;      /* those it has not finished */
    struct job *last_job;  /* that it began, finished or not */
    struct job *unlocking; /* so that a grant which comes at once is that job's to pass on */
};

enum job_state {
    JOB_WAITING,
    JOB_HELD,
    JOB_LOST,
    JOB_DONE,
};

/* A lease, from the wish to the release. */
struct job {
    struct app *app;
    unsigned names; /* a bit for each */
    struct text name_texts[NAMES];
    struct core_request request; /* as first sent, but shared after a downgrade */

    /* What the application knows. */
    struct list link;
    enum job_state state;
    struct job *next_in_app, *next_attempt;
    bool is_in_crowd;
    bool is_inner;     /* its owner asked for it under another lease */
    nanos kept_until;  /* it is not unlocked sooner, unless it is lost */
    bool is_given_up;  /* its release has been sent, or its grace is over */
    bool is_cancelled; /* by its application, while it waited */
    bool is_disowned;  /* and says that its grant was never received */
    uint64_t token;

    /* What a core has said, whether or not the application heard it. */
    struct audit {
        struct list link;
        struct connection *session; /* in which a core has it, or NULL */
        enum job_state state;       /* there */
        uint64_t arrival, token;
        uint32_t first_capacity;
        nanos arrived_at, granted_at, left_at;
        nanos held_until, ends_at, limit_until, limit_at;
        struct core_validity promised; /* without its max_hold, which an heir does not take over */
        nanos asked_at, closed_until;
        struct sidecar *granter; /* the last one that confirmed it */
        bool is_closing_known;   /* Redis has taken its min_hold or crash delay */
        bool reentered, must_be_dismissed;
        bool is_heir; /* its client granted it, and a core learns of that later */
        unsigned turns_missed[PODS_MAX];
        struct granted {
            struct list link;
            struct job *job;
        } granted[NAMES];
    } audit;

    /* Set once its application has said that it succeeded. */
    struct claimed_success {
        struct job *earlier; /* on its name */
        nanos known_at;      /* when a sidecar first heard that Redis has it */
        nanos done_until;    /* at the least */
        const struct sidecar *witnesses[PODS_MAX];
    } success;
};

#define EACH_AUDITED_JOB(each, fleet)                                                              \
    for (struct job * (each) = CONTAINER_OF((fleet)->audited.next, struct job, audit.link);        \
         &(each)->audit.link != &(fleet)->audited;                                                 \
         (each) = CONTAINER_OF((each)->audit.link.next, struct job, audit.link))

static inline bool capacities_conflict(uint32_t a, uint32_t b)
{
    bool both_permits = a != CAPACITY_SHARED && b != CAPACITY_SHARED;
    return a == CAPACITY_EXCLUSIVE || b == CAPACITY_EXCLUSIVE || (a != b && !both_permits);
}

static inline bool answer_is_dismissal(const struct core_answer *answer)
{
    return answer->result == CORE_CANCELLED && strstr(answer->message, "revoked");
}

/* Any other cancelled call was followed by a repeat, or by a release. */
static inline bool answer_ends_wait(const struct core_answer *answer)
{
    return answer->result != CORE_CANCELLED || answer_is_dismissal(answer);
}

static inline bool job_has(const struct job *job, unsigned name)
{
    return job->names >> name & 1;
}

static inline bool job_has_several_names(const struct job *job)
{
    return __builtin_popcount(job->names) > 1;
}

/* Whether its holder has every right to be at work. */
static inline bool job_is_valid(const struct job *job)
{
    return job->state != JOB_DONE && !job->is_given_up &&
           job->app->fleet->schedule.now < job->audit.ends_at;
}

static inline unsigned job_number(const struct job *job)
{
    return (unsigned)job->request.lease_id;
}

static inline bool jobs_have_one_owner(const struct job *a, const struct job *b)
{
    return a->app == b->app && a->request.owner.size > 0 &&
           text_equal(a->request.owner, b->request.owner);
}

static inline bool sidecar_is_paused(const struct sidecar *sidecar)
{
    return sidecar->fleet->schedule.now <= sidecar->host.loop.paused_until;
}

static inline bool fleet_has(const struct fleet *fleet, enum fault fault)
{
    return fleet->faults >> fault & 1;
}

/* Whether a key may outlive its time, as some clock is behind the one that it was written by. */
static inline bool fleet_has_late_clocks(const struct fleet *fleet)
{
    return fleet_has(fleet, FAULT_CLOCK_BACK) || fleet_has(fleet, FAULT_CLOCK_FORWARD) ||
           fleet_has(fleet, FAULT_SKEW) || fleet_has(fleet, FAULT_DEAD_HOLDER) ||
           fleet_has(fleet, FAULT_UNWATCHED_STEP);
}

/* The promises assume that some live sidecar remembers the time and the longest TTL. In a run where
 * those can change and sidecars are replaced, no fault strikes pod 0's. */
static inline bool fleet_needs_memory(const struct fleet *fleet)
{
    bool replaces = fleet_has(fleet, FAULT_CRASH) || fleet_has(fleet, FAULT_LEAVE) ||
                    fleet_has(fleet, FAULT_VANISH) || fleet_has(fleet, FAULT_HIDDEN_JOIN);
    return replaces && !fleet_has(fleet, FAULT_UNWATCHED_STEP) &&
           (fleet_has_late_clocks(fleet) || fleet_has(fleet, FAULT_TTLS));
}

static inline bool fleet_is_stormy(const struct fleet *fleet)
{
    return fleet->schedule.now < fleet->healed_at;
}

static inline bool fleet_is_calm(const struct fleet *fleet)
{
    return fleet->schedule.now >= fleet->calm_at;
}

/* For an event in a process that may be paused: true if it was put off until the process wakes. */
static inline bool put_off(struct fleet *fleet, nanos paused_until, event_fn *run, void *argument)
{
    bool paused = fleet->schedule.now < paused_until;
    if (paused) {
        schedule_at(&fleet->schedule, paused_until, run, argument);
    }
    return paused;
}

#endif
