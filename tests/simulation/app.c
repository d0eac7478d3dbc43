#include "tests/simulation/app.h"

#include "tests/simulation/audit.h"
#include "tests/simulation/wishes.h"

static void start_job(void *argument);

static nanos some_time(struct fleet *fleet, nanos longest)
{
    return random_duration(&fleet->schedule, 50 * MICROSECOND, longest);
}

static void send_request(struct job *job, enum message_kind kind)
{
    struct core_request *request = &connection_send(job->app->connection, kind, job)->request;
    *request = job->request;
    if (kind == MESSAGE_RESUME) {
        request->resume = true;
        request->receipt = job->receipt;
        request->token = job->token;
        request->held_until = job->validity.held_until;
    }
    job->sent_on = job->app->connection;
}

static bool is_known_to_sidecar(const struct job *job)
{
    return job->sent_on && job->sent_on == job->app->connection;
}

static void forget(struct job *job)
{
    job->state = JOB_DONE;
    list_remove(&job->link);
    job->app->fleet->open_jobs--;
}

static void finish(struct job *job)
{
    struct fleet *fleet = job->app->fleet;
    forget(job);
    schedule_after(&fleet->schedule, some_time(fleet, fleet->ttl), start_job, job->app);
}

/* Whether a timer of the job is to act now. An application that wakes reads its socket first. */
static bool is_due(struct job *job, event_fn *run)
{
    struct app *app = job->app;
    return job->state != JOB_DONE && !put_off(app->fleet, app->paused_until + 1, run, job);
}

static void check_clock(struct job *job)
{
    nanos held_until = clock_min(job->validity.held_until, job->limit.held_until);
    if (job->state == JOB_HELD && job->app->fleet->schedule.now >= held_until) {
        job->state = JOB_LOST;
    }
}

/* It comes late for a lease that has lapsed, and sometimes twice. */
static void release(void *argument)
{
    struct job *job = argument;
    struct schedule *schedule = &job->app->fleet->schedule;
    if (!is_due(job, release)) {
        return;
    }
    TRACE(schedule, "job %u stops", job_number(job));
    if (is_known_to_sidecar(job)) {
        do {
            send_request(job, MESSAGE_RELEASE);
        } while (random_percent(schedule, 5));
    }
    finish(job);
}

static void cancel(void *argument)
{
    struct job *job = argument;
    if (job->state == JOB_WAITING && is_due(job, cancel)) {
        release(job);
    }
}

static void repeat(void *argument)
{
    struct job *job = argument;
    if (job->state == JOB_WAITING && is_due(job, repeat) && is_known_to_sidecar(job)) {
        send_request(job, MESSAGE_ACQUIRE);
    }
}

static bool may_be_reentered(const struct job *job)
{
    LIST_EACH (link, &job->app->jobs) {
        const struct job *other = CONTAINER_OF(link, struct job, link);
        if (other != job && other->names & job->names && jobs_have_one_owner(job, other)) {
            return true;
        }
    }
    return job->audit.reentered;
}

static void downgrade(void *argument)
{
    struct job *job = argument;
    if (!is_due(job, downgrade)) {
        return;
    }
    check_clock(job);
    bool is_resuming = job->app->connection && !job->confirmed;
    if (job->state != JOB_HELD || is_resuming || may_be_reentered(job)) {
        return;
    }
    TRACE(&job->app->fleet->schedule, "job %u downgrades", job_number(job));
    job->request.capacity = CAPACITY_SHARED;
    job->app->fleet->tally->downgrades++;
    if (job->confirmed) {
        send_request(job, MESSAGE_DOWNGRADE);
    }
}

static void connect_and_resume(void *argument)
{
    struct app *app = argument;
    struct fleet *fleet = app->fleet;
    if (app->dead || put_off(fleet, app->paused_until, connect_and_resume, app)) {
        return;
    }
    if (!app->pod->sidecar) {
        schedule_after(&fleet->schedule, some_time(fleet, fleet->ttl / 4), connect_and_resume, app);
        return;
    }
    app->connection = connection_open(app, app->pod->sidecar);
    LIST_EACH (link, &app->jobs) {
        struct job *job = CONTAINER_OF(link, struct job, link);
        check_clock(job);
        if (job->state == JOB_HELD) {
            send_request(job, MESSAGE_RESUME);
        }
    }
    LIST_EACH (link, &app->jobs) {
        struct job *job = CONTAINER_OF(link, struct job, link);
        if (job->state == JOB_WAITING) {
            send_request(job, MESSAGE_ACQUIRE);
        }
    }
}

static void start_job(void *argument)
{
    struct app *app = argument;
    struct fleet *fleet = app->fleet;
    struct schedule *schedule = &fleet->schedule;
    if (app->dead || schedule->now >= fleet->ends_at ||
        put_off(fleet, app->paused_until, start_job, app)) {
        return;
    }
    /* Little can be learnt while the storm's effects wear off. */
    if (fleet->is_whole && schedule->now > fleet->healed_at + fleet->ttl / 4 &&
        put_off(fleet, fleet->calm_at, start_job, app)) {
        return;
    }
    struct job *job = wishes_new_job(app);
    list_append(&app->jobs, &job->link);
    fleet->open_jobs++;
    if (app->connection) {
        send_request(job, MESSAGE_ACQUIRE);
    }
    if (random_percent(schedule, 10)) {
        schedule_after(schedule, some_time(fleet, fleet->ttl), cancel, job);
    }
    if (random_percent(schedule, 5)) {
        schedule_after(schedule, some_time(fleet, fleet->ttl), repeat, job);
    }
}

static void extend(struct job *job, struct core_validity validity)
{
    if (validity.held_until > job->validity.held_until) {
        job->validity = validity;
    }
}

/* In most runs many leases outlast a renewal, and so meet the faults. The rest are for races
 * between short ones. */
static nanos some_work(struct fleet *fleet)
{
    struct schedule *schedule = &fleet->schedule;
    if (schedule->seed % 7 < 4 && random_percent(schedule, 25)) {
        return random_duration(schedule, fleet->ttl / 3, 3 * fleet->ttl);
    }
    return some_time(fleet, random_percent(schedule, 30) ? 3 * fleet->ttl : fleet->ttl / 8);
}

static void begin_work(struct job *job, const struct core_answer *answer)
{
    struct fleet *fleet = job->app->fleet;
    struct schedule *schedule = &fleet->schedule;
    job->state = JOB_HELD;
    job->token = answer->token;
    job->limit = answer->limit;
    list_remove(&job->link);
    list_append(&job->app->jobs, &job->link);
    nanos work = some_work(fleet);
    schedule_after(schedule, work, release, job);
    if (job->request.capacity == CAPACITY_EXCLUSIVE && random_percent(schedule, 15)) {
        schedule_after(schedule, some_time(fleet, work), downgrade, job);
    }
}

static void hear_answer(struct job *job, enum message_kind asked, const struct core_answer *answer)
{
    if (answer->result == CORE_OK) {
        if (job->state == JOB_WAITING) {
            begin_work(job, answer);
        }
        job->confirmed = true;
        job->receipt = answer->receipt;
        extend(job, answer->validity);
    } else if (asked == MESSAGE_RESUME) {
        job->state = JOB_LOST;
    } else if (job->state == JOB_WAITING && answer_ends_wait(answer)) {
        /* A repeat may be on its way, and would then be a new request. */
        release(job);
    }
}

static void hear_heartbeat(struct app *app, struct core_validity validity)
{
    LIST_EACH (link, &app->jobs) {
        struct job *job = CONTAINER_OF(link, struct job, link);
        if (job->state == JOB_HELD && job->confirmed) {
            extend(job, validity);
        }
    }
}

static void hear_close(struct app *app)
{
    app->connection = NULL;
    LIST_EACH (link, &app->jobs) {
        struct job *job = CONTAINER_OF(link, struct job, link);
        job->confirmed = false;
        if (job->state == JOB_WAITING) {
            finish(job);
        }
    }
    schedule_after(&app->fleet->schedule, some_time(app->fleet, app->fleet->ttl / 8),
                   connect_and_resume, app);
}

void app_receive(struct message *message)
{
    struct app *app = message->connection->app;
    struct job *job = message->job;
    if (app->dead || (job && job->state == JOB_DONE)) {
        return;
    }
    if (!job) {
        message->kind == MESSAGE_CLOSED ? hear_close(app) : hear_heartbeat(app, message->validity);
    } else if (message->kind == MESSAGE_LOSS) {
        job->state = JOB_LOST;
        if (random_percent(&app->fleet->schedule, 50)) {
            schedule_after(&app->fleet->schedule, some_time(app->fleet, app->fleet->ttl / 6),
                           release, job);
        }
    } else if (message->asked == MESSAGE_ACQUIRE || message->asked == MESSAGE_RESUME) {
        hear_answer(job, message->asked, &message->answer);
    }
}

void app_start(struct fleet *fleet, unsigned number)
{
    struct schedule *schedule = &fleet->schedule;
    struct app *app = schedule_allocate(schedule, sizeof *app);
    app->fleet = fleet;
    app->number = number;
    app->pod = &fleet->pods[number % fleet->pod_count];
    list_init(&app->jobs);
    fleet->apps[number] = app;
    connect_and_resume(app);
    for (uint64_t threads = 1 + random_below(schedule, 3); threads > 0; threads--) {
        schedule_after(schedule, some_time(fleet, fleet->ttl / 2), start_job, app);
    }
}

void app_kill(struct app *app)
{
    app->dead = true;
    LIST_EACH (link, &app->jobs) {
        struct job *job = CONTAINER_OF(link, struct job, link);
        audit_death(job);
        forget(job);
    }
    if (app->connection) {
        connection_send(app->connection, MESSAGE_HANG_UP, NULL);
    }
}
