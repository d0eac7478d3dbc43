/* One simulated fleet. The cores, the script and the code that calls it are the product's own.
 *
 *   app ==connection== sidecar (a real core) --flight-- database (the real script)
 *
 * The audit hears all that a core says to either side, and never looks inside one. */
#ifndef SIDELOCK_SIMULATION_FLEET_H
#define SIDELOCK_SIMULATION_FLEET_H

#include "sidecar/core/core.h"
#include "tests/simulation/database.h"
#include "tests/simulation/schedule.h"

enum {
    APPS_MAX = 8,
};

/* clang-format off */
#define TALLIES(X)                                                                                 \
    X(grants) X(shared) X(permits) X(several_names) X(reentries) X(downgrades) X(hand_overs)       \
    X(resumes) X(busy) X(unavailable) X(invalid) X(cancels) X(unconfirmed) X(max_hold) X(revoked)  \
    X(min_hold) X(crash_delay) X(write_backs) X(faults) X(steps)
/* clang-format on */

/* What happened in all runs so far. One that stays at 0 means that something was not tested. */
struct tally {
#define X(name) uint64_t name;
    TALLIES(X)
#undef X
};

/* The network between the sidecars and Redis. The chances hold until it heals. */
struct weather {
    nanos latency, timeout;
    unsigned lost, late, repeated; /* percent */
    bool quorum; /* the store behaves as on Redlock: no queue, no ranges, and ids get used up */
};

struct fleet {
    struct schedule schedule;
    struct tally *tally;
    nanos ttl;
    struct weather weather;
    nanos healed_at; /* no sidecar, network or Redis fault lasts beyond this */
    nanos calm_at;   /* and their effects are over by this */
    nanos ends_at;   /* no job starts after this */
    struct database database;
    struct pod {
        struct fleet *fleet;
        unsigned number;
        struct sidecar *sidecar; /* NULL while it is down */
        nanos cut_until;
        bool cut_refuses; /* instead of swallowing */
    } pods[PODS_MAX];
    struct app *apps[APPS_MAX]; /* a dead one is replaced */
    unsigned pod_count, app_count, job_count, open_jobs, open_calls;
    uint64_t arrivals;
    struct list audited;        /* jobs that are valid, or known to a core */
    struct list granted[NAMES]; /* every job that was granted the name */
    unsigned name_count;
    nanos revoked_at[NAMES], idle_since[NAMES], orphan_since[NAMES];
};

/* One run of a sidecar. */
struct sidecar {
    struct store store;
    struct fleet *fleet;
    struct pod *pod;
    struct core *core; /* NULL once it has crashed */
    uint64_t instance;
    nanos paused_until, tick_at;
    struct list connections, listeners;
    unsigned flights;
    nanos left_at[NAMES]; /* when a lease or a wait on the name last ended */
    /* For each name, when Redis last showed it closed to all, and last confirmed a shared grant. */
    struct {
        nanos busy_at, granted_at;
        uint32_t capacity;
        bool full;
    } heard[NAMES];
};

struct app {
    struct fleet *fleet;
    struct pod *pod;
    unsigned number;
    bool dead;
    nanos paused_until;
    struct connection *connection; /* or NULL */
    struct list jobs;              /* those it has not finished, the granted ones in that order */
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
    struct connection *sent_on;
    bool confirmed; /* on the present connection, whose heartbeats therefore extend it */
    uint64_t token;
    struct text receipt;
    struct core_validity validity, limit;

    /* What a core has said, whether or not the application heard it. */
    struct audit {
        struct list link;
        struct connection *session; /* in which a core has it, or NULL */
        enum job_state state;       /* there */
        uint64_t arrival, token;
        uint32_t first_capacity;
        nanos arrived_at, granted_at, left_at;
        nanos held_until, ends_at, limit_until, limit_at;
        nanos asked_at, closed_until;
        bool reentered;
        unsigned turns_missed[PODS_MAX];
        struct granted {
            struct list link;
            struct job *job;
        } granted[NAMES];
    } audit;
};

#define EACH_AUDITED_JOB(each, fleet)                                                              \
    for (struct job * (each) = CONTAINER_OF((fleet)->audited.next, struct job, audit.link);        \
         &(each)->audit.link != &(fleet)->audited;                                                 \
         (each) = CONTAINER_OF((each)->audit.link.next, struct job, audit.link))

static inline bool capacities_conflict(uint32_t a, uint32_t b)
{
    return a != b || a == CAPACITY_EXCLUSIVE;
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
    return job->state != JOB_DONE && job->app->fleet->schedule.now < job->audit.ends_at;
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
