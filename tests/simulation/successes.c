#include "tests/simulation/successes.h"

void successes_note_claim(struct job *job)
{
    struct fleet *fleet = job->app->fleet;
    job->success = (struct claimed_success){
        .earlier = fleet->successes[__builtin_ctz(job->names)],
        .known_at = NEVER,
        .done_until = job->audit.asked_at + deployment_shortest(job->request.once),
    };
    fleet->successes[__builtin_ctz(job->names)] = job;
    fleet->tally->successes++;
}

void successes_note_result(struct sidecar *sidecar, const struct store_op *op,
                           const struct store_result *result)
{
    struct fleet *fleet = sidecar->fleet;
    const struct store_holder *shown = store_success_in(result->view);
    bool wrote = op->verb == STORE_RELEASE && op->note.size > 0 && result->outcome == STORE_DONE;
    if (!shown && !wrote) {
        return;
    }
    for (struct job *job = fleet->successes[lock_number(op->name)]; job;
         job = job->success.earlier) {
        if (job->audit.token == (shown ? shown->token : op->token)) {
            job->success.known_at = clock_min(job->success.known_at, fleet->schedule.now);
            job->success.witnesses[sidecar->pod->number] = sidecar;
            fleet->tally->witnesses += sidecar->pod != job->app->pod;
        }
    }
}

static bool has_live_witness(const struct job *job)
{
    for (unsigned pod = 0; pod < PODS_MAX; pod++) {
        if (job->success.witnesses[pod] && job->success.witnesses[pod]->core) {
            return true;
        }
    }
    return false;
}

static bool is_well_since(const struct fleet *fleet, nanos moment)
{
    return fleet->run != RUN_STORM || moment >= fleet->calm_at;
}

/* Whether the lock must be closed for this success. A storm may cut off all who know of it. */
static bool is_in_force(const struct job *job, unsigned name)
{
    const struct fleet *fleet = job->app->fleet;
    nanos asked_at = job->audit.asked_at;
    bool is_well = is_well_since(fleet, asked_at);
    /* While all is well, even a restart of the sidecar does not keep a release from Redis. */
    bool counts =
        job->success.known_at != NEVER || (is_well && !job->app->dead && !job->request.max_hold);
    bool is_remembered =
        fleet->deployment.forgot_at < asked_at || (is_well && has_live_witness(job));
    return fleet->schedule.now < job->success.done_until && counts && is_remembered &&
           fleet->revoked_at[name] < asked_at && fleet->revoking[name] == 0;
}

void successes_check_grant(const struct job *job)
{
    const struct fleet *fleet = job->app->fleet;
    for (unsigned name = 0; name < NAMES; name++) {
        for (struct job *done = fleet->successes[name]; done; done = done->success.earlier) {
            bool is_inside = job->audit.reentered && jobs_have_one_owner(job, done);
            REQUIRE(&fleet->schedule, !job_has(job, name) || is_inside || !is_in_force(done, name),
                    "once", "job %u was granted, but job %u is done until %.6f", job_number(job),
                    job_number(done), trace_time(done->success.done_until));
        }
    }
}

/* A storm can bring an old success back, and so can a clock that is late. */
static bool may_last_until(const struct job *done, nanos moment)
{
    const struct fleet *fleet = done->app->fleet;
    nanos longest = clock_max(done->request.once, done->request.min_hold);
    nanos left_at = done->audit.session ? NEVER : done->audit.left_at;
    nanos until = clock_max(done->audit.granted_at + longest,
                            clock_after(left_at, clock_min(done->request.once, SECOND)));
    return !is_well_since(fleet, moment) || fleet_has_late_clocks(fleet) ||
           done->request.owner.size > 0 || moment <= clock_after(until, PROMPTLY + fleet->ttl / 25);
}

void successes_check_done(const struct message *call, const struct core_answer *answer)
{
    const struct job *job = call->job;
    struct fleet *fleet = job->app->fleet;
    fleet->tally->done++;
    for (struct job *done = fleet->successes[lock_number(answer->name)]; done;
         done = done->success.earlier) {
        bool is_named = text_starts_with(answer->holder, text_of("pod-")) &&
                        (unsigned)(answer->holder.data[4] - '0') == done->app->pod->number;
        if (job->request.once > 0 && is_named && may_last_until(done, job->audit.arrived_at)) {
            return;
        }
    }
    violation(&fleet->schedule, "no skipped job",
              "job %u was told that %.*s had done it, but no success of that pod stands",
              job_number(job), TEXT_ARGS(answer->holder));
}

static void check_heard(const struct job *done, unsigned name)
{
    struct fleet *fleet = done->app->fleet;
    const struct schedule *schedule = &fleet->schedule;
    for (unsigned pod = 0; pod < fleet->pod_count; pod++) {
        REQUIRE(schedule, done->success.witnesses[pod], "once",
                "pod %u has not heard that job %u is done", pod, job_number(done));
    }
    EACH_AUDITED_JOB (job, fleet) {
        bool waits = job->audit.session && job->audit.state == JOB_WAITING && job_has(job, name);
        REQUIRE(schedule,
                !waits || !job->request.once || schedule->now <= job->audit.arrived_at + PROMPTLY,
                "progress", "job %u waits, though job %u is done", job_number(job),
                job_number(done));
    }
}

void successes_check_step(struct fleet *fleet)
{
    for (unsigned name = 0; name < NAMES; name++) {
        const struct job *done = fleet->successes[name];
        if (done && done->audit.asked_at >= fleet->calm_at && is_in_force(done, name) &&
            fleet->schedule.now > clock_after(done->success.known_at, PROMPTLY)) {
            check_heard(done, name);
        }
    }
}
