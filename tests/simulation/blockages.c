#include "tests/simulation/blockages.h"

#include "sidecar/deadlock/search.h"
#include "tests/simulation/connection.h"

#define REPORTED_WITHIN (10 * SECOND)

enum {
    OWNERS = 3, /* none, "x" and "y" */
};

/* Who held which name and waited for which, as a bit for each pair, until the next such record. */
struct blocked_record {
    const struct blocked_record *earlier;
    nanos since;
    uint16_t pairs[PODS_MAX][OWNERS];
};

_Static_assert(NAMES <= 4, "a bit for each pair of names");

static unsigned owner_number(struct text owner)
{
    return owner.size == 0 ? 0 : 1U + (owner.data[0] == 'y');
}

static uint16_t pairs_of(unsigned held_names, unsigned awaited_names)
{
    unsigned pairs = 0;
    for (unsigned name = 0; name < NAMES; name++) {
        pairs |= held_names >> name & 1 ? awaited_names << name * NAMES : 0;
    }
    return (uint16_t)pairs;
}

static bool is_waiting(const struct job *job)
{
    return job->audit.session && job->audit.state == JOB_WAITING && job->audit.token == 0;
}

static bool is_held_by_owner_of(const struct job *held, const struct job *job)
{
    return held->audit.session == job->audit.session && held->audit.state == JOB_HELD &&
           jobs_have_one_owner(held, job);
}

/* A waiter for several names may have any of them already. */
static unsigned names_held_behind(const struct job *waiter)
{
    unsigned names = job_has_several_names(waiter) ? waiter->names : 0;
    EACH_AUDITED_JOB (held, waiter->app->fleet) {
        names |= is_held_by_owner_of(held, waiter) ? held->names : 0;
    }
    return names;
}

static void keep_record(struct fleet *fleet)
{
    struct blocked_record record = {fleet->blocked, .since = fleet->schedule.now};
    EACH_AUDITED_JOB (job, fleet) {
        if (is_waiting(job)) {
            record.pairs[job->app->pod->number][owner_number(job->request.owner)] |=
                pairs_of(names_held_behind(job), job->names);
        }
    }
    if (!fleet->blocked || memcmp(record.pairs, fleet->blocked->pairs, sizeof record.pairs) != 0) {
        fleet->blocked =
            memcpy(schedule_allocate(&fleet->schedule, sizeof record), &record, sizeof record);
    }
}

static bool has_all_steps(const struct blocked_record *record, const struct deadlock_step *steps,
                          size_t count)
{
    bool has_all = true;
    for (const struct deadlock_step *step = steps; step < steps + count; step++) {
        /* An identity is "pod-<number>.<seat>". */
        unsigned pod = (unsigned)(step->identity.data[strlen("pod-")] - '0');
        has_all &=
            (record->pairs[pod][owner_number(step->owner)] &
             pairs_of(1U << lock_number(step->holds), 1U << lock_number(step->waits_for))) > 0;
    }
    return has_all;
}

void blockages_check_report(void *context, const struct deadlock_step *steps, size_t count)
{
    const struct sidecar *sidecar = context;
    struct fleet *fleet = sidecar->fleet;
    TRACE(&fleet->schedule, "pod %u reports a deadlock of %zu from %.*s", sidecar->pod->number,
          count, TEXT_ARGS(steps->holds));
    fleet->tally->deadlocks++;
    /* In a storm, the last answer of a search may come long after those that count. */
    nanos oldest = fleet->schedule.now - BLOCKAGE_AGE - (fleet_is_calm(fleet) ? 0 : fleet->ttl);
    const struct blocked_record *record = fleet->blocked;
    while (record->earlier && record->since > oldest && !has_all_steps(record, steps, count)) {
        record = record->earlier;
    }
    REQUIRE(&fleet->schedule, has_all_steps(record, steps, count), "true deadlocks",
            "pod %u reports waits that did not overlap lately", sidecar->pod->number);
}

static bool is_long_plain_wait(const struct job *job, nanos since)
{
    return is_waiting(job) && !job_has_several_names(job) && job->audit.arrived_at <= since &&
           job->request.capacity == CAPACITY_EXCLUSIVE;
}

/* A lock that becomes shared drops its blockage, which might no longer be true. */
static bool may_have_become_shared(const struct job *held)
{
    return held->request.capacity == CAPACITY_SHARED &&
           (held->audit.first_capacity != CAPACITY_SHARED || held->audit.reentered);
}

static bool has_long_held(const struct job *waiter, unsigned names, nanos since)
{
    EACH_AUDITED_JOB (held, waiter->app->fleet) {
        if (is_held_by_owner_of(held, waiter) && held->names & names &&
            !may_have_become_shared(held) && held->audit.arrived_at <= since &&
            held->audit.granted_at <= since) {
            return true;
        }
    }
    return false;
}

static void check_reported(struct fleet *fleet)
{
    nanos since = fleet->schedule.now - REPORTED_WITHIN;
    EACH_AUDITED_JOB (job, fleet) {
        if (since < fleet->calm_at || !is_long_plain_wait(job, since) ||
            core_stats(job->audit.session->sidecar->core)->deadlocked > 0) {
            continue;
        }
        EACH_AUDITED_JOB (rival, fleet) {
            REQUIRE(&fleet->schedule,
                    !is_long_plain_wait(rival, since) || !has_long_held(job, rival->names, since) ||
                        !has_long_held(rival, job->names, since),
                    "deadlocks are reported", "jobs %u and %u wait for each other's owners",
                    job_number(job), job_number(rival));
        }
    }
}

/* One with several names or an option may have all its grants already, and an heir its lock. */
void blockages_note_revoked(const struct job *revoked)
{
    EACH_AUDITED_JOB (job, revoked->app->fleet) {
        job->audit.must_be_dismissed |=
            is_waiting(job) && job->audit.session == revoked->audit.session &&
            jobs_have_one_owner(job, revoked) && !revoked->audit.is_heir &&
            !job_has_several_names(job) && !job->request.min_hold && !job->request.crash_delay;
    }
}

void blockages_check_dismissal(const struct job *job)
{
    struct fleet *fleet = job->app->fleet;
    fleet->tally->dismissals++;
    bool has_cause = false;
    for (unsigned name = 0; name < NAMES; name++) {
        LIST_EACH (link, &fleet->granted[name]) {
            const struct job *held = CONTAINER_OF(link, struct granted, link)->job;
            has_cause |= jobs_have_one_owner(job, held) &&
                         (fleet->revoking[name] > 0 || fleet->revoked_at[name] > 0);
        }
    }
    REQUIRE(&fleet->schedule, has_cause, "true answers",
            "job %u was cancelled, but nothing of its owner's was revoked", job_number(job));
}

void blockages_check_step(struct fleet *fleet)
{
    EACH_AUDITED_JOB (job, fleet) {
        REQUIRE(&fleet->schedule, !job->audit.must_be_dismissed || !is_waiting(job),
                "a revoke ends its owner's waits", "job %u waits on", job_number(job));
    }
    keep_record(fleet);
    check_reported(fleet);
}
