#include "tests/simulation/audit.h"

#include "tests/simulation/blockages.h"
#include "tests/simulation/liveness.h"
#include "tests/simulation/safety.h"
#include "tests/simulation/successes.h"
#include "tests/simulation/summary.h"

#include <inttypes.h>

static const char *const results[] = {"ok",      "busy",      "unavailable", "lost", "not held",
                                      "invalid", "cancelled", "exhausted",   "done"};
static const char *const calls[] = {[MESSAGE_ACQUIRE] = "acquire",
                                    [MESSAGE_RESUME] = "resume",
                                    [MESSAGE_RELEASE] = "release",
                                    [MESSAGE_DOWNGRADE] = "downgrade"};
static const char *const losses[] = {"unconfirmed", "gone", "max_hold", "revoked"};

static void keep_in_view(struct job *job)
{
    if (list_empty(&job->audit.link)) {
        list_append(&job->app->fleet->audited, &job->audit.link);
    }
}

static void leave_core(struct job *job)
{
    if (!job->audit.session) {
        return;
    }
    job->audit.left_at = job->app->fleet->schedule.now;
    for (unsigned name = 0; name < NAMES; name++) {
        if (job_has(job, name)) {
            job->audit.session->sidecar->left_at[name] = job->audit.left_at;
            if (job->audit.token == 0 || job->audit.left_at < job->audit.granted_at + UNTOLD_FOR) {
                job->app->fleet->untold_left_at[name] = job->audit.left_at;
            }
            if (job->audit.token == 0 && job_has_several_names(job) && safety_may_be_reentry(job)) {
                job->app->fleet->kept_until[name] = job->audit.left_at;
            }
            if (job->audit.token == 0 && job_has_several_names(job)) {
                job->app->fleet->passed_at[name] = job->audit.left_at;
            }
        }
    }
    job->audit.session = NULL;
}

/* The wait of an heir may have ended at the core, which then makes its lease again. */
static void revive_heir(const struct message *release)
{
    const struct audit *before = &release->job->audit;
    struct job *heir = release->heir;
    if (!heir->audit.session && before->session && before->state != JOB_WAITING &&
        before->token + 1 == release->successor.token) {
        heir->audit.session = release->connection;
        heir->audit.state = JOB_HELD;
        /* Until now, the core had no such lease to tell of. */
        heir->audit.held_until = clock_max(heir->audit.held_until, before->held_until);
        heir->app->fleet->tally->late_heirs++;
        keep_in_view(heir);
    }
}

void audit_call(struct message *call)
{
    struct job *job = call->job;
    struct fleet *fleet = job->app->fleet;
    TRACE(&fleet->schedule, "job %u: %s arrives", job_number(job), calls[call->kind]);
    call->arrived_at = fleet->schedule.now;
    fleet->open_calls++;
    if (call->heir) {
        revive_heir(call);
    }
    if (call->kind == MESSAGE_RELEASE) {
        call->was_held = job->audit.session && job->audit.state == JOB_HELD;
        call->was_known = job->audit.session || job->audit.state == JOB_LOST;
        job->audit.state = JOB_DONE;
        leave_core(job);
    } else if (call->kind != MESSAGE_DOWNGRADE && !job->audit.session &&
               (call->kind == MESSAGE_RESUME || job->audit.state == JOB_WAITING)) {
        job->audit.session = call->connection;
        job->audit.state = JOB_WAITING;
        job->audit.arrival = ++fleet->arrivals;
        job->audit.arrived_at = fleet->schedule.now;
        memset(job->audit.turns_missed, 0, sizeof job->audit.turns_missed);
        keep_in_view(job);
    }
}

static void promise(struct job *job, struct core_validity validity)
{
    struct audit *audit = &job->audit;
    audit->promised = validity.held_until > audit->promised.held_until ? validity : audit->promised;
    audit->held_until = clock_max(audit->held_until, validity.held_until);
    audit->held_until = clock_min(audit->held_until, audit->limit_until);
    audit->ends_at = clock_max(audit->ends_at, validity.held_until + validity.grace);
    audit->ends_at = clock_min(audit->ends_at, audit->limit_at);
}

static void count_grant(struct tally *tally, const struct job *job)
{
    uint32_t capacity = job->audit.first_capacity;
    tally->grants++;
    tally->shared += capacity == CAPACITY_SHARED;
    tally->permits += capacity != CAPACITY_SHARED && capacity != CAPACITY_EXCLUSIVE;
    tally->several_names += job_has_several_names(job);
    tally->reentries += job->audit.reentered;
    tally->min_hold += job->audit.closed_until > 0;
}

static void list_grant(struct job *job)
{
    struct fleet *fleet = job->app->fleet;
    safety_check_grant(job);
    successes_check_grant(job);
    liveness_check_order(job);
    for (unsigned name = 0; name < NAMES; name++) {
        if (job_has(job, name)) {
            job->audit.granted[name].job = job;
            if (job_has_several_names(job)) {
                fleet->passed_at[name] = fleet->schedule.now;
            }
            list_append(&fleet->granted[name], &job->audit.granted[name].link);
        }
    }
    count_grant(fleet->tally, job);
}

static void note_first_grant(struct job *job, const struct core_answer *answer)
{
    struct fleet *fleet = job->app->fleet;
    struct audit *audit = &job->audit;
    audit->token = answer->token;
    audit->first_capacity = job->request.capacity;
    audit->granted_at = fleet->schedule.now;
    audit->limit_until = answer->limit.held_until;
    audit->limit_at = clock_after(answer->limit.held_until, answer->limit.grace);
    audit->reentered = safety_may_be_reentry(job);
    /* Redis cannot have granted it before the write that its validity counts from. */
    audit->asked_at =
        answer->validity.held_until + answer->validity.grace - job->app->pod->sidecar->ttl;
    if (job_has_several_names(job)) {
        audit->asked_at = audit->arrived_at; /* its names may have been renewed since */
    }
    if (job->request.min_hold > 0 && !audit->reentered) {
        audit->closed_until = audit->asked_at + deployment_shortest(job->request.min_hold);
    }
    list_grant(job);
}

void audit_succession(const struct job *before, struct job *heir, uint64_t token)
{
    struct fleet *fleet = heir->app->fleet;
    struct audit *audit = &heir->audit;
    TRACE(&fleet->schedule, "job %u passes token %" PRIu64 " on to job %u", job_number(before),
          token, job_number(heir));
    fleet->tally->successions++;
    audit->is_heir = true;
    audit->held_until = clock_max(audit->held_until, before->audit.held_until);
    audit->ends_at = clock_max(audit->ends_at, before->audit.ends_at);
    keep_in_view(heir);
    /* A core that has lost the lock may have won it for the heir once more. */
    if (audit->token == 0) {
        audit->token = token;
        audit->first_capacity = heir->request.capacity;
        audit->granted_at = fleet->schedule.now;
        audit->limit_until = audit->limit_at = NEVER;
        audit->asked_at = before->audit.asked_at;
        audit->granter = before->audit.granter;
        list_grant(heir);
    }
    promise(heir, before->audit.promised);
}

/* The library releases a lease by itself when its grace is over, or when its grant came too late.
 */
void audit_release_sent(const struct message *release)
{
    release->job->is_given_up = true;
    release->job->is_disowned |= release->never_received;
}

static void note_grant(struct message *call, const struct core_answer *answer)
{
    struct job *job = call->job;
    struct fleet *fleet = job->app->fleet;
    if (job->audit.token == 0) {
        note_first_grant(job, answer);
    }
    if (job->audit.is_heir && answer->token > job->audit.token) {
        job->audit.token = answer->token;
    }
    REQUIRE(&fleet->schedule, answer->token == job->audit.token, "token order",
            "the token of job %u changed", job_number(job));
    job->audit.state = JOB_HELD;
    job->audit.granter = call->connection->sidecar;
    promise(job, answer->validity);
    fleet->tally->resumes += call->kind == MESSAGE_RESUME;
    TRACE(&fleet->schedule, "job %u has token %" PRIu64 " until %.6f", job_number(job),
          answer->token, trace_time(job->audit.ends_at));
}

void audit_answer(struct message *call, const struct core_answer *answer)
{
    struct job *job = call->job;
    struct fleet *fleet = job->app->fleet;
    TRACE(&fleet->schedule, "job %u: %s says %s", job_number(job), calls[call->kind],
          results[answer->result]);
    REQUIRE(&fleet->schedule, !call->answered && answer->lease_id == job->request.lease_id,
            "one answer", "the %s of job %u", calls[call->kind], job_number(job));
    call->answered = true;
    fleet->open_calls--;
    if (!call->connection->closed) {
        liveness_check_answer(call, answer);
    }
    if (call->kind != MESSAGE_ACQUIRE && call->kind != MESSAGE_RESUME) {
        return;
    }
    if (answer->result == CORE_DONE) {
        successes_check_done(call, answer);
    }
    if (answer->result == CORE_OK) {
        note_grant(call, answer);
    } else if (answer_ends_wait(answer) && job->audit.state == JOB_WAITING) {
        leave_core(job);
    }
    if (answer_is_dismissal(answer)) {
        blockages_check_dismissal(job);
    }
    fleet->tally->busy += answer->result == CORE_BUSY;
    fleet->tally->unavailable += answer->result == CORE_UNAVAILABLE;
    fleet->tally->invalid += answer->result == CORE_INVALID;
    fleet->tally->cancels += answer->result == CORE_CANCELLED;
}

void audit_heartbeat(struct connection *session, struct core_validity validity)
{
    struct fleet *fleet = session->app->fleet;
    TRACE(&fleet->schedule, "app %u gets a heartbeat until %.6f", session->app->number,
          trace_time(validity.held_until + validity.grace));
    EACH_AUDITED_JOB (job, fleet) {
        if (job->audit.session == session && job->audit.state == JOB_HELD) {
            promise(job, validity);
        }
    }
}

static struct job *find(struct connection *session, uint64_t lease_id)
{
    struct fleet *fleet = session->app->fleet;
    EACH_AUDITED_JOB (job, fleet) {
        if (job->audit.session == session && job->request.lease_id == lease_id) {
            return job;
        }
    }
    violation(&fleet->schedule, "one answer", "an event for job %" PRIu64 ", which is over",
              lease_id);
}

void audit_loss(struct connection *session, uint64_t lease_id, enum core_loss loss, nanos ends_at)
{
    struct job *job = find(session, lease_id);
    struct fleet *fleet = job->app->fleet;
    TRACE(&fleet->schedule, "job %u is lost (%s), and must stop by %.6f", job_number(job),
          losses[loss], trace_time(ends_at));
    liveness_check_loss(job, loss);
    if (loss == CORE_LOSS_REVOKED) {
        blockages_note_revoked(job);
    }
    job->audit.state = JOB_LOST;
    /* A loss cannot take back a promise, as the holder may never hear of it. */
    job->audit.ends_at = clock_max(job->audit.ends_at, ends_at);
    fleet->tally->unconfirmed += loss == CORE_LOSS_UNCONFIRMED;
    fleet->tally->max_hold += loss == CORE_LOSS_MAX_HOLD;
    fleet->tally->revoked += loss == CORE_LOSS_REVOKED;
}

void audit_end(struct connection *session, uint64_t lease_id, bool released)
{
    if (!released) {
        leave_core(find(session, lease_id));
    }
}

void audit_session_end(struct connection *session)
{
    EACH_AUDITED_JOB (job, session->app->fleet) {
        if (job->audit.session == session) {
            job->audit.state = JOB_DONE;
            leave_core(job);
        }
    }
}

void audit_operation(struct sidecar *sidecar, const struct store_op *op)
{
    if (op->verb != STORE_RELEASE) {
        liveness_check_wanted(sidecar, op);
    }
    if (op->invites_hand_over) {
        unsigned name = lock_number(op->name);
        sidecar->heard[name].invitation = *op;
        sidecar->heard[name].invitation.name = lock_name(name);
    }
}

void audit_result(struct sidecar *sidecar, const struct store_op *op,
                  const struct store_result *result)
{
    unsigned name = lock_number(op->name);
    nanos now = sidecar->fleet->schedule.now;
    if (op->verb == STORE_RENEW && result->outcome == STORE_GONE) {
        safety_check_gone(sidecar, op);
    }
    if (op->keep > 0 && (result->outcome == STORE_GRANTED || result->outcome == STORE_DONE)) {
        LIST_EACH (link, &sidecar->fleet->granted[name]) {
            struct audit *audit = &CONTAINER_OF(link, struct granted, link)->job->audit;
            audit->is_closing_known |= audit->token == op->token && audit->granter == sidecar;
        }
    }
    if (result->outcome == STORE_BUSY ||
        (result->outcome == STORE_GRANTED && op->capacity == CAPACITY_EXCLUSIVE)) {
        sidecar->heard[name].busy_at = now;
    } else if (result->outcome == STORE_GRANTED) {
        sidecar->heard[name].granted_at = now;
        sidecar->heard[name].capacity = op->capacity;
        sidecar->heard[name].full = op->verb == STORE_ACQUIRE && result->count == 0;
    }
    if (result->outcome == STORE_GRANTED && op->verb == STORE_ACQUIRE) {
        sidecar->last_granted = op->submitted_at;
    }
    if (result->outcome == STORE_GRANTED && op->verb == STORE_ACQUIRE && op->leader == 0 &&
        op->id.serial != sidecar->heard[name].turn_of) {
        sidecar->heard[name].turn_of = op->id.serial;
        liveness_check_turn(sidecar, op);
    }
}

void audit_hand_over(struct sidecar *sidecar, struct text name, uint64_t serial,
                     const struct store_result *granted)
{
    const struct store_op *invitation = &sidecar->heard[lock_number(name)].invitation;
    if (invitation->place == serial && sidecar->heard[lock_number(name)].turn_of != serial) {
        sidecar->fleet->tally->hand_overs_between_pods++;
        audit_result(sidecar, invitation, granted);
    }
}

void audit_death(struct job *job)
{
    struct fleet *fleet = job->app->fleet;
    struct audit *audit = &job->audit;
    if (job->request.crash_delay > 0 && !audit->reentered && job_is_valid(job)) {
        nanos until = fleet->schedule.now + deployment_shortest(job->request.crash_delay);
        audit->closed_until = clock_max(audit->closed_until, until);
        fleet->tally->crash_delay++;
    }
}

void audit_step(struct fleet *fleet)
{
    LIST_EACH (link, &fleet->audited) {
        struct job *job = CONTAINER_OF(link, struct job, audit.link);
        if (!job->audit.session && !job_is_valid(job)) {
            list_remove(link);
        }
    }
    summaries_refresh(fleet);
    safety_check_step(fleet);
    liveness_check_step(fleet);
    blockages_check_step(fleet);
    successes_check_step(fleet);
}
