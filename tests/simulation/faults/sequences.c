/* Faults of several steps, each of which waits for the fleet to be in a certain state. */
#include "tests/simulation/faults/strikes.h"
#include "tests/simulation/pod.h"
#include "tests/simulation/probe.h"

static void look_again(struct fleet *fleet, event_fn *step, void *argument)
{
    if (fleet->schedule.now + fleet->ttl / 50 < fleet->healed_at) {
        schedule_after(&fleet->schedule, fleet->ttl / 50, step, argument);
    }
}

void strand(struct app *holder)
{
    struct fleet *fleet = holder->fleet;
    nanos until = fleet->schedule.now + fleet->ttl;
    holder->paused_until = clock_max(holder->paused_until, until);
    cut_off(holder->pod,
            (struct cut){.until = clock_min(until, fleet->healed_at), .refuses = true});
}

/* --- A hidden join ---
 *
 * This aims at the roll call. Some pods leave, and their successors join while others are cut off.
 * Once a newcomer holds a lock, it is cut off instead and Redis loses its data. Those who come back
 * must not open the epoch without it, although they have never heard of it. */

struct hidden_join {
    struct fleet *fleet;
    unsigned newcomers, hidden; /* a bit for each pod */
};

static void change_sides(struct hidden_join *join, struct app *holder)
{
    struct fleet *fleet = join->fleet;
    struct schedule *schedule = &fleet->schedule;
    for (unsigned i = 0; i < fleet->pod_count; i++) {
        struct pod *pod = &fleet->pods[i];
        if (pod == holder->pod || (join->newcomers >> i & 1 && random_percent(schedule, 50))) {
            strand(pod == holder->pod ? holder : fleet->apps[i]);
        } else if (join->hidden >> i & 1) {
            pod->cut.until = schedule->now;
        } else if (pod->sidecar && random_percent(schedule, 70)) {
            /* One that knows the newcomer answers later than those who do not. */
            struct ev_loop *loop = &pod->sidecar->host.loop;
            loop->paused_until = clock_max(
                loop->paused_until, clock_min(schedule->now + fleet->ttl / 10, fleet->healed_at));
        }
    }
    flush_server(fleet);
}

static void await_holder(void *argument)
{
    struct hidden_join *join = argument;
    EACH_AUDITED_JOB (job, join->fleet) {
        if (job_is_valid(job) && join->newcomers >> job->app->pod->number & 1) {
            change_sides(join, job->app);
            return;
        }
    }
    look_again(join->fleet, await_holder, join);
}

static void hide(void *argument)
{
    struct hidden_join *join = argument;
    struct fleet *fleet = join->fleet;
    for (unsigned i = 0; i < fleet->pod_count; i++) {
        if (join->hidden >> i & 1) {
            cut_off(&fleet->pods[i], (struct cut){.until = fleet->healed_at, .refuses = true});
        }
    }
    await_holder(join);
}

bool hide_join(struct fleet *fleet)
{
    struct schedule *schedule = &fleet->schedule;
    struct hidden_join *join = schedule_allocate(schedule, sizeof *join);
    join->fleet = fleet;
    for (unsigned i = fleet_needs_memory(fleet); i < fleet->pod_count; i++) {
        struct pod *pod = &fleet->pods[i];
        bool leaves = i > 0 && (i == fleet->pod_count - 1 || random_percent(schedule, 35));
        if (leaves && pod->sidecar && !pod->absent) {
            TRACE(schedule, "FAULT: pod %u is told to stop", i);
            pod_stop(pod, schedule->now + 2 * PROMPTLY);
            join->newcomers |= 1U << i;
        } else if (i == 0 || random_percent(schedule, 40)) {
            join->hidden |= 1U << i;
        }
    }
    schedule_after(schedule, PROMPTLY, hide, join);
    return join->newcomers;
}

/* --- An early move ---
 *
 * A holder is cut off, a primary loses its data, and the lock's slot moves before that has settled.
 */

struct early_move {
    struct fleet *fleet;
    unsigned name;
};

static void move_now(void *argument)
{
    const struct early_move *move = argument;
    move_slot_of(move->fleet, move->name);
}

static void strand_and_flush(void *argument)
{
    struct early_move *move = argument;
    struct fleet *fleet = move->fleet;
    struct schedule *schedule = &fleet->schedule;
    EACH_AUDITED_JOB (job, fleet) {
        if (job_is_valid(job) && job->app->pod->number >= fleet_needs_memory(fleet)) {
            move->name = (unsigned)__builtin_ctz(job->names);
            strand(job->app);
            flush_server(fleet);
            schedule_after(schedule, random_duration(schedule, fleet->ttl / 500, fleet->ttl / 3),
                           move_now, move);
            return;
        }
    }
    look_again(fleet, strand_and_flush, move);
}

bool move_early(struct fleet *fleet)
{
    if (fleet->deployment.topology != TOPOLOGY_CLUSTER) {
        return false;
    }
    struct early_move *move = schedule_allocate(&fleet->schedule, sizeof *move);
    move->fleet = fleet;
    strand_and_flush(move);
    return true;
}

/* --- A rollback ---
 *
 * The data goes back to a snapshot, with the same identity and under open connections. The promises
 * cover that only if the next caller can tell, so it waits until every sidecar has been granted a
 * lock since the snapshot. A Cluster has a counter for each slot, and Redlock for each server, so
 * one grant would not do there. */

struct rollback {
    struct fleet *fleet;
    struct server *server;
    nanos saved_at;
    struct keyspace saved;
};

static void roll_back_if_seen(void *argument)
{
    struct rollback *rollback = argument;
    struct fleet *fleet = rollback->fleet;
    if (fleet->deployment.forgot_at >= rollback->saved_at) {
        return;
    }
    for (unsigned i = 0; i < fleet->pod_count; i++) {
        const struct sidecar *sidecar = fleet->pods[i].sidecar;
        if (sidecar->last_granted <= rollback->saved_at || sidecar->operations > 0) {
            look_again(fleet, roll_back_if_seen, rollback);
            return;
        }
    }
    TRACE(&fleet->schedule, "FAULT: redis %u goes back to %.6f", rollback->server->number,
          trace_time(rollback->saved_at));
    keyspace_copy(&rollback->server->keyspace, &rollback->saved);
    deployment_forget(&fleet->deployment);
}

bool roll_back(struct fleet *fleet)
{
    if (fleet->deployment.shard_count > 1) {
        return false;
    }
    struct rollback *rollback = schedule_allocate(&fleet->schedule, sizeof *rollback);
    rollback->fleet = fleet;
    rollback->server = fleet->deployment.shards[0].primary;
    rollback->saved_at = fleet->schedule.now;
    keyspace_copy(&rollback->saved, &rollback->server->keyspace);
    look_again(fleet, roll_back_if_seen, rollback);
    return true;
}

/* --- A dead holder ---
 *
 * A pod vanishes with a lock, and the clocks step back. The lock must be free in about a TTL all
 * the same: a step of up to a sixth of that is not undone, and it takes a check-in to see one. */

struct dead_holder {
    struct pod *pod;
    const char *name;
};

static void vanish_and_step(void *argument)
{
    const struct dead_holder *holder = argument;
    struct fleet *fleet = holder->pod->fleet;
    struct schedule *schedule = &fleet->schedule;
    nanos due = schedule->now + fleet->ttl + fleet->ttl / 3;
    TRACE(schedule, "FAULT: pod %u vanishes", holder->pod->number);
    pod_vanish(holder->pod, due);
    nanos step = random_duration(schedule, fleet->ttl / 50, 3600 * SECOND);
    for (unsigned i = 0; i < fleet->deployment.shard_count; i++) {
        set_clock(fleet, fleet->deployment.shards[i].primary, -step);
    }
    probe_await(&fleet->pods[0], holder->name, due);
}

bool step_back_on_dead_holder(struct fleet *fleet)
{
    struct schedule *schedule = &fleet->schedule;
    if (fleet->pod_count == 1) {
        return false;
    }
    struct dead_holder *holder = schedule_allocate(schedule, sizeof *holder);
    holder->pod = &fleet->pods[fleet->pod_count - 1];
    holder->name = probe_hold(holder->pod);
    schedule_after(schedule, 2 * PROMPTLY, vanish_and_step, holder);
    fleet->undisturbed_until = NEVER;
    return true;
}
