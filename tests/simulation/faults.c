#include "tests/simulation/faults.h"

#include "tests/simulation/app.h"
#include "tests/simulation/network.h"
#include "tests/simulation/sidecar.h"

/* Mostly one that has something to lose. */
static struct app *some_app(struct fleet *fleet)
{
    EACH_AUDITED_JOB (job, fleet) {
        if (job_is_valid(job) && random_percent(&fleet->schedule, 60)) {
            return job->app;
        }
    }
    return fleet->apps[random_below(&fleet->schedule, fleet->app_count)];
}

static struct pod *some_pod(struct fleet *fleet)
{
    return some_app(fleet)->pod;
}

/* When a fault that begins now ends: often near the TTL, where the deadlines are. */
static nanos some_end(struct fleet *fleet)
{
    struct schedule *schedule = &fleet->schedule;
    nanos shortest = random_percent(schedule, 50) ? fleet->ttl / 2 : 100 * MICROSECOND;
    return schedule->now + random_duration(schedule, shortest, 2 * fleet->ttl);
}

static nanos some_end_in_storm(struct fleet *fleet)
{
    return clock_min(some_end(fleet), fleet->healed_at);
}

static void restart_sidecar(void *pod)
{
    sidecar_start(pod);
}

static void crash_sidecar(void *argument)
{
    struct fleet *fleet = argument;
    struct pod *pod = some_pod(fleet);
    if (pod->sidecar) {
        TRACE(&fleet->schedule, "FAULT: the sidecar of pod %u crashes", pod->number);
        sidecar_crash(pod->sidecar);
        schedule_at(&fleet->schedule, some_end_in_storm(fleet), restart_sidecar, pod);
    }
}

static void pause_sidecar(void *argument)
{
    struct fleet *fleet = argument;
    struct sidecar *sidecar = some_pod(fleet)->sidecar;
    if (sidecar) {
        sidecar->paused_until = clock_max(sidecar->paused_until, some_end_in_storm(fleet));
        TRACE(&fleet->schedule, "FAULT: the sidecar of pod %u pauses until %.6f",
              sidecar->pod->number, trace_time(sidecar->paused_until));
    }
}

static void drop_client(void *argument)
{
    struct fleet *fleet = argument;
    struct connection *connection = some_app(fleet)->connection;
    if (connection && !connection->closed &&
        connection->sidecar->paused_until < fleet->schedule.now) {
        TRACE(&fleet->schedule, "FAULT: app %u is dropped", connection->app->number);
        sidecar_drop(connection);
    }
}

static void cut_pod(void *argument)
{
    struct fleet *fleet = argument;
    struct pod *pod = some_pod(fleet);
    pod->cut_until = clock_max(pod->cut_until, some_end_in_storm(fleet));
    pod->cut_refuses = random_percent(&fleet->schedule, 50);
    TRACE(&fleet->schedule, "FAULT: pod %u is cut off until %.6f", pod->number,
          trace_time(pod->cut_until));
    schedule_at(&fleet->schedule, pod->cut_until, network_reconnect, pod);
}

static void save_redis(void *argument)
{
    struct fleet *fleet = argument;
    TRACE(&fleet->schedule, "Redis saves a snapshot");
    database_save(&fleet->database);
}

static void restart_redis(void *argument)
{
    static const char *const ways[] = {"empty", "from its snapshot", "whole"};
    struct fleet *fleet = argument;
    struct schedule *schedule = &fleet->schedule;
    enum database_memory memory = (enum database_memory)random_below(schedule, 3);
    nanos up_at = random_percent(schedule, 50) ? schedule->now : some_end_in_storm(fleet);
    TRACE(schedule, "FAULT: Redis restarts %s, at %.6f", ways[memory], trace_time(up_at));
    database_restart(&fleet->database, memory, up_at);
    for (unsigned i = 0; i < fleet->pod_count; i++) {
        nanos delay = random_duration(schedule, MILLISECOND, fleet->ttl / 2);
        schedule_at(schedule, up_at + delay, network_reconnect, &fleet->pods[i]);
    }
}

static void kill_app(void *argument)
{
    struct fleet *fleet = argument;
    struct app *app = some_app(fleet);
    TRACE(&fleet->schedule, "FAULT: app %u dies", app->number);
    app_kill(app);
    app_start(fleet, app->number);
}

static void pause_app(void *argument)
{
    struct fleet *fleet = argument;
    struct app *app = some_app(fleet);
    app->paused_until = clock_max(app->paused_until, some_end(fleet));
    TRACE(&fleet->schedule, "FAULT: app %u pauses until %.6f", app->number,
          trace_time(app->paused_until));
}

static void revoke_lock(void *argument)
{
    struct fleet *fleet = argument;
    unsigned name = (unsigned)random_below(&fleet->schedule, fleet->name_count);
    if (fleet->schedule.now >= fleet->database.up_at) {
        TRACE(&fleet->schedule, "FAULT: %c is revoked", database_name(name).data[0]);
        fleet->revoked_at[name] = fleet->schedule.now;
        struct caller caller = {fleet->ttl, fleet->weather.quorum, false};
        database_run(&fleet->database, caller,
                     &(struct store_op){.verb = STORE_REVOKE, .name = database_name(name)});
    }
}

/* Each run leaves out some kinds, so that the others are not always masked by them. */
static void plan(struct fleet *fleet, event_fn *fault, uint64_t most, nanos until)
{
    struct schedule *schedule = &fleet->schedule;
    if (until <= schedule->now || random_percent(schedule, 30)) {
        return;
    }
    for (uint64_t count = 1 + random_below(schedule, most); count > 0; count--) {
        nanos delay = (nanos)random_below(schedule, (uint64_t)(until - schedule->now));
        schedule_after(schedule, delay, fault, fleet);
        fleet->tally->faults += fault != save_redis;
    }
}

void faults_plan(struct fleet *fleet)
{
    plan(fleet, crash_sidecar, 4, fleet->healed_at);
    plan(fleet, pause_sidecar, 3, fleet->healed_at);
    plan(fleet, drop_client, 4, fleet->healed_at);
    plan(fleet, cut_pod, 3, fleet->healed_at);
    plan(fleet, save_redis, 3, fleet->healed_at);
    plan(fleet, restart_redis, 2, fleet->healed_at);
    nanos busy_until = fleet_is_stormy(fleet) ? fleet->healed_at + fleet->ttl : fleet->ends_at;
    plan(fleet, kill_app, 6, busy_until);
    plan(fleet, pause_app, 3, busy_until);
    plan(fleet, revoke_lock, 3, busy_until);
}
