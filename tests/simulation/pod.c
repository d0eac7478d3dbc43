#include "tests/simulation/pod.h"

#include "sidecar/store/store.h"
#include "tests/simulation/app.h"
#include "tests/simulation/probe.h"
#include "tests/simulation/sidecar.h"

#include <stdio.h>

struct departure {
    struct sidecar *sidecar;
    nanos give_up_at;
    bool is_leaving; /* its locks are released */
};

void pod_start(struct pod *pod)
{
    pod->absent = false;
    pod->seat = ++pod->fleet->pods_started;
    snprintf(pod->identity, sizeof pod->identity, "pod-%u.%u", pod->number, (unsigned)pod->seat);
    sidecar_start(pod);
}

void pod_start_apps(struct pod *pod)
{
    for (unsigned i = pod->number; i < pod->fleet->app_count; i += pod->fleet->pod_count) {
        app_start(pod->fleet, i);
    }
}

static void come_back(void *pod)
{
    pod_start(pod);
    pod_start_apps(pod);
    probe_newcomer(pod);
}

static void kill_apps(struct pod *pod, nanos back_at)
{
    pod->absent = true;
    pod->back_at = back_at;
    for (unsigned i = pod->number; i < pod->fleet->app_count; i += pod->fleet->pod_count) {
        app_kill(pod->fleet->apps[i]);
    }
}

static void end(void *argument)
{
    struct sidecar *sidecar = argument;
    struct pod *pod = sidecar->pod;
    if (loop_enter(&sidecar->host.loop, end, sidecar)) {
        TRACE(&pod->fleet->schedule, "pod %u has gone", pod->number);
        sidecar_end(sidecar);
        schedule_at(&pod->fleet->schedule, pod->back_at, come_back, pod);
    }
}

/* As in sidecar/main.c, each of the two steps has its time limit. */
static void go_on_stopping(void *argument)
{
    struct departure *departure = argument;
    struct sidecar *sidecar = departure->sidecar;
    struct schedule *schedule = &sidecar->fleet->schedule;
    if (!loop_enter(&sidecar->host.loop, go_on_stopping, departure)) {
        return;
    }
    const struct core_stats *stats = core_stats(sidecar->core);
    bool is_done = departure->is_leaving ? store_has_left(sidecar->store)
                                         : stats->sessions == 0 && stats->releasing == 0;
    if (is_done || schedule->now >= departure->give_up_at) {
        if (departure->is_leaving || !core_leaves_nothing(sidecar->core, schedule->now)) {
            end(sidecar);
            return;
        }
        TRACE(schedule, "pod %u leaves the roster", sidecar->pod->number);
        *departure = (struct departure){sidecar, schedule->now + ANSWER_TIME_LIMIT, true};
        store_leave(sidecar->store);
    }
    schedule_after(schedule, 5 * MILLISECOND, go_on_stopping, departure);
}

void pod_stop(struct pod *pod, nanos back_at)
{
    struct schedule *schedule = &pod->fleet->schedule;
    struct departure *departure = schedule_allocate(schedule, sizeof *departure);
    *departure = (struct departure){pod->sidecar, schedule->now + ANSWER_TIME_LIMIT, false};
    kill_apps(pod, back_at);
    schedule_after(schedule, MILLISECOND, go_on_stopping, departure);
}

void pod_vanish(struct pod *pod, nanos back_at)
{
    kill_apps(pod, back_at);
    pod->sidecar->host.loop.paused_until = 0;
    end(pod->sidecar);
}
