#include "tests/simulation/wishes.h"

#include <stdio.h>

/* Each name has a usual mode, so that runs of one kind occur, and now and then gets another. */
static uint32_t some_capacity(struct fleet *fleet, unsigned name)
{
    struct schedule *schedule = &fleet->schedule;
    static const uint32_t capacities[] = {CAPACITY_EXCLUSIVE, CAPACITY_SHARED, 2, 3};
    uint64_t choice = (schedule->seed + name) % 3;
    /* In half the runs, a limit is being changed. */
    choice += choice == 2 && schedule->seed % 2 == 0 && random_percent(schedule, 60);
    if (random_percent(schedule, choice == 0 ? 5 : 25)) {
        choice = random_percent(schedule, 70) ? 0 : random_below(schedule, 4);
    }
    return choice >= 2 && fleet->deployment.topology == TOPOLOGY_REDLOCK ? CAPACITY_EXCLUSIVE
                                                                         : capacities[choice];
}

static nanos sometimes(struct schedule *schedule, unsigned percent, nanos shortest, nanos longest)
{
    return random_percent(schedule, percent) ? random_duration(schedule, shortest, longest) : 0;
}

static void add_value_and_once(struct job *job)
{
    struct fleet *fleet = job->app->fleet;
    struct schedule *schedule = &fleet->schedule;
    struct core_request *request = &job->request;
    if (!fleet->has_jobs) {
        return;
    }
    if (random_percent(schedule, 30)) {
        char value[16];
        snprintf(value, sizeof value, "at %u", job_number(job));
        request->value = schedule_keep(schedule, text_of(value));
    }
    if (request->name_count == 1 && request->capacity == CAPACITY_EXCLUSIVE && !job->is_in_crowd) {
        request->once = sometimes(schedule, 60, fleet->ttl / 10, 2 * fleet->ttl);
    }
}

static void add_name(struct job *job, unsigned name)
{
    job->names |= 1U << name;
    job->name_texts[job->request.name_count++] = lock_name(name);
}

static void trace_job(const struct schedule *schedule, const struct job *job)
{
    const struct core_request *request = &job->request;
    char names[NAMES + 1] = "";
    for (size_t i = 0; i < request->name_count; i++) {
        names[i] = request->names[i].data[0];
    }
    trace_line(schedule,
               "job %u (pod %u, app %u, owner '%.*s') wants %s: capacity %d, wait %g, max_hold %g, "
               "min_hold %g, crash_delay %g, once %g",
               job_number(job), job->app->pod->number, job->app->number, TEXT_ARGS(request->owner),
               names, (int)request->capacity, clock_seconds(request->wait),
               clock_seconds(request->max_hold), clock_seconds(request->min_hold),
               clock_seconds(request->crash_delay), clock_seconds(request->once));
}

static struct job *new_job(struct app *app)
{
    static const char *const owners[] = {"", "", "x", "x", "y"};
    struct schedule *schedule = &app->fleet->schedule;
    struct job *job = schedule_allocate(schedule, sizeof *job);
    job->app = app;
    list_init(&job->audit.link);
    job->request = (struct core_request){
        .lease_id = ++app->fleet->job_count,
        .names = job->name_texts,
        .owner = text_of(owners[random_below(schedule, sizeof owners / sizeof owners[0])]),
        .answer_by = NEVER,
    };
    return job;
}

struct job *wishes_new_job_in_crowd(struct app *app, unsigned name, uint32_t capacity)
{
    struct schedule *schedule = &app->fleet->schedule;
    struct job *job = new_job(app);
    job->is_in_crowd = true;
    bool differs = capacity != CAPACITY_EXCLUSIVE && random_percent(schedule, 20);
    job->request.capacity = differs ? some_capacity(app->fleet, name) : capacity;
    add_name(job, name);
    if (random_percent(schedule, 10)) {
        add_name(job, (unsigned)random_below(schedule, app->fleet->name_count));
    }
    job->request.wait = random_percent(schedule, 60)
                            ? app->fleet->ttl
                            : random_duration(schedule, MILLISECOND, 20 * MILLISECOND);
    add_value_and_once(job);
    if (schedule->tracing) {
        trace_job(schedule, job);
    }
    return job;
}

struct job *wishes_new_job_in_scramble(struct app *app, unsigned name)
{
    struct fleet *fleet = app->fleet;
    struct schedule *schedule = &fleet->schedule;
    struct job *job = new_job(app);
    struct core_request *request = &job->request;
    job->is_in_crowd = true;
    add_name(job, name);
    request->capacity = some_capacity(fleet, name);
    request->wait = random_percent(schedule, 75)
                        ? fleet->ttl
                        : random_duration(schedule, MILLISECOND, 20 * MILLISECOND);
    request->max_hold = sometimes(schedule, 8, CORE_TTL_MIN, 2 * fleet->ttl);
    request->min_hold = sometimes(schedule, 3, MILLISECOND, 20 * MILLISECOND);
    add_value_and_once(job);
    if (schedule->tracing) {
        trace_job(schedule, job);
    }
    return job;
}

struct job *wishes_new_inner_job(const struct job *outer, unsigned name, uint32_t capacity,
                                 nanos wait)
{
    struct job *job = new_job(outer->app);
    job->is_inner = true;
    add_name(job, name);
    job->request.owner = schedule_keep(&outer->app->fleet->schedule, outer->request.owner);
    job->request.capacity = capacity;
    job->request.wait = wait;
    if (outer->app->fleet->schedule.tracing) {
        trace_job(&outer->app->fleet->schedule, job);
    }
    return job;
}

struct job *wishes_new_job(struct app *app)
{
    struct fleet *fleet = app->fleet;
    struct schedule *schedule = &fleet->schedule;
    struct job *job = new_job(app);
    struct core_request *request = &job->request;
    unsigned name = (unsigned)random_below(schedule, fleet->name_count);
    add_name(job, name);
    while (request->name_count < NAMES && random_percent(schedule, 20)) {
        add_name(job, (unsigned)random_below(schedule, fleet->name_count));
    }
    request->capacity = some_capacity(fleet, name);
    request->wait =
        random_percent(schedule, 35) ? NEVER : sometimes(schedule, 70, MILLISECOND, 2 * fleet->ttl);
    request->max_hold = sometimes(schedule, 8, CORE_TTL_MIN, 2 * fleet->ttl);
    request->min_hold = sometimes(schedule, 5, MILLISECOND, 2 * fleet->ttl);
    request->crash_delay = sometimes(schedule, 8, MILLISECOND, fleet->ttl);
    add_value_and_once(job);
    if (schedule->tracing) {
        trace_job(schedule, job);
    }
    return job;
}
