/* Redis's clock steps ahead while no sidecar can see it.
 *
 * Other runs spare one pod when the clock steps, and that pod then warns the rest. Here the pods
 * keep dying and losing their connections, and a step mostly finds them all away. Those who come
 * next have only the record to go by. */
#include "tests/simulation/faults/strikes.h"
#include "tests/simulation/pod.h"
#include "tests/simulation/sidecar.h"

static nanos soon(struct fleet *fleet)
{
    struct schedule *schedule = &fleet->schedule;
    nanos at = schedule->now + random_duration(schedule, fleet->ttl / 100, fleet->ttl / 2);
    return clock_min(at, fleet->healed_at);
}

static struct app *holder_in(const struct pod *pod)
{
    EACH_AUDITED_JOB (job, pod->fleet) {
        if (job_is_valid(job) && job->app->pod == pod) {
            return job->app;
        }
    }
    return NULL;
}

static void restart(void *argument)
{
    struct pod *pod = argument;
    if (random_percent(&pod->fleet->schedule, 30)) {
        cut_off(pod, (struct cut){soon(pod->fleet), .refuses = true, .after_check_in = true});
    }
    sidecar_start(pod);
}

/* An application that holds a lock is left to go on with its work. */
static void take_away(struct pod *pod)
{
    struct fleet *fleet = pod->fleet;
    struct schedule *schedule = &fleet->schedule;
    struct app *holder = holder_in(pod);
    uint64_t lot = random_below(schedule, 100);
    if (pod->absent || !pod->sidecar) {
        return;
    }
    if (holder && lot < 50) {
        strand(holder);
    } else if (lot < 50) {
        TRACE(schedule, "FAULT: pod %u vanishes", pod->number);
        pod_vanish(pod, soon(fleet));
    } else if (lot < 75) {
        TRACE(schedule, "FAULT: the sidecar of pod %u crashes", pod->number);
        sidecar_end(pod->sidecar);
        schedule_at(schedule, soon(fleet), restart, pod);
    } else {
        nanos until = lot < 90 ? soon(fleet) : some_end_in_storm(fleet);
        cut_off(pod, (struct cut){until, .refuses = true,
                                  .after_check_in = random_percent(schedule, 30)});
    }
}

/* The clocks move together, as tokens may fall if a server's clock is behind its forerunner's. */
static void step_every_clock(struct fleet *fleet)
{
    struct deployment *deployment = &fleet->deployment;
    nanos step = random_duration(&fleet->schedule, fleet->ttl / 8, 4 * fleet->ttl);
    deployment->common_step += step;
    for (unsigned i = 0; i < deployment->server_count; i++) {
        set_clock(fleet, deployment->servers[i], step);
    }
}

static void make_a_move(void *argument)
{
    struct fleet *fleet = argument;
    struct schedule *schedule = &fleet->schedule;
    if (schedule->now >= fleet->healed_at) {
        return;
    }
    uint64_t lot = random_below(schedule, 100);
    if (lot < 30) {
        take_away(&fleet->pods[random_below(schedule, fleet->pod_count)]);
    } else if (lot < 50) {
        fleet->pods[random_below(schedule, fleet->pod_count)].cut.until = schedule->now;
    } else if (lot < 65) {
        step_every_clock(fleet);
    } else {
        for (unsigned i = 0; i < fleet->pod_count; i++) {
            if (schedule->now >= fleet->pods[i].cut.until || fleet->pods[i].cut.after_check_in) {
                take_away(&fleet->pods[i]);
            }
        }
        if (lot < 85) {
            step_every_clock(fleet);
        }
    }
    schedule_after(schedule, random_duration(schedule, fleet->ttl / 50, fleet->ttl), make_a_move,
                   fleet);
}

bool step_unwatched(struct fleet *fleet)
{
    make_a_move(fleet);
    return true;
}
