/* Runs real cores through seeded faults on virtual time, and checks the promises at every step.
 *
 *   simulation FIRST_SEED COUNT    many runs, with a tally of what happened in them
 *   simulation --trace SEED        one run, with every event */
#include "sidecar/process/must.h"
#include "tests/simulation/app.h"
#include "tests/simulation/audit.h"
#include "tests/simulation/faults.h"
#include "tests/simulation/network.h"
#include "tests/simulation/remains.h"
#include "tests/simulation/sidecar.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <sysexits.h>
#include <unistd.h>

enum {
    STEPS_MAX = 1000000, /* hundreds of times the usual, so that only a busy loop gets there */
    SEEDS_FOR_EVERYTHING = 1000,
};

static unsigned some_chance(struct schedule *schedule)
{
    static const unsigned chances[] = {0, 0, 1, 5, 25};
    return chances[random_below(schedule, sizeof chances / sizeof chances[0])];
}

/* A storm, time for its late messages, settling and expiries to pass, and a calm. Every fifth run
 * is calm throughout. */
static void draw_conditions(struct fleet *fleet)
{
    static const nanos ttls[] = {500 * MILLISECOND, 2 * SECOND, 30 * SECOND};
    struct schedule *schedule = &fleet->schedule;
    nanos ttl = fleet->ttl = ttls[random_below(schedule, 3)];
    bool stormy = schedule->seed % 5 != 0;
    fleet->healed_at = schedule->now + (stormy ? 3 * ttl : 0);
    fleet->calm_at = fleet->healed_at + (stormy ? 5 * ttl + 2 * SECOND : 0);
    fleet->ends_at = fleet->calm_at + (stormy ? ttl / 2 : 4 * ttl);

    struct weather *weather = &fleet->weather;
    weather->latency = random_duration(schedule, 20 * MICROSECOND, 2 * MILLISECOND);
    weather->timeout = random_duration(schedule, ttl / 12, 2 * ttl);
    weather->lost = some_chance(schedule);
    weather->late = some_chance(schedule);
    weather->repeated = some_chance(schedule);
    weather->quorum = random_percent(schedule, 10);

    fleet->pod_count = 2 + (unsigned)random_below(schedule, PODS_MAX - 1);
    fleet->app_count = fleet->pod_count * (1 + (unsigned)random_below(schedule, 2));
    fleet->name_count = 1 + (unsigned)random_below(schedule, NAMES);
    TRACE(schedule,
          "TTL %g, latency %g, timeout %g, lost %u%%, late %u%%, repeated %u%%%s; healed at %g, "
          "calm at %g",
          clock_seconds(ttl), clock_seconds(weather->latency), clock_seconds(weather->timeout),
          weather->lost, weather->late, weather->repeated, weather->quorum ? ", as a quorum" : "",
          trace_time(fleet->healed_at), trace_time(fleet->calm_at));
}

static void start(struct fleet *fleet, struct script *script)
{
    draw_conditions(fleet);
    fleet->database = (struct database){.schedule = &fleet->schedule,
                                        .script = script,
                                        .events = &network_database_events,
                                        .context = fleet,
                                        .ttl = fleet->ttl};
    database_start(&fleet->database);
    list_init(&fleet->audited);
    for (unsigned name = 0; name < NAMES; name++) {
        list_init(&fleet->granted[name]);
    }
    for (unsigned i = 0; i < fleet->pod_count; i++) {
        fleet->pods[i] = (struct pod){.fleet = fleet, .number = i};
        sidecar_start(&fleet->pods[i]);
    }
    for (unsigned i = 0; i < fleet->app_count; i++) {
        app_start(fleet, i);
    }
    faults_plan(fleet);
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

/* No job takes more than its work, a pause and a closed time once it is its turn. */
static void let_jobs_finish(struct fleet *fleet)
{
    struct schedule *schedule = &fleet->schedule;
    nanos limit = schedule->now + fleet->open_jobs * 8 * fleet->ttl;
    while (fleet->open_jobs > 0) {
        REQUIRE(schedule, schedule->now < limit, "progress", "%u jobs never end", fleet->open_jobs);
        run_until(fleet, schedule->now + fleet->ttl);
    }
    run_until(fleet, schedule->now + 3 * fleet->ttl + 2 * SECOND);
}

static void check_nothing_is_left(struct fleet *fleet)
{
    const struct schedule *schedule = &fleet->schedule;
    REQUIRE(schedule, fleet->open_calls == 0, "one answer", "%u calls have none",
            fleet->open_calls);
    REQUIRE(schedule, database_is_empty(&fleet->database), "nothing left", "Redis has a key");
    for (unsigned i = 0; i < fleet->pod_count; i++) {
        const struct sidecar *sidecar = fleet->pods[i].sidecar;
        REQUIRE(schedule,
                remains_are_none(sidecar->core) && sidecar->flights == 0 &&
                    list_empty(&sidecar->listeners),
                "nothing left", "pod %u keeps something", i);
    }
}

static void simulate(struct script *script, uint64_t seed, bool tracing, struct tally *tally)
{
    struct fleet fleet = {.tally = tally};
    schedule_init(&fleet.schedule, seed, tracing);
    start(&fleet, script);
    run_until(&fleet, fleet.ends_at);
    let_jobs_finish(&fleet);
    check_nothing_is_left(&fleet);
    for (unsigned i = 0; i < fleet.pod_count; i++) {
        sidecar_crash(fleet.pods[i].sidecar);
    }
    tally->steps += fleet.schedule.steps;
    tally->write_backs += fleet.database.write_backs;
    schedule_free(&fleet.schedule);
}

/* False if something never happened. */
static bool print_tally(const struct tally *tally)
{
    bool complete = true;
#define X(name)                                                                                    \
    printf("%-14s %" PRIu64 "\n", #name, tally->name);                                             \
    complete &= tally->name > 0;
    TALLIES(X)
#undef X
    return complete;
}

static bool read_number(const char *word, uint64_t *number)
{
    char *end;
    *number = strtoull(word, &end, 10);
    return end != word && *end == '\0';
}

static int run_seeds(uint64_t *seed, uint64_t count, bool tracing)
{
    struct tally tally = {0};
    struct script *script = script_new();
    for (uint64_t first = *seed, i = 0; i < count; i++) {
        *seed = first + i;
        simulate(script, *seed, tracing, &tally);
    }
    script_free(script);
    if (!print_tally(&tally) && count >= SEEDS_FOR_EVERYTHING) {
        puts("Something above never happened, so it was not tested.");
        return EXIT_FAILURE;
    }
    printf("%" PRIu64 " seeds kept the promises.\n", count);
    return EXIT_SUCCESS;
}

/* In a child, so that the seed is known also when a sanitizer or the core's own check ends it. */
static int run_watched(uint64_t first, uint64_t count)
{
    uint64_t *seed =
        mmap(NULL, sizeof *seed, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    MUST(seed != MAP_FAILED);
    *seed = first;
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        return run_seeds(seed, count, false);
    }
    int status;
    MUST(child > 0 && waitpid(child, &status, 0) == child);
    if (status != 0) {
        printf("Replay the last seed with: %s --trace %" PRIu64 "\n", program_invocation_name,
               *seed);
    }
    return status == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int count, char **words)
{
    uint64_t first;
    uint64_t seeds;
    setlinebuf(stdout);
    if (count == 3 && strcmp(words[1], "--trace") == 0 && read_number(words[2], &first)) {
        return run_seeds(&first, 1, true);
    }
    if (count == 3 && read_number(words[1], &first) && read_number(words[2], &seeds)) {
        return run_watched(first, seeds);
    }
    (void)fputs("usage: simulation FIRST_SEED COUNT | --trace SEED\n", stderr);
    return EX_USAGE;
}
