#include "tests/simulation/run.h"

#include "tests/simulation/app.h"
#include "tests/simulation/audit.h"
#include "tests/simulation/faults/faults.h"
#include "tests/simulation/pod.h"
#include "tests/simulation/probe.h"
#include "tests/simulation/remains.h"
#include "tests/simulation/sidecar.h"

enum {
    STEPS_MAX = 300000, /* many times the usual, so that only a busy loop gets there */
};

const char *const run_names[RUNS] = {"quiet", "maintenance", "storm"};

/* One of the choices that the mask allows, each as likely as its share. */
#define DRAW(schedule, shares, allowed)                                                            \
    draw(schedule, shares, sizeof(shares) / sizeof *(shares), allowed)

static unsigned draw(struct schedule *schedule, const unsigned *shares, unsigned count,
                     uint64_t allowed)
{
    unsigned choice = 0;
    unsigned total = 0;
    for (unsigned i = 0; i < count; i++) {
        if (allowed == 0 || allowed >> i & 1) {
            total += shares[i];
            choice = random_below(schedule, total) < shares[i] ? i : choice;
        }
    }
    return choice;
}

static unsigned some_chance(struct fleet *fleet, enum fault fault, unsigned most)
{
    return fleet_has(fleet, fault) ? most >> random_below(&fleet->schedule, 4) : 0;
}

/* A key that moves to a primary whose clock has stepped ahead unseen gets an expiry by that clock.
 * A replica then keeps it for too long, and no sidecar can know. That is safe, but may be slow. */
static bool may_never_calm(const struct fleet *fleet)
{
    return fleet->deployment.topology == TOPOLOGY_CLUSTER && fleet->deployment.replicated &&
           fleet_has(fleet, FAULT_CLOCK_FORWARD) &&
           (fleet_has(fleet, FAULT_SLOT_MOVE) || fleet_has(fleet, FAULT_EARLY_MOVE));
}

static void draw_conditions(struct fleet *fleet, const struct options *options)
{
    static const unsigned topology_shares[TOPOLOGIES] = {50, 20, 22, 8};
    static const unsigned run_shares[RUNS] = {2, 4, 94};
    static const unsigned ttl_shares[] = {20, 30, 45, 5};
    static const nanos ttls[] = {500 * MILLISECOND, 2 * SECOND, 12 * SECOND, 30 * SECOND};
    static const unsigned pod_shares[PODS_MAX] = {4, 46, 38, 12};
    struct schedule *schedule = &fleet->schedule;
    struct deployment *deployment = &fleet->deployment;
    fleet->has_jobs = options->jobs || schedule->seed % 5 == 1;
    deployment->topology = DRAW(schedule, topology_shares, options->topologies);
    fleet->run = DRAW(schedule, run_shares, options->runs);
    fleet->faults = faults_choose(fleet, options->faults);
    deployment->replicated = fleet_has(fleet, FAULT_FAILOVER) ||
                             fleet_has(fleet, FAULT_OLD_PRIMARY) ||
                             fleet_has(fleet, FAULT_REPLACED_REPLICA);
    fleet->is_whole = fleet->run != RUN_STORM ||
                      ((options->whole || random_percent(schedule, 5)) && !may_never_calm(fleet));

    /* A short pause can only be told from the settling time if the TTL is long. */
    unsigned shortest = fleet->run == RUN_MAINTENANCE ? 2 : fleet_has(fleet, FAULT_TTLS);
    fleet->ttl = ttls[DRAW(schedule, ttl_shares, ~0U << shortest)];
    deployment->shows_identity = !fleet_has(fleet, FAULT_NO_RUN_ID);
    if (fleet_has(fleet, FAULT_SKEW)) {
        deployment->skew = random_duration(schedule, fleet->ttl / 10, 100 * fleet->ttl);
    }
    nanos slowest = fleet->run == RUN_MAINTENANCE ? MILLISECOND / 2 : 2 * MILLISECOND;
    fleet->weather = (struct weather){
        .latency =
            random_duration(schedule, 20 * MICROSECOND, clock_min(slowest, fleet->ttl / 500)),
        .longest_stall = 2 * fleet->ttl,
        .breaks = some_chance(fleet, FAULT_WEATHER, 4),
        .stalls = some_chance(fleet, FAULT_WEATHER, 16),
        .lost_messages = some_chance(fleet, FAULT_LOST_MESSAGES, 100),
    };
    /* With no run id, a sidecar that finds no live member waits, even in a run of maintenance. */
    bool needs_company =
        fleet_needs_memory(fleet) || (fleet->run == RUN_MAINTENANCE && !deployment->shows_identity);
    fleet->pod_count = 1 + DRAW(schedule, pod_shares, needs_company ? ~1U : 0);
    fleet->app_count = fleet->pod_count * (1 + (unsigned)random_percent(schedule, 30));
    fleet->name_count = 1 + (unsigned)random_below(schedule, NAMES);
}

/* The faults; time for reconnecting, settling, lapses and expiries to pass; and a calm. */
static void draw_times(struct fleet *fleet)
{
    nanos now = fleet->schedule.now;
    nanos ttl = fleet->ttl;
    bool quiet = fleet->run == RUN_QUIET;
    bool is_long = fleet_has(fleet, FAULT_HIDDEN_JOIN) || fleet_has(fleet, FAULT_UNWATCHED_STEP);
    nanos storm = is_long ? 3 * ttl : 3 * ttl / 2;
    fleet->healed_at = fleet->weather.healed_at = now + (quiet ? 0 : storm);
    fleet->calm_at = fleet->healed_at + (quiet ? 0 : 5 * ttl / 2 + 2 * SECOND);
    fleet->ends_at = fleet->calm_at + (quiet ? 3 * ttl : ttl / 4);
    if (!fleet->is_whole) {
        fleet->ends_at = fleet->healed_at + ttl / 2;
    }
}

static void trace_conditions(const struct fleet *fleet)
{
    const struct weather *weather = &fleet->weather;
    trace_line(&fleet->schedule,
               "%s on %s: TTL %g, latency %g, breaks %u%%, stalls %u%%, lost messages %u%%; healed "
               "at %g, calm at %g",
               run_names[fleet->run], topology_names[fleet->deployment.topology],
               clock_seconds(fleet->ttl), clock_seconds(weather->latency), weather->breaks,
               weather->stalls, weather->lost_messages, trace_time(fleet->healed_at),
               trace_time(fleet->calm_at));
    for (enum fault fault = FAULT_WEATHER; fault < FAULTS; fault++) {
        if (fleet_has(fleet, fault)) {
            trace_line(&fleet->schedule, "FAULT: %s", fault_name(fault));
        }
    }
}

static void run_until(struct fleet *fleet, nanos limit)
{
    while (schedule_step(&fleet->schedule, limit)) {
        audit_step(fleet);
        REQUIRE(&fleet->schedule, fleet->schedule.steps < STEPS_MAX, "waiting costs no CPU",
                "the run does not end");
    }
    audit_step(fleet);
}

/* The first use of a Redis waits for the settling time, and a few storms begin before that is over.
 * Most sleep through it with a single pod, as its check-ins would be a third of their cost. */
static void pass_first_use(struct fleet *fleet)
{
    struct schedule *schedule = &fleet->schedule;
    uint64_t lot = random_below(schedule, 100);
    nanos settled_at = schedule->now + fleet->ttl + fleet->ttl / 16;
    pod_start(&fleet->pods[0]);
    if (!fleet->is_whole && lot >= 10) {
        run_until(fleet, schedule->now + 30 * fleet->weather.latency);
        fleet->pods[0].sidecar->host.loop.paused_until = settled_at;
        run_until(fleet, settled_at + 30 * fleet->weather.latency);
    }
    for (unsigned i = 1; i < fleet->pod_count; i++) {
        pod_start(&fleet->pods[i]);
    }
    bool is_early = fleet->run == RUN_STORM && lot < 5;
    settled_at += fleet->is_whole ? 2 * PROMPTLY : 0;
    nanos joined_at = schedule->now + 40 * fleet->weather.latency;
    run_until(fleet, is_early ? settled_at - fleet->ttl / 2 : clock_max(settled_at, joined_at));
}

static void start(struct fleet *fleet)
{
    struct schedule *schedule = &fleet->schedule;
    deployment_start(&fleet->deployment);
    list_init(&fleet->audited);
    for (unsigned name = 0; name < NAMES; name++) {
        list_init(&fleet->granted[name]);
    }
    fleet->calm_at = NEVER;
    for (unsigned i = 0; i < fleet->pod_count; i++) {
        fleet->pods[i] = (struct pod){.fleet = fleet, .number = i};
    }
    pass_first_use(fleet);
    draw_times(fleet);
    if (schedule->tracing) {
        trace_conditions(fleet);
    }
    for (unsigned i = 0; i < fleet->pod_count; i++) {
        pod_start_apps(&fleet->pods[i]);
    }
    faults_plan(fleet);
    schedule_at(schedule, fleet->calm_at, probe_fleet, fleet);
}

/* No job takes more than its work, a pause and a closed time once it is its turn. */
static void let_jobs_finish(struct fleet *fleet)
{
    struct schedule *schedule = &fleet->schedule;
    nanos limit = schedule->now + fleet->open_jobs * 8 * fleet->ttl;
    while (fleet->open_jobs > 0) {
        REQUIRE(schedule, schedule->now < limit, "progress", "%u jobs never end", fleet->open_jobs);
        run_until(fleet, schedule->now + fleet->ttl / 4);
    }
    run_until(fleet, schedule->now + 3 * fleet->ttl + 2 * SECOND);
}

void simulate(uint64_t seed, const struct options *options, struct scripts *scripts,
              struct tally *tally)
{
    struct fleet fleet = {.tally = tally,
                          .deployment = {.schedule = &fleet.schedule, .scripts = scripts}};
    schedule_init(&fleet.schedule, seed, options->tracing);
    draw_conditions(&fleet, options);
    start(&fleet);
    run_until(&fleet, fleet.ends_at);
    if (fleet.is_whole) {
        let_jobs_finish(&fleet);
        remains_check(&fleet);
    }
    for (unsigned i = 0; i < fleet.pod_count; i++) {
        if (fleet.pods[i].sidecar) {
            sidecar_end(fleet.pods[i].sidecar);
        }
    }
    for (unsigned i = 0; i < fleet.app_count; i++) {
        app_free(fleet.apps[i]);
    }
    tally->steps += fleet.schedule.steps;
    schedule_free(&fleet.schedule);
}
