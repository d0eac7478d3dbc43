#include "tests/simulation/app.h"

#include <stdlib.h>

#include "client/session/lease.h"
#include "client/session/session.h"
#include "sidecar/process/must.h"
#include "tests/simulation/audit.h"
#include "tests/simulation/faults/faults.h"
#include "tests/simulation/successes.h"
#include "tests/simulation/wire.h"
#include "tests/simulation/wishes.h"

static void start_job(void *argument);
static void come_back(void *argument);
static void follow_up(struct app *app);

static nanos some_time(struct fleet *fleet, nanos longest)
{
    return random_duration(&fleet->schedule, 50 * MICROSECOND, longest);
}

static nanos own_time(const struct app *app)
{
    return app->fleet->schedule.now + app->clock_offset;
}

static struct job *latest_attempt(struct job *job)
{
    while (job->next_attempt) {
        job = job->next_attempt;
    }
    return job;
}

static struct lease *lease_of_job(struct job *job)
{
    return session_look_up(job->app->session, (sidelock_lease){job_number(job), job->token},
                           own_time(job->app));
}

static unsigned first_name(const struct job *job)
{
    return (unsigned)__builtin_ctz(job->names);
}

static void finish(struct job *job)
{
    struct fleet *fleet = job->app->fleet;
    job->state = JOB_DONE;
    list_remove(&job->link);
    fleet->open_jobs--;
    if (!job->is_in_crowd && !job->is_inner && !job->app->dead) {
        schedule_after(&fleet->schedule, some_time(fleet, fleet->ttl), start_job, job->app);
    }
}

/* Whether a timer is to act now. An application that wakes reads its socket first. */
static bool is_due(struct app *app, event_fn *run, void *argument)
{
    return !app->dead && !put_off(app->fleet, app->paused_until + 1, run, argument);
}

/* --- What the application does --- */

/* It comes late for a lease that has lapsed, and sometimes twice. */
static void unlock(void *argument)
{
    struct job *job = argument;
    struct app *app = job->app;
    struct lease *lease = is_due(app, unlock, job) ? lease_of_job(job) : NULL;
    if (!lease ||
        (lease->state == LEASE_HELD && put_off(app->fleet, job->kept_until, unlock, job))) {
        return;
    }
    TRACE(&app->fleet->schedule, "job %u stops", job_number(job));
    if (job->request.once > 0 && lease->state == LEASE_HELD &&
        random_percent(&app->fleet->schedule, 70)) {
        TRACE(&app->fleet->schedule, "job %u has succeeded", job_number(job));
        MUST(session_mark_done(lease).result == SIDELOCK_OK);
        successes_note_claim(job);
    }
    finish(job);
    if (job->is_in_crowd) {
        faults_aim_at_hand_over(app->fleet);
    }
    /* A caller that is back at once is what takes a spare grant. */
    if (job->is_in_crowd && job->request.capacity != CAPACITY_EXCLUSIVE &&
        random_percent(&app->fleet->schedule, 60)) {
        schedule_after(&app->fleet->schedule, some_time(app->fleet, 2 * MILLISECOND), come_back,
                       job);
    }
    session_unlock(app->session, lease, NULL, own_time(app));
    app->unlocking = job;
    follow_up(app);
    app->unlocking = NULL;
}

static void cancel(void *argument)
{
    struct job *job = argument;
    if (is_due(job->app, cancel, job) && session_cancel(job->app->session, job_number(job))) {
        TRACE(&job->app->fleet->schedule, "job %u is cancelled", job_number(job));
        job->is_cancelled = true;
        follow_up(job->app);
    }
}

static bool may_be_reentered(const struct job *job)
{
    LIST_EACH (link, &job->app->jobs) {
        const struct job *other = CONTAINER_OF(link, struct job, link);
        if (other != job && other->names & job->names && jobs_have_one_owner(job, other) &&
            other->request.capacity != CAPACITY_SHARED) {
            return true;
        }
    }
    return job->audit.reentered;
}

/* A downgrade that waits for its lease's confirmation could be overtaken by a re-entry, and then be
 * refused. The audit does not follow that. */
static void downgrade(void *argument)
{
    struct job *job = argument;
    struct app *app = job->app;
    struct lease *lease = is_due(app, downgrade, job) ? lease_of_job(job) : NULL;
    if (!lease || lease->state != LEASE_HELD || may_be_reentered(job) ||
        (app->session->link == LINK_OPEN && lease->standing != STANDING_CONFIRMED)) {
        return;
    }
    TRACE(&app->fleet->schedule, "job %u downgrades", job_number(job));
    job->request.capacity = CAPACITY_SHARED;
    app->fleet->tally->downgrades++;
    session_downgrade(app->session, lease,
                      schedule_allocate(&app->fleet->schedule, sizeof(struct call)), own_time(app));
    follow_up(app);
}

static void ask_for(struct job *job)
{
    struct app *app = job->app;
    struct schedule *schedule = &app->fleet->schedule;
    const struct core_request *request = &job->request;
    const char *names[NAMES] = {0};
    for (size_t i = 0; i < request->name_count; i++) {
        names[i] = schedule_keep(schedule, request->names[i]).data;
    }
    bool is_shared = request->capacity == CAPACITY_SHARED;
    const sidelock_lock_options options = {
        .size = sizeof options,
        .more_names = names + 1,
        .more_name_count = request->name_count - 1,
        .shared = is_shared,
        .permits = is_shared ? 0 : request->capacity,
        .max_hold_ms = request->max_hold / MILLISECOND,
        .min_hold_ms = request->min_hold / MILLISECOND,
        .crash_delay_ms = request->crash_delay / MILLISECOND,
        .value = request->value.data,
        .once_ms = request->once / MILLISECOND,
    };
    struct terms *terms = NULL;
    MUST(terms_new(names[0], &options, request->owner.data, &terms).result == SIDELOCK_OK);
    struct call *call = must_allocate(malloc(sizeof *call));
    *call = (struct call){.async = true, .context = job};
    MUST(session_lock(app->session, job_number(job), terms, request->wait, call, own_time(app)));
    list_append(&app->jobs, &job->link);
    job->next_in_app = app->last_job;
    app->last_job = job;
    app->fleet->open_jobs++;
    if (random_percent(schedule, 10)) {
        schedule_after(schedule, some_time(app->fleet, app->fleet->ttl), cancel, job);
    }
}

/* A crowd on one name is what passes a lock on. */
static void perhaps_gather_crowd(const struct job *job, uint32_t capacity, unsigned percent)
{
    struct schedule *schedule = &job->app->fleet->schedule;
    for (uint64_t crowd = random_percent(schedule, percent) ? 2 + random_below(schedule, 4) : 0;
         crowd > 0; crowd--) {
        ask_for(wishes_new_job_in_crowd(job->app, first_name(job), capacity));
    }
}

static void come_back(void *argument)
{
    const struct job *before = argument;
    struct app *app = before->app;
    if (app->fleet->schedule.now < app->fleet->ends_at && is_due(app, come_back, argument)) {
        ask_for(wishes_new_job_in_crowd(app, first_name(before), before->request.capacity));
        follow_up(app);
    }
}

struct scrambler {
    struct app *app;
    unsigned name;
};

static void join_scramble(void *argument)
{
    const struct scrambler *scrambler = argument;
    struct app *app = scrambler->app;
    if (app->fleet->schedule.now < app->fleet->ends_at && is_due(app, join_scramble, argument)) {
        ask_for(wishes_new_job_in_scramble(app, scrambler->name));
        follow_up(app);
    }
}

/* Applications that all want one name within some milliseconds make pods hand it to each other. */
static void start_scramble(struct fleet *fleet)
{
    struct schedule *schedule = &fleet->schedule;
    unsigned name = (unsigned)random_below(schedule, fleet->name_count);
    for (unsigned i = 0; i < 2 * fleet->app_count; i++) {
        struct scrambler *scrambler = schedule_allocate(schedule, sizeof *scrambler);
        *scrambler = (struct scrambler){fleet->apps[i % fleet->app_count], name};
        schedule_after(schedule, some_time(fleet, 20 * MILLISECOND), join_scramble, scrambler);
    }
    faults_aim_at_scramble(fleet);
}

static void start_job(void *argument)
{
    struct app *app = argument;
    struct fleet *fleet = app->fleet;
    struct schedule *schedule = &fleet->schedule;
    if (schedule->now >= fleet->ends_at || !is_due(app, start_job, app)) {
        return;
    }
    /* Little can be learnt while the storm's effects wear off. */
    if (fleet->is_whole && schedule->now > fleet->healed_at + fleet->ttl / 4 &&
        put_off(fleet, fleet->calm_at, start_job, app)) {
        return;
    }
    if (fleet_has(fleet, FAULT_SCRAMBLES) && random_percent(schedule, 30)) {
        start_scramble(fleet);
        schedule_after(schedule, some_time(fleet, fleet->ttl), start_job, app);
        return;
    }
    struct job *job = wishes_new_job(app);
    ask_for(job);
    perhaps_gather_crowd(job, CAPACITY_EXCLUSIVE, 6);
    if (job->request.capacity != CAPACITY_EXCLUSIVE) {
        perhaps_gather_crowd(job, job->request.capacity, 8);
    }
    follow_up(app);
}

/* In most runs many leases outlast a renewal, and so meet the faults. The rest are for races
 * between short ones. */
static nanos some_work(const struct job *job)
{
    struct fleet *fleet = job->app->fleet;
    struct schedule *schedule = &fleet->schedule;
    if (fleet_has(fleet, FAULT_SCRAMBLES) ? random_percent(schedule, 97)
                                          : job->is_in_crowd && random_percent(schedule, 85)) {
        return some_time(fleet, 8 * MILLISECOND);
    }
    if (schedule->seed % 7 < 4 && random_percent(schedule, 25)) {
        return random_duration(schedule, fleet->ttl / 3, 3 * fleet->ttl);
    }
    return some_time(fleet, random_percent(schedule, 30) ? 3 * fleet->ttl : fleet->ttl / 8);
}

static void read_inside(void *argument)
{
    struct job *outer = argument;
    if (outer->state == JOB_HELD && is_due(outer->app, read_inside, outer)) {
        outer->app->fleet->tally->reads_inside++;
        ask_for(wishes_new_inner_job(outer, first_name(outer), CAPACITY_SHARED, 0));
        follow_up(outer->app);
    }
}

struct reach {
    struct job *outer;
    unsigned name;
};

static void reach_across(void *argument)
{
    const struct reach *reach = argument;
    struct app *app = reach->outer->app;
    if (reach->outer->state == JOB_HELD && is_due(app, reach_across, argument)) {
        nanos wait = random_percent(&app->fleet->schedule, 35) ? 5 * SECOND : 12 * SECOND;
        ask_for(wishes_new_inner_job(reach->outer, reach->name, CAPACITY_EXCLUSIVE, wait));
        follow_up(app);
    }
}

/* Two holders each ask for the other's name, with waits that may overlap for long or not at all.
 * One that finds no other stays a little, for the next to find. */
static void tangle(struct job *job)
{
    struct fleet *fleet = job->app->fleet;
    struct schedule *schedule = &fleet->schedule;
    job->kept_until = schedule->now + 3 * SECOND;
    EACH_AUDITED_JOB (other, fleet) {
        if (other->state != JOB_HELD || other->request.owner.size == 0 || other->is_inner ||
            other->kept_until > job->kept_until || other->names & job->names) {
            continue;
        }
        struct job *pair[] = {job, other};
        for (size_t i = 0; i < 2; i++) {
            struct reach *reach = schedule_allocate(schedule, sizeof *reach);
            *reach = (struct reach){pair[i], first_name(pair[1 - i])};
            pair[i]->kept_until = schedule->now + 14 * SECOND;
            schedule_after(schedule,
                           random_percent(schedule, 40) ? (nanos)random_below(schedule, 9 * SECOND)
                                                        : 0,
                           reach_across, reach);
        }
        faults_aim_at_deadlock(fleet);
        return;
    }
}

static void plan_inner_jobs(struct job *job, nanos work)
{
    struct fleet *fleet = job->app->fleet;
    struct schedule *schedule = &fleet->schedule;
    if (job->request.owner.size == 0 || job->is_inner || schedule->now >= fleet->ends_at) {
        return;
    }
    if (job->request.capacity == CAPACITY_EXCLUSIVE && random_percent(schedule, 20)) {
        schedule_after(schedule, some_time(fleet, work), read_inside, job);
    }
    if (fleet->ttl >= 12 * SECOND && fleet->name_count > 1 && schedule->seed % 2 == 0) {
        tangle(job);
    }
}

static void begin_work(struct job *job, uint64_t token)
{
    struct fleet *fleet = job->app->fleet;
    struct schedule *schedule = &fleet->schedule;
    if (job->app->unlocking) {
        audit_succession(job->app->unlocking, job, token);
    }
    job->state = JOB_HELD;
    job->token = token;
    nanos work = some_work(job);
    schedule_after(schedule, work, unlock, job);
    plan_inner_jobs(job, work);
    if (job->request.capacity == CAPACITY_EXCLUSIVE && !job->request.once &&
        random_percent(schedule, 15)) {
        schedule_after(schedule, some_time(fleet, work), downgrade, job);
    }
}

static void hear_event(const sidelock_event *event)
{
    struct job *job = latest_attempt(event->context);
    struct fleet *fleet = job->app->fleet;
    if (event->type == SIDELOCK_EVENT_LOSS && random_percent(&fleet->schedule, 50)) {
        schedule_after(&fleet->schedule, some_time(fleet, fleet->ttl / 6), unlock, job);
    } else if (event->type == SIDELOCK_EVENT_LOCK && event->result == SIDELOCK_OK) {
        begin_work(job, event->lease.token);
    } else if (event->type == SIDELOCK_EVENT_LOCK) {
        finish(job);
    }
}

/* --- What the library's driver would do --- */

static struct job *job_on_wire(struct app *app, uint64_t wire_id)
{
    struct job *job = app->last_job;
    while (job_number(job) != wire_id % WIRE_ID_STEP) {
        job = job->next_in_app;
    }
    while (job->request.lease_id != wire_id && job->next_attempt) {
        job = job->next_attempt;
    }
    return job;
}

/* The session asks anew under another id, which the audit sees as another job. */
static struct job *next_attempt(struct job *job)
{
    struct job *next = schedule_allocate(&job->app->fleet->schedule, sizeof *next);
    *next = (struct job){.app = job->app,
                         .names = job->names,
                         .state = job->state,
                         .is_in_crowd = job->is_in_crowd,
                         .is_inner = job->is_inner};
    list_init(&next->audit.link);
    list_init(&next->link);
    if (!list_empty(&job->link)) {
        list_append(&job->link, &next->link);
        list_remove(&job->link);
    }
    job->state = JOB_DONE;
    return job->next_attempt = next;
}

static void send_request(struct app *app, struct buffer *bytes)
{
    struct message *message = wire_send_request(app->connection, bytes);
    if (message->kind == MESSAGE_OPEN) {
        return;
    }
    struct job *job = job_on_wire(app, message->request.lease_id);
    if (message->kind == MESSAGE_ACQUIRE) {
        job = job->request.lease_id == message->request.lease_id ? job : next_attempt(job);
        job->request = message->request;
    }
    message->job = job;
    if (message->kind != MESSAGE_RELEASE) {
        return;
    }
    message->heir = message->successor.token ? job_on_wire(app, message->successor.lease_id) : NULL;
    audit_release_sent(message);
    if (random_percent(&app->fleet->schedule, 5)) {
        struct message *repeat = connection_send(app->connection, MESSAGE_RELEASE, job);
        repeat->request = message->request;
    }
}

static void send_output(void *argument)
{
    struct app *app = argument;
    if (!is_due(app, send_output, app)) {
        return;
    }
    app->is_sending = false;
    for (struct buffer *bytes; buffer_size(bytes = session_output(app->session, own_time(app)));) {
        send_request(app, bytes);
    }
    follow_up(app);
}

static void tick(void *argument)
{
    struct app *app = argument;
    if (app->tick_at <= app->fleet->schedule.now && is_due(app, tick, app)) {
        app->tick_at = NEVER;
        session_tick(app->session, own_time(app));
        follow_up(app);
    }
}

static void follow_up(struct app *app)
{
    struct session *session = app->session;
    struct schedule *schedule = &app->fleet->schedule;
    if (session_wants_connection(session, own_time(app)) && app->pod->sidecar) {
        app->connection = connection_open(app, app->pod->sidecar);
        session_connected(session, "app", own_time(app));
    } else if (session_wants_connection(session, own_time(app))) {
        session_disconnected(session, "nothing listens there", false, own_time(app));
    }
    sidelock_event event;
    for (struct outcome outcome; session_next_event(session, &event, &outcome, own_time(app));) {
        outcome_free(&outcome);
        hear_event(&event);
    }
    for (struct list *link; (link = list_pop(&session->finished));) {
        outcome_free(&CONTAINER_OF(link, struct call, event.link)->outcome);
    }
    /* A lease whose grace is over has ended for its holder, though no release may be sent. */
    LIST_EACH (link, &app->jobs) {
        struct job *job = CONTAINER_OF(link, struct job, link);
        const struct lease *lease = lease_by_id(session, job_number(job));
        job->is_given_up |= lease && lease->state == LEASE_SPENT;
    }
    /* Output may wait for a moment, in which the process may be paused or killed. */
    if (!app->is_sending && buffer_size(session_output(session, own_time(app))) > 0) {
        app->is_sending = true;
        nanos delay = random_percent(schedule, 20) ? some_time(app->fleet, 5 * MILLISECOND) : 0;
        schedule_after(schedule, delay, send_output, app);
    }
    nanos due = session_deadline(session);
    if (due != NEVER && due - app->clock_offset < app->tick_at) {
        app->tick_at = clock_max(due - app->clock_offset, schedule->now);
        schedule_at(schedule, app->tick_at, tick, app);
    }
}

/* The library may count on less than the sidecar has promised, and never on more. */
static void check_beliefs(struct app *app)
{
    LIST_EACH (link, &app->session->leases[LEASE_HELD]) {
        struct lease *lease = lease_of(link);
        nanos ends_at = session_validity(app->session, lease).ends_at - app->clock_offset;
        const struct job *job = latest_attempt(lease->context);
        REQUIRE(&app->fleet->schedule, ends_at <= job->audit.ends_at, "one holder",
                "job %u counts on its lease until %.6f, which no sidecar has promised",
                job_number(job), trace_time(ends_at));
    }
}

void app_receive(struct message *message)
{
    struct app *app = message->connection->app;
    if (app->dead) {
        return;
    }
    if (message->kind == MESSAGE_CLOSED) {
        app->connection = NULL;
        session_disconnected(app->session, SIDECAR_GONE, false, own_time(app));
    } else {
        MUST(buffer_append(&app->session->in, message->bytes.data, message->bytes.size));
        session_hear(app->session, own_time(app));
        MUST(!link_is_down(app->session));
        check_beliefs(app);
    }
    follow_up(app);
}

void app_start(struct fleet *fleet, unsigned number)
{
    struct schedule *schedule = &fleet->schedule;
    struct app *app = schedule_allocate(schedule, sizeof *app);
    *app = (struct app){
        .fleet = fleet,
        .number = number,
        .pod = &fleet->pods[number % fleet->pod_count],
        .session = must_allocate(malloc(sizeof *app->session)),
        .clock_offset = (nanos)random_below(schedule, SCHEDULE_START) - SCHEDULE_START / 2,
        .tick_at = NEVER,
    };
    session_init(app->session);
    list_init(&app->jobs);
    fleet->apps[number] = app;
    for (uint64_t threads = 1 + random_below(schedule, 3); threads > 0; threads--) {
        schedule_after(schedule, some_time(fleet, fleet->ttl / 2), start_job, app);
    }
}

void app_free(struct app *app)
{
    if (!app->dead) {
        app->dead = true;
        session_free(app->session);
        free(app->session);
    }
}

void app_kill(struct app *app)
{
    app_free(app);
    LIST_EACH (link, &app->jobs) {
        struct job *job = CONTAINER_OF(link, struct job, link);
        audit_death(job);
        finish(job);
    }
    if (app->connection) {
        connection_send(app->connection, MESSAGE_HANG_UP, NULL);
    }
}
