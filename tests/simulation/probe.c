#include "tests/simulation/probe.h"

#include "tests/simulation/sidecar.h"

#include <stdio.h>

struct probe {
    struct core_call call;
    struct sidecar *sidecar;
    struct core_session *session;
    const char *name;
    bool granted, keeps;
};

static void hang_up(void *argument)
{
    struct probe *probe = argument;
    if (loop_enter(&probe->sidecar->host.loop, hang_up, probe)) {
        core_session_close(probe->session, true, probe->sidecar->fleet->schedule.now);
        sidecar_set_timer(probe->sidecar);
    }
}

static void answered(struct core_call *call, const struct core_answer *answer)
{
    struct probe *probe = CONTAINER_OF(call, struct probe, call);
    probe->granted = answer->result == CORE_OK;
    if (!probe->keeps) {
        schedule_after(&probe->sidecar->fleet->schedule, 0, hang_up, probe);
    }
}

static void judge(void *argument)
{
    const struct probe *probe = argument;
    struct fleet *fleet = probe->sidecar->fleet;
    REQUIRE(&fleet->schedule, probe->granted, "no needless pause",
            "pod %u has not been granted %s, which is free", probe->sidecar->pod->number,
            probe->name);
    fleet->tally->probes++;
}

/* On a Cluster, it is in the slot of one of the jobs' locks. */
static const char *new_name(struct fleet *fleet)
{
    struct text neighbour = lock_name((unsigned)random_below(&fleet->schedule, fleet->name_count));
    char name[24];
    snprintf(name, sizeof name, "{%s}%u", redis_slot_tag(redis_key_slot(neighbour)),
             ++fleet->probes_started);
    return schedule_keep(&fleet->schedule, text_of(name)).data;
}

static struct probe *ask_for(struct sidecar *sidecar, const char *wanted, nanos due)
{
    struct schedule *schedule = &sidecar->fleet->schedule;
    struct probe *probe = schedule_allocate(schedule, sizeof *probe);
    *probe = (struct probe){.call.answered = answered, .sidecar = sidecar, .name = wanted};
    TRACE(schedule, "pod %u is probed with %s until %.6f", sidecar->pod->number, probe->name,
          trace_time(due));
    struct text name = text_of(probe->name);
    const struct core_request request = {.lease_id = 1,
                                         .names = &name,
                                         .name_count = 1,
                                         .owner = text_of(""),
                                         .wait = NEVER,
                                         .answer_by = NEVER};
    loop_switch_to(&sidecar->host.loop);
    probe->session = core_session_open(sidecar->core, text_of("probe"), NULL);
    core_acquire(probe->session, &request, &probe->call, schedule->now);
    sidecar_set_timer(sidecar);
    schedule_at(schedule, due, judge, probe);
    return probe;
}

static struct probe *start(struct sidecar *sidecar, nanos due)
{
    return ask_for(sidecar, new_name(sidecar->fleet), due);
}

static struct sidecar *some_sidecar(struct fleet *fleet)
{
    return fleet->pods[random_below(&fleet->schedule, fleet->pod_count)].sidecar;
}

/* An idle sidecar may have to look first, and a round trip can take 4 ms. */
static nanos prompt_due(const struct fleet *fleet)
{
    return fleet->schedule.now + clock_max(PROMPTLY, 50 * fleet->weather.latency);
}

void probe_fleet(void *argument)
{
    struct fleet *fleet = argument;
    for (unsigned i = 0; i < fleet->pod_count; i++) {
        start(fleet->pods[i].sidecar, prompt_due(fleet));
    }
}

static void probe_some_pod(void *fleet)
{
    start(some_sidecar(fleet), prompt_due(fleet));
}

void probe_recovery(struct fleet *fleet, nanos due)
{
    if (fleet->run == RUN_MAINTENANCE) {
        start(some_sidecar(fleet), due);
        schedule_at(&fleet->schedule, due, probe_some_pod, fleet);
        fleet->undisturbed_until = due + 2 * PROMPTLY;
    }
}

void probe_newcomer(struct pod *pod)
{
    if (pod->fleet->run == RUN_MAINTENANCE) {
        start(pod->sidecar, prompt_due(pod->fleet));
    }
}

const char *probe_hold(struct pod *pod)
{
    struct probe *probe = start(pod->sidecar, prompt_due(pod->fleet));
    probe->keeps = true;
    return probe->name;
}

void probe_await(struct pod *pod, const char *name, nanos due)
{
    ask_for(pod->sidecar, name, due);
}
