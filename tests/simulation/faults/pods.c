#include "tests/simulation/app.h"
#include "tests/simulation/faults/strikes.h"
#include "tests/simulation/pod.h"
#include "tests/simulation/probe.h"
#include "tests/simulation/sidecar.h"

/* Mostly one that has something to lose. */
static struct app *some_app(struct fleet *fleet)
{
    EACH_AUDITED_JOB (job, fleet) {
        if (job_is_valid(job) && random_percent(&fleet->schedule, 50)) {
            return job->app;
        }
    }
    return fleet->apps[random_below(&fleet->schedule, fleet->app_count)];
}

struct pod *some_pod(struct fleet *fleet)
{
    struct pod *pod = some_app(fleet)->pod;
    if (pod->number == 0 && fleet_needs_memory(fleet)) {
        pod = &fleet->pods[1 + random_below(&fleet->schedule, fleet->pod_count - 1)];
    }
    return pod->absent ? NULL : pod;
}

/* --- Applications --- */

bool kill_app(struct fleet *fleet)
{
    struct app *app = some_app(fleet);
    if (app->dead) {
        return false;
    }
    TRACE(&fleet->schedule, "FAULT: app %u dies", app->number);
    app_kill(app);
    app_start(fleet, app->number);
    return true;
}

bool pause_app(struct fleet *fleet)
{
    struct app *app = some_app(fleet);
    app->paused_until = clock_max(app->paused_until, some_end(fleet));
    TRACE(&fleet->schedule, "FAULT: app %u pauses until %.6f", app->number,
          trace_time(app->paused_until));
    return true;
}

struct revocation {
    struct store_op op;
    struct fleet *fleet;
};

static void revoked(struct store_op *op, const struct store_result *result, nanos now)
{
    struct fleet *fleet = CONTAINER_OF(op, struct revocation, op)->fleet;
    unsigned name = lock_number(op->name);
    bool may_run_late =
        result->outcome == STORE_FAILED || fleet->deployment.topology == TOPOLOGY_REDLOCK;
    nanos ran_by = may_run_late ? clock_max(now, fleet->healed_at) + PROMPTLY : now;
    fleet->revoked_at[name] = clock_max(fleet->revoked_at[name], ran_by);
    fleet->revoking[name]--;
}

bool revoke_lock(struct fleet *fleet)
{
    struct schedule *schedule = &fleet->schedule;
    struct sidecar *sidecar = fleet->pods[random_below(schedule, fleet->pod_count)].sidecar;
    if (!sidecar || sidecar_is_paused(sidecar) || sidecar->pod->absent) {
        return false;
    }
    unsigned name = (unsigned)random_below(schedule, fleet->name_count);
    TRACE(schedule, "FAULT: %c is revoked", lock_name(name).data[0]);
    struct revocation *revocation = schedule_allocate(schedule, sizeof *revocation);
    *revocation = (struct revocation){{.verb = STORE_REVOKE,
                                       .name = lock_name(name),
                                       .submitted_at = schedule->now,
                                       .done = revoked},
                                      fleet};
    fleet->revoking[name]++;
    loop_switch_to(&sidecar->host.loop);
    sidecar->store->submit(sidecar->store, &revocation->op);
    return true;
}

/* --- Sidecars --- */

bool drop_client(struct fleet *fleet)
{
    struct connection *connection = some_app(fleet)->connection;
    if (!connection || connection->closed || sidecar_is_paused(connection->sidecar)) {
        return false;
    }
    TRACE(&fleet->schedule, "FAULT: app %u is dropped", connection->app->number);
    sidecar_drop(connection);
    return true;
}

static void restart_sidecar(void *pod)
{
    sidecar_start(pod);
    probe_newcomer(pod);
}

bool crash_sidecar(struct fleet *fleet)
{
    struct pod *pod = some_pod(fleet);
    if (!pod || !pod->sidecar) {
        return false;
    }
    TRACE(&fleet->schedule, "FAULT: the sidecar of pod %u crashes", pod->number);
    /* It may have written to some of its clients, and not yet to the others. */
    LIST_EACH (link, &pod->sidecar->connections) {
        struct list *unread = &CONTAINER_OF(link, struct connection, link)->to_app;
        bool is_unwritten = random_percent(&fleet->schedule, 50);
        LIST_EACH (each, unread) {
            CONTAINER_OF(each, struct message, link)->bytes.size *= !is_unwritten;
        }
    }
    sidecar_end(pod->sidecar);
    schedule_at(&fleet->schedule, some_end_of_outage(fleet), restart_sidecar, pod);
    /* A roll call would wait for the dead one until its membership has lapsed. */
    fleet->undisturbed_until = fleet->schedule.now + fleet->ttl + fleet->ttl / 2;
    return true;
}

bool pause_sidecar(struct fleet *fleet)
{
    struct pod *pod = some_pod(fleet);
    if (!pod || !pod->sidecar) {
        return false;
    }
    struct ev_loop *loop = &pod->sidecar->host.loop;
    loop->paused_until = clock_max(loop->paused_until, some_end_in_storm(fleet));
    TRACE(&fleet->schedule, "FAULT: the sidecar of pod %u pauses until %.6f", pod->number,
          trace_time(loop->paused_until));
    return true;
}

/* --- Pods --- */

void cut_off(struct pod *pod, struct cut cut)
{
    TRACE(&pod->fleet->schedule, "FAULT: pod %u is cut off, sparing servers %#llx, until %.6f",
          pod->number, (unsigned long long)cut.spared, trace_time(cut.until));
    pod->cut = cut;
    if (pod->sidecar) {
        host_test_links(&pod->sidecar->host);
    }
}

bool cut_pod(struct fleet *fleet)
{
    struct schedule *schedule = &fleet->schedule;
    struct pod *pod = some_pod(fleet);
    if (!pod) {
        return false;
    }
    struct cut cut = {.until = some_end_in_storm(fleet), .refuses = random_percent(schedule, 50)};
    if (fleet->deployment.shard_count > 1 && random_percent(schedule, 60)) {
        for (unsigned i = 0; i < (fleet->deployment.shard_count + 1) / 3; i++) {
            cut.spared |= cut_bit(some_shard(fleet)->primary);
        }
        cut.spared = random_percent(schedule, 60) ? ~cut.spared : cut.spared;
    }
    cut_off(pod, cut);
    return true;
}

bool replace_pod(struct fleet *fleet)
{
    struct pod *pod = some_pod(fleet);
    if (!pod || !pod->sidecar) {
        return false;
    }
    TRACE(&fleet->schedule, "FAULT: pod %u is told to stop", pod->number);
    nanos back_at = some_end_of_outage(fleet);
    pod_stop(pod, back_at);
    fleet->undisturbed_until = back_at + 2 * PROMPTLY;
    return true;
}

bool vanish_pod(struct fleet *fleet)
{
    struct pod *pod = some_pod(fleet);
    if (!pod || !pod->sidecar) {
        return false;
    }
    TRACE(&fleet->schedule, "FAULT: pod %u vanishes", pod->number);
    pod_vanish(pod, some_end_of_outage(fleet));
    return true;
}
