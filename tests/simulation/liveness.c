#include "tests/simulation/liveness.h"

#include "tests/simulation/safety.h"

/* A lease with several names gets this long after each of them: to ask about the next, or to write
 * its token. */
#define TIME_PER_NAME (200 * MILLISECOND)

static bool is_at(const struct job *job, const struct sidecar *sidecar, unsigned name)
{
    return job->audit.session && job->audit.session->sidecar == sidecar && job_has(job, name);
}

static bool is_waiting(const struct job *job)
{
    return job->audit.session && job->audit.state == JOB_WAITING && job->audit.token == 0;
}

static void check_on_time(const struct message *call)
{
    const struct job *job = call->job;
    const struct schedule *schedule = &job->app->fleet->schedule;
    nanos due = call->arrived_at + ANSWER_TIME_LIMIT;
    if (call->kind == MESSAGE_RESUME) {
        due = call->request.held_until;
    } else if (call->kind == MESSAGE_ACQUIRE) {
        due = clock_max(due, clock_after(call->arrived_at, job->request.wait));
        due = clock_after(
            due, job_has_several_names(job) ? __builtin_popcount(job->names) * TIME_PER_NAME : 0);
    }
    due = clock_max(due,
                    clock_max(call->arrived_at, call->connection->sidecar->host.loop.paused_until));
    REQUIRE(schedule, schedule->now <= due, "calls end on time", "a call of job %u was due by %.6f",
            job_number(job), trace_time(due));
}

/* Until when a client that was given a lock may be the reason for a BUSY, while all is well. */
static nanos is_reason_until(const struct job *job, const struct job *last)
{
    const struct audit *audit = &last->audit;
    nanos held_until = audit->session ? NEVER : audit->left_at;
    if (audit->granted_at < job->app->fleet->calm_at || !audit->granter->core) {
        held_until = clock_max(held_until, audit->ends_at + job->app->fleet->ttl);
    }
    nanos after_release = clock_max(job->request.crash_delay, clock_min(job->request.once, SECOND));
    nanos after_grant = clock_max(job->request.min_hold, job->request.once);
    return clock_after(
        clock_max(clock_after(held_until, after_release), job->audit.granted_at + after_grant),
        PROMPTLY + job->app->fleet->ttl / 50);
}

/* Only a client that was really given the lock makes it busy. A storm can bring an old one back. */
static void check_given(const struct job *job, unsigned name)
{
    const struct fleet *fleet = job->app->fleet;
    bool is_well = fleet->run == RUN_QUIET ||
                   (fleet->run == RUN_STORM && job->audit.arrived_at >= fleet->calm_at &&
                    !fleet_has_late_clocks(fleet));
    LIST_EACH (link, &fleet->granted[name]) {
        const struct job *given = CONTAINER_OF(link, struct granted, link)->job;
        bool both_shared = job->request.capacity == CAPACITY_SHARED &&
                           given->audit.first_capacity == CAPACITY_SHARED;
        /* A re-entry holds under the terms of its owner's first lease. */
        LIST_EACH (later, &fleet->granted[name]) {
            const struct job *last = CONTAINER_OF(later, struct granted, link)->job;
            bool is_same_grant = last == given || (last->audit.token == given->audit.token &&
                                                   jobs_have_one_owner(given, last));
            if (is_same_grant && !both_shared &&
                (!is_well || is_reason_until(given, last) >= job->audit.arrived_at)) {
                return;
            }
        }
    }
    /* A waiter for several names keeps those that it has re-entered, which its owner was given. */
    if (fleet->kept_until[name] + PROMPTLY >= job->audit.arrived_at) {
        return;
    }
    EACH_AUDITED_JOB (other, fleet) {
        if (is_waiting(other) && job_has(other, name) && safety_may_be_reentry(other)) {
            return;
        }
    }
    violation(&fleet->schedule, "honest BUSY",
              "job %u was told so, but no client had been given %c", job_number(job),
              lock_name(name).data[0]);
}

/* Redis must have shown a conflicting holder during the call, and near its end. */
static void check_busy(const struct message *call, struct text busy_name)
{
    const struct job *job = call->job;
    unsigned name = lock_number(busy_name);
    const struct sidecar *sidecar = call->connection->sidecar;
    uint32_t theirs = sidecar->heard[name].capacity;
    nanos since = job->audit.arrived_at + clock_max(job->request.wait - ANSWER_TIME_LIMIT, 0);
    bool own_holder_conflicts = capacities_conflict(job->request.capacity, theirs) ||
                                (theirs != CAPACITY_SHARED && sidecar->heard[name].full);
    /* An exclusive grant of its own pod may have become shared by Redis's next answer. */
    LIST_EACH (link, &sidecar->fleet->granted[name]) {
        const struct audit *other = &CONTAINER_OF(link, struct granted, link)->job->audit;
        own_holder_conflicts |= other->granter == sidecar &&
                                other->first_capacity == CAPACITY_EXCLUSIVE &&
                                (other->session || other->left_at >= since);
    }
    bool seen = sidecar->heard[name].busy_at >= since ||
                (sidecar->heard[name].granted_at >= since && own_holder_conflicts);
    REQUIRE(&sidecar->fleet->schedule, job_has(job, name) && seen, "honest BUSY",
            "job %u was told so, but Redis showed no conflicting holder since %.6f",
            job_number(job), trace_time(since));
}

static void check_refusal(const struct message *call, const struct core_answer *answer)
{
    const struct job *job = call->job;
    const struct schedule *schedule = &job->app->fleet->schedule;
    if (answer->result == CORE_BUSY || answer->result == CORE_UNAVAILABLE) {
        REQUIRE(schedule, schedule->now >= clock_after(job->audit.arrived_at, job->request.wait),
                "calls end on time", "job %u was refused before its wait was over",
                job_number(job));
    }
    if (answer->result == CORE_BUSY) {
        check_busy(call, answer->name);
        check_given(job, lock_number(answer->name));
    }
    REQUIRE(schedule, answer->result != CORE_INVALID || job->request.owner.size > 0, "true answers",
            "job %u is not invalid: %s", job_number(job), answer->message);
}

static void check_release(const struct message *call, enum core_result result)
{
    const struct fleet *fleet = call->job->app->fleet;
    bool true_answer = call->was_known ? result != CORE_NOT_HELD : result == CORE_NOT_HELD;
    if (!call->was_held) {
        true_answer &= result != CORE_OK;
    }
    REQUIRE(&fleet->schedule, true_answer, "only the owner releases",
            "the release of job %u got a false answer", job_number(call->job));
}

/* A waiter stays in the way only if it has some of several names, or is behind holders whom this
 * job could have joined. Any other is soon given the lock. */
static bool may_be_behind_a_waiter(const struct job *job)
{
    const struct fleet *fleet = job->app->fleet;
    for (unsigned name = 0; name < NAMES; name++) {
        /* Such a waiter may have left too late for this job to hear from Redis. */
        nanos left_at =
            job->request.capacity == CAPACITY_EXCLUSIVE ? 0 : fleet->untold_left_at[name];
        if (job_has(job, name) &&
            fleet->schedule.now < clock_max(left_at, fleet->passed_at[name]) + PROMPTLY) {
            return true;
        }
    }
    EACH_AUDITED_JOB (other, job->app->fleet) {
        bool is_unknown =
            is_waiting(other) || fleet->schedule.now < other->audit.granted_at + UNTOLD_FOR;
        if (other != job && other->names & job->names && is_unknown &&
            (job_has_several_names(other) || job->request.capacity != CAPACITY_EXCLUSIVE)) {
            return true;
        }
    }
    return false;
}

void liveness_check_answer(const struct message *call, const struct core_answer *answer)
{
    const struct job *job = call->job;
    const struct fleet *fleet = job->app->fleet;
    check_on_time(call);
    if (call->kind == MESSAGE_ACQUIRE) {
        check_refusal(call, answer);
    } else if (call->kind == MESSAGE_RELEASE) {
        check_release(call, answer->result);
    }
    /* A name that it re-entered may end under it, and leave no time to ask for that again. */
    bool may_start_over = answer->result == CORE_UNAVAILABLE && job_has_several_names(job) &&
                          safety_may_be_reentry(job);
    REQUIRE(&fleet->schedule,
            answer->result != CORE_UNAVAILABLE || job->audit.arrived_at < fleet->calm_at ||
                may_start_over || may_be_behind_a_waiter(job),
            "true answers", "job %u heard UNAVAILABLE, but Redis is well", job_number(job));
}

void liveness_check_loss(const struct job *job, enum core_loss loss)
{
    const struct fleet *fleet = job->app->fleet;
    bool mishap = loss == CORE_LOSS_UNCONFIRMED || loss == CORE_LOSS_GONE;
    REQUIRE(&fleet->schedule, !mishap || (fleet->run == RUN_STORM && !fleet_is_calm(fleet)),
            "progress", "job %u lost its lease, but Redis is well", job_number(job));
}

void liveness_check_order(const struct job *granted)
{
    struct fleet *fleet = granted->app->fleet;
    if (granted->audit.reentered || job_has_several_names(granted)) {
        return;
    }
    EACH_AUDITED_JOB (job, fleet) {
        /* A waiter with a closing option has its grant for an instant before it is answered. */
        bool may_be_inside = (job->request.min_hold || job->request.crash_delay) &&
                             !capacities_conflict(job->request.capacity, granted->request.capacity);
        bool ahead = is_waiting(job) && !may_be_inside && job->names == granted->names &&
                     job->app->pod == granted->app->pod &&
                     job->audit.arrival < granted->audit.arrival;
        REQUIRE(&fleet->schedule, !ahead, "no starvation", "job %u overtook job %u in its own pod",
                job_number(granted), job_number(job));
    }
}

void liveness_check_wanted(struct sidecar *sidecar, const struct store_op *op)
{
    unsigned name = lock_number(op->name);
    EACH_AUDITED_JOB (job, sidecar->fleet) {
        if (is_at(job, sidecar, name)) {
            return;
        }
    }
    violation(&sidecar->fleet->schedule, "no orphans", "pod %u writes %c for nobody",
              sidecar->pod->number, op->name.data[0]);
}

/* The pod's only kind of waiter that is certain to be asking Redis: one with a single name, which
 * nobody in the pod holds or waits for ahead of it. */
static struct job *first_waiter(const struct sidecar *sidecar, unsigned name)
{
    struct job *first = NULL;
    EACH_AUDITED_JOB (job, sidecar->fleet) {
        if (!is_at(job, sidecar, name)) {
            continue;
        }
        if (!is_waiting(job) || job_has_several_names(job)) {
            return NULL;
        }
        first = first && first->audit.arrival < job->audit.arrival ? first : job;
    }
    return first;
}

/* A pod that was queued ahead gets one turn. One more may be asked for as the waiter comes first.
 */
void liveness_check_turn(struct sidecar *sidecar, const struct store_op *op)
{
    unsigned name = lock_number(op->name);
    struct fleet *fleet = sidecar->fleet;
    /* The queue is in the key, and each pod times its expiry by its own clock. */
    bool order_was_reset =
        op->submitted_at < fleet->locks[name].expired_at + fleet->ttl / 100 + PROMPTLY;
    bool has_order = fleet_is_calm(fleet);
    for (unsigned i = 0; i < fleet->pod_count && has_order; i++) {
        const struct sidecar *other = fleet->pods[i].sidecar;
        struct job *job = other == sidecar ? NULL : first_waiter(other, name);
        if (job && order_was_reset) {
            memset(job->audit.turns_missed, 0, sizeof job->audit.turns_missed);
        } else if (job && capacities_conflict(job->request.capacity, op->capacity) &&
                   op->submitted_at >
                       clock_max(job->audit.arrived_at, other->left_at[name]) + PROMPTLY) {
            REQUIRE(&fleet->schedule, ++job->audit.turns_missed[sidecar->pod->number] <= 2,
                    "no starvation", "pod %u has its third turn while job %u waits",
                    sidecar->pod->number, job_number(job));
        }
    }
}

/* True if a condition that must pass promptly has lasted. Nothing changes between two steps. */
static bool has_lasted(nanos *since, bool holds, nanos now, nanos slack)
{
    bool lasted = *since != 0 && now - *since > PROMPTLY + slack;
    *since = !holds ? 0 : *since != 0 ? *since : now;
    return lasted;
}

/* A grant that nobody received closes its lock for a TTL at the most. */
static void check_closed_times_are_earned(const struct fleet *fleet, unsigned name)
{
    const struct schedule *schedule = &fleet->schedule;
    for (unsigned pod = 0; pod < fleet->pod_count; pod++) {
        bool is_earned =
            fleet->locks[name].lingers_until[pod] < schedule->now + fleet->ttl + fleet->ttl / 4;
        for (const struct list *link = fleet->granted[name].next;
             !is_earned && link != &fleet->granted[name]; link = link->next) {
            const struct job *job = CONTAINER_OF(link, struct granted, link)->job;
            is_earned = job->app->pod->number == pod &&
                        (job->request.min_hold || job->request.crash_delay || job->request.once);
        }
        REQUIRE(schedule, is_earned, "no skipped job",
                "%c is closed for a client that never had it", lock_name(name).data[0]);
    }
}

static void check_calm(struct fleet *fleet, const unsigned wanted[PODS_MAX], unsigned awaited)
{
    const struct schedule *schedule = &fleet->schedule;
    /* A key that a clock's step has left behind goes within a TTL of somebody's asking for it. */
    bool late = fleet_has_late_clocks(fleet);
    nanos orphan_slack = late ? fleet->ttl + fleet->ttl / 10 : 0;
    /* A waiter times an expiry by its own clock, which may be slower than Redis's. Under Redlock,
     * rivals that split the vote try again after a while. */
    nanos idle_slack = fleet->deployment.topology == TOPOLOGY_REDLOCK ? SECOND : 0;
    for (unsigned name = 0; name < fleet->name_count; name++) {
        const struct lock_summary *lock = &fleet->locks[name];
        bool orphan = false;
        bool idle = awaited >> name & 1;
        for (unsigned pod = 0; pod < fleet->pod_count; pod++) {
            orphan |= schedule->now < lock->held_until[pod] && !(wanted[pod] >> name & 1);
            idle &= schedule->now >= lock->lingers_until[pod];
        }
        orphan &= !late || awaited >> name & 1;
        REQUIRE(schedule,
                !has_lasted(&fleet->orphan_since[name], orphan, schedule->now, orphan_slack),
                "no orphans", "Redis keeps %c for a pod that does not want it",
                lock_name(name).data[0]);
        REQUIRE(schedule,
                !has_lasted(&fleet->idle_since[name], idle, schedule->now,
                            idle_slack + fleet->ttl / 100),
                "progress", "%c was free, and its waiters slept", lock_name(name).data[0]);
    }
}

void liveness_check_step(struct fleet *fleet)
{
    const struct schedule *schedule = &fleet->schedule;
    unsigned wanted[PODS_MAX] = {0};
    unsigned awaited = 0;
    EACH_AUDITED_JOB (job, fleet) {
        const struct connection *session = job->audit.session;
        if (!session) {
            continue;
        }
        wanted[job->app->pod->number] |= job->names;
        awaited |= is_waiting(job) && !job_has_several_names(job) ? job->names : 0;
        /* After a pause, the sidecar gets a moment to catch up. */
        bool running = schedule->now > session->sidecar->host.loop.paused_until + fleet->ttl / 50;
        REQUIRE(schedule,
                job->audit.state != JOB_HELD || !running || schedule->now <= job->audit.held_until,
                "the holder hears first", "job %u had neither a heartbeat nor a loss by %.6f",
                job_number(job), trace_time(job->audit.held_until));
    }
    for (unsigned name = 0; name < fleet->name_count && !fleet_has_late_clocks(fleet); name++) {
        check_closed_times_are_earned(fleet, name);
    }
    if (fleet_is_calm(fleet)) {
        check_calm(fleet, wanted, awaited);
    }
}
