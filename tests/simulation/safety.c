#include "tests/simulation/safety.h"

#include <inttypes.h>

#define TOKEN_LIMIT (UINT64_C(1) << 53)

static const struct job *granted_job(const struct list *link)
{
    return CONTAINER_OF(link, struct granted, link)->job;
}

static bool may_reenter(const struct job *job, unsigned name)
{
    LIST_EACH (link, &job->app->fleet->granted[name]) {
        const struct job *outer = granted_job(link);
        if (jobs_have_one_owner(job, outer) &&
            (outer->audit.session || outer->audit.left_at >= job->audit.arrived_at)) {
            return true;
        }
    }
    return false;
}

bool safety_may_be_reentry(const struct job *job)
{
    for (unsigned name = 0; name < NAMES; name++) {
        if (job_has(job, name) && may_reenter(job, name)) {
            return true;
        }
    }
    return false;
}

/* A lock stays closed in the mode of the last lease on it, which may be a shared one inside. */
static uint32_t closing_capacity(const struct job *earlier, unsigned name)
{
    LIST_EACH (link, &earlier->app->fleet->granted[name]) {
        const struct job *inner = granted_job(link);
        if (inner->request.capacity == CAPACITY_SHARED && jobs_have_one_owner(inner, earlier) &&
            inner->audit.reentered && inner->audit.granted_at >= earlier->audit.granted_at) {
            return CAPACITY_SHARED;
        }
    }
    /* A lease of several names can be inside before it is granted. */
    EACH_AUDITED_JOB (inner, earlier->app->fleet) {
        if (earlier->request.capacity == CAPACITY_EXCLUSIVE &&
            inner->request.capacity == CAPACITY_SHARED && jobs_have_one_owner(inner, earlier) &&
            job_has(inner, name) && job_has_several_names(inner)) {
            return CAPACITY_SHARED;
        }
    }
    return earlier->request.capacity;
}

static void check_after(const struct job *job, const struct job *earlier, unsigned name)
{
    const struct fleet *fleet = job->app->fleet;
    const struct schedule *schedule = &fleet->schedule;
    if (capacities_conflict(job->audit.first_capacity, earlier->audit.first_capacity)) {
        REQUIRE(schedule, job->audit.token > earlier->audit.token, "token order",
                "job %u got %" PRIu64 " after job %u got %" PRIu64, job_number(job),
                job->audit.token, job_number(earlier), earlier->audit.token);
    }
    /* A closed time is sent to Redis with the grant, so a storm can lose it. It outlasts a loss of
     * data if its sidecar is there to write it back. */
    bool is_well = fleet->run != RUN_STORM || earlier->audit.granted_at >= fleet->calm_at;
    bool is_remembered = is_well && earlier->audit.granter->core;
    bool is_known = earlier->audit.is_closing_known && !job_has_several_names(earlier);
    nanos lifted_at =
        clock_max(fleet->revoked_at[name], is_remembered ? 0 : fleet->deployment.forgot_at);
    if (schedule->now < earlier->audit.closed_until && !earlier->is_disowned &&
        (is_remembered || is_known) && lifted_at < earlier->audit.asked_at &&
        fleet->revoking[name] == 0) {
        REQUIRE(schedule,
                !capacities_conflict(job->request.capacity, closing_capacity(earlier, name)),
                "closed time", "job %u was granted, but job %u closed the lock until %.6f",
                job_number(job), job_number(earlier), trace_time(earlier->audit.closed_until));
    }
}

void safety_check_grant(const struct job *job)
{
    const struct fleet *fleet = job->app->fleet;
    const struct schedule *schedule = &fleet->schedule;
    REQUIRE(schedule, job->audit.token > 0 && job->audit.token < TOKEN_LIMIT, "token order",
            "the token of job %u is out of range", job_number(job));
    REQUIRE(schedule,
            job->request.max_hold == 0 ||
                job->audit.limit_at <= schedule->now + job->request.max_hold,
            "max_hold", "job %u may work for longer", job_number(job));
    for (unsigned name = 0; name < NAMES; name++) {
        if (!job_has(job, name)) {
            continue;
        }
        LIST_EACH (link, &fleet->granted[name]) {
            /* A re-entry that was cancelled before it arrived is never used. Its client may have
             * passed the lock on meanwhile, which the sidecar learns next. */
            const struct job *earlier = granted_job(link);
            if (!job->audit.reentered || !(jobs_have_one_owner(job, earlier) ||
                                           (job->is_cancelled && earlier->audit.is_heir))) {
                check_after(job, earlier, name);
            }
        }
    }
}

void safety_check_gone(const struct sidecar *sidecar, const struct store_op *renewal)
{
    unsigned name = lock_number(renewal->name);
    if (sidecar->fleet->schedule.now < sidecar->fleet->may_be_displaced_until) {
        return;
    }
    nanos kept_until = sidecar->fleet->locks[name].kept_until[sidecar->pod->number];
    EACH_AUDITED_JOB (job, sidecar->fleet) {
        /* Two shared grants of a pod can have one token, if leases on several names raised it. */
        bool has_other_grant = job_has_several_names(job) && job->audit.ends_at <= kept_until;
        REQUIRE(&sidecar->fleet->schedule,
                job->app->pod != sidecar->pod || !job_has(job, name) || !job_is_valid(job) ||
                    job->audit.token != renewal->token || has_other_grant,
                "no lease is forgotten", "job %u may work until %.6f, but its key is gone",
                job_number(job), trace_time(job->audit.ends_at));
    }
}

/* The valid leases on a name. */
struct holders {
    const struct job *jobs[128];
    uint32_t count, owners;
    uint32_t limit; /* the smallest that any of them asked for */
};

static void admit(struct holders *holders, const struct job *job, unsigned name)
{
    const struct schedule *schedule = &job->app->fleet->schedule;
    uint32_t capacity = job->request.capacity;
    bool is_new_owner = true;
    for (uint32_t i = 0; i < holders->count; i++) {
        const struct job *other = holders->jobs[i];
        is_new_owner &= !jobs_have_one_owner(job, other);
        REQUIRE(schedule,
                jobs_have_one_owner(job, other) ||
                    !capacities_conflict(capacity, other->request.capacity),
                "one holder", "jobs %u and %u both hold %c", job_number(other), job_number(job),
                lock_name(name).data[0]);
    }
    holders->owners += is_new_owner;
    holders->limit = holders->count == 0 || capacity < holders->limit ? capacity : holders->limit;
    REQUIRE(schedule, holders->owners == 1 || holders->owners <= holders->limit, "one holder",
            "job %u is one too many for the permits of %c", job_number(job),
            lock_name(name).data[0]);
    holders->jobs[holders->count++] = job;
}

/* Until when Redis keeps the job's rivals out, if nothing more is written. A lease that Redis has
 * forgotten is shielded by the settling time, and only if it counts from before that. */
static nanos safe_until_for(const struct job *job, unsigned name)
{
    const struct fleet *fleet = job->app->fleet;
    const struct lock_summary *lock = &fleet->locks[name];
    const nanos *kept_until =
        job->request.capacity == CAPACITY_EXCLUSIVE ? lock->kept_alone_until : lock->kept_until;
    return clock_max(kept_until[job->app->pod->number],
                     fleet->deployment.settles_from + deployment_shortest(fleet->ttl));
}

void safety_check_step(struct fleet *fleet)
{
    struct holders holders[NAMES];
    for (unsigned name = 0; name < NAMES; name++) {
        holders[name].count = holders[name].owners = 0;
    }
    EACH_AUDITED_JOB (job, fleet) {
        for (unsigned name = 0; name < NAMES && job_is_valid(job); name++) {
            if (!job_has(job, name)) {
                continue;
            }
            admit(&holders[name], job, name);
            /* This finds a promise that is too long even when no rival happens to come. */
            nanos safe_until = safe_until_for(job, name);
            REQUIRE(&fleet->schedule, job->audit.ends_at <= safe_until, "one holder",
                    "job %u may work until %.6f, but Redis would give %c to a rival at %.6f",
                    job_number(job), trace_time(job->audit.ends_at), lock_name(name).data[0],
                    trace_time(clock_max(safe_until, fleet->schedule.now)));
        }
    }
}
