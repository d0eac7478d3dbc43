#include "tests/simulation/faults/faults.h"

#include "tests/simulation/faults/strikes.h"

#define BIT(fault) (UINT64_C(1) << (fault))

enum {
    QUIET = 1 << RUN_QUIET,
    MAINTENANCE = 1 << RUN_MAINTENANCE,
    STORM = 1 << RUN_STORM,
};

static const struct kind {
    const char *name;
    strike_fn *strike; /* NULL for a condition */
    unsigned most;     /* in one run */
    unsigned runs;
    bool is_sequence; /* it is rare, and begins early as it takes long */
} kinds[FAULTS] = {
    [FAULT_KILL_APP] = {"kill-app", kill_app, 5, QUIET | STORM},
    [FAULT_PAUSE_APP] = {"pause-app", pause_app, 3, QUIET | STORM},
    [FAULT_REVOKE] = {"revoke", revoke_lock, 3, QUIET | STORM},
    [FAULT_DROP_CLIENT] = {"drop-client", drop_client, 4, STORM},
    [FAULT_CRASH] = {"crash", crash_sidecar, 4, MAINTENANCE | STORM},
    [FAULT_PAUSE] = {"pause", pause_sidecar, 3, STORM},
    [FAULT_CUT] = {"cut", cut_pod, 4, STORM},
    [FAULT_LEAVE] = {"leave", replace_pod, 4, MAINTENANCE | STORM},
    [FAULT_VANISH] = {"vanish", vanish_pod, 2, STORM},
    [FAULT_RESTART] = {"restart", restart_server, 3, MAINTENANCE | STORM},
    [FAULT_FREEZE] = {"freeze", freeze_server, 1, STORM},
    [FAULT_FLUSH] = {"flush", flush_server, 3, MAINTENANCE | STORM},
    [FAULT_SCRIPT_FLUSH] = {"script-flush", flush_scripts, 2, MAINTENANCE | STORM},
    [FAULT_EVICT] = {"evict", evict_key, 3, STORM},
    [FAULT_CLOCK_FORWARD] = {"clock-forward", step_clock_forward, 2, STORM},
    [FAULT_CLOCK_BACK] = {"clock-back", step_clock_back, 2, STORM},
    [FAULT_FAILOVER] = {"failover", fail_over, 3, MAINTENANCE | STORM},
    [FAULT_OLD_PRIMARY] = {"old-primary", leave_old_primary, 2, MAINTENANCE | STORM},
    [FAULT_REPLACED_REPLICA] = {"replaced-replica", replace_replica, 1, STORM},
    [FAULT_REPOINT] = {"repoint", repoint_name, 2, MAINTENANCE | STORM},
    [FAULT_SENTINELS_DOWN] = {"sentinels-down", stop_sentinels, 2, STORM},
    [FAULT_SLOT_MOVE] = {"slot-move", move_slot, 6, MAINTENANCE | STORM},
    [FAULT_HIDDEN_JOIN] = {"hidden-join", hide_join, 1, STORM, true},
    [FAULT_EARLY_MOVE] = {"early-move", move_early, 1, STORM, true},
    [FAULT_ROLLBACK] = {"rollback", roll_back, 1, STORM, true},
    [FAULT_DEAD_HOLDER] = {"dead-holder", step_back_on_dead_holder, 1, MAINTENANCE, true},
    [FAULT_UNWATCHED_STEP] = {"unwatched-step", step_unwatched, 1, STORM, true},
    [FAULT_WEATHER] = {"weather", NULL, 0, STORM},
    [FAULT_LOST_MESSAGES] = {"lost-messages", NULL, 0, STORM},
    [FAULT_NO_RUN_ID] = {"no-run-id", NULL, 0, MAINTENANCE | STORM},
    [FAULT_SKEW] = {"skew", NULL, 0, STORM},
    [FAULT_TTLS] = {"ttls", NULL, 0, STORM},
    [FAULT_SCRAMBLES] = {"scrambles", NULL, 0, QUIET | MAINTENANCE | STORM, true},
};

const char *fault_name(enum fault fault)
{
    return kinds[fault].name;
}

uint64_t faults_choose(struct fleet *fleet, uint64_t wanted)
{
    static const unsigned chances[] = {15, 25, 40, 60};
    struct schedule *schedule = &fleet->schedule;
    unsigned chance = fleet->run == RUN_STORM ? chances[random_below(schedule, 4)] : 60;
    unsigned rare = fleet->run == RUN_STORM ? 8 : 25;
    uint64_t chosen = 0;
    for (enum fault fault = 0; fault < FAULTS; fault++) {
        bool picked = wanted ? wanted >> fault & 1
                             : random_percent(schedule, kinds[fault].is_sequence ? rare : chance);
        chosen |= (uint64_t)(picked && kinds[fault].runs >> fleet->run & 1) << fault;
    }
    /* Servers that hide who they are have neither Sentinels nor a Cluster's commands. */
    enum topology topology = fleet->deployment.topology;
    if (topology == TOPOLOGY_SENTINEL || topology == TOPOLOGY_CLUSTER) {
        chosen &= ~BIT(FAULT_NO_RUN_ID);
    }
    /* A Cluster's old primary goes on only if the network is split, which is no maintenance. */
    if (topology == TOPOLOGY_CLUSTER && fleet->run == RUN_MAINTENANCE) {
        chosen &= ~BIT(FAULT_OLD_PRIMARY);
    }
    /* With no pod spared, nobody may remember a later clock or a longer TTL. Nor can a newcomer
     * tell a step from the time between two pods that leave in good order. */
    if (chosen >> FAULT_UNWATCHED_STEP & 1) {
        chosen &=
            ~(BIT(FAULT_CLOCK_FORWARD) | BIT(FAULT_CLOCK_BACK) | BIT(FAULT_SKEW) | BIT(FAULT_TTLS) |
              BIT(FAULT_LEAVE) | BIT(FAULT_HIDDEN_JOIN) | BIT(FAULT_ROLLBACK));
    }
    /* A sidecar that starts after a rollback cannot tell it from the present. */
    if (chosen >> FAULT_ROLLBACK & 1) {
        chosen &=
            ~(BIT(FAULT_CRASH) | BIT(FAULT_LEAVE) | BIT(FAULT_VANISH) | BIT(FAULT_HIDDEN_JOIN));
    }
    return chosen;
}

nanos some_end(struct fleet *fleet)
{
    struct schedule *schedule = &fleet->schedule;
    nanos shortest = random_percent(schedule, 50) ? fleet->ttl / 2 : 100 * MICROSECOND;
    return schedule->now + random_duration(schedule, shortest, 2 * fleet->ttl);
}

nanos some_end_in_storm(struct fleet *fleet)
{
    return clock_max(clock_min(some_end(fleet), fleet->healed_at), fleet->schedule.now);
}

nanos some_end_of_outage(struct fleet *fleet)
{
    struct schedule *schedule = &fleet->schedule;
    if (fleet->run == RUN_STORM && random_percent(schedule, 50)) {
        return some_end_in_storm(fleet);
    }
    return schedule->now + random_duration(schedule, 100 * MICROSECOND, OUTAGE_MAX);
}

struct blow {
    struct fleet *fleet;
    enum fault fault;
};

static bool strike(struct fleet *fleet, enum fault fault)
{
    bool struck = kinds[fault].strike(fleet);
    fleet->tally->faults[fault] += struck;
    return struck;
}

static void land(void *argument)
{
    const struct blow *blow = argument;
    struct fleet *fleet = blow->fleet;
    /* Redlock is made to outlast a minority, so a fault of one server often strikes more. */
    bool spreads = fleet->deployment.topology == TOPOLOGY_REDLOCK && blow->fault >= FAULT_RESTART &&
                   blow->fault <= FAULT_CLOCK_BACK && random_percent(&fleet->schedule, 50);
    for (unsigned i = 0; i < (spreads ? fleet->deployment.shard_count : 1); i++) {
        strike(fleet, blow->fault);
    }
}

static void aim(struct fleet *fleet, enum fault fault, nanos delay)
{
    struct schedule *schedule = &fleet->schedule;
    nanos at = schedule->now + delay;
    if (fleet->run == RUN_STORM && at < fleet->healed_at && fleet_has(fleet, fault)) {
        struct blow *blow = schedule_allocate(schedule, sizeof *blow);
        *blow = (struct blow){fleet, fault};
        schedule_at(schedule, at, land, blow);
    }
}

void faults_aim_at_hand_over(struct fleet *fleet)
{
    static const enum fault aimed[] = {FAULT_KILL_APP, FAULT_PAUSE_APP,   FAULT_REVOKE, FAULT_CRASH,
                                       FAULT_PAUSE,    FAULT_DROP_CLIENT, FAULT_FLUSH};
    struct schedule *schedule = &fleet->schedule;
    enum fault fault = aimed[random_below(schedule, sizeof aimed / sizeof *aimed)];
    aim(fleet, fault, random_duration(schedule, 10 * MICROSECOND, 2 * MILLISECOND));
}

void faults_aim_at_scramble(struct fleet *fleet)
{
    static const enum fault aimed[] = {FAULT_REVOKE,        FAULT_CRASH,      FAULT_PAUSE,
                                       FAULT_CUT,           FAULT_FLUSH,      FAULT_EVICT,
                                       FAULT_CLOCK_FORWARD, FAULT_CLOCK_BACK, FAULT_FAILOVER,
                                       FAULT_OLD_PRIMARY,   FAULT_SLOT_MOVE};
    struct schedule *schedule = &fleet->schedule;
    for (size_t i = 0; i < sizeof aimed / sizeof *aimed; i++) {
        if (random_percent(schedule, aimed[i] == FAULT_FLUSH ? 20 : 4)) {
            aim(fleet, aimed[i], (nanos)random_below(schedule, 30 * MILLISECOND));
        }
    }
}

void faults_aim_at_deadlock(struct fleet *fleet)
{
    static const enum fault aimed[] = {FAULT_REVOKE, FAULT_VANISH, FAULT_CUT};
    for (size_t i = 0; i < sizeof aimed / sizeof *aimed; i++) {
        aim(fleet, aimed[i], 4 * SECOND + (nanos)random_below(&fleet->schedule, 4 * SECOND));
    }
}

static nanos some_moment_before(struct schedule *schedule, nanos until)
{
    return schedule->now + (nanos)random_below(schedule, (uint64_t)(until - schedule->now));
}

/* Half of the faults come close to one of two moments, so that they meet each other's effects. */
static void plan_storm(struct fleet *fleet, nanos until)
{
    struct schedule *schedule = &fleet->schedule;
    const nanos bursts[] = {some_moment_before(schedule, until),
                            some_moment_before(schedule, until)};
    for (enum fault fault = 0; fault < FAULTS; fault++) {
        if (!fleet_has(fleet, fault) || !kinds[fault].strike) {
            continue;
        }
        for (uint64_t count = 1 + random_below(schedule, kinds[fault].most); count > 0; count--) {
            nanos at = bursts[random_below(schedule, 2)] +
                       random_duration(schedule, 100 * MICROSECOND, fleet->ttl / 2);
            if (at >= until || random_percent(schedule, 50)) {
                at = some_moment_before(schedule, until);
            }
            if (kinds[fault].is_sequence) {
                at = some_moment_before(schedule, schedule->now + fleet->ttl / 2);
            }
            struct blow *blow = schedule_allocate(schedule, sizeof *blow);
            *blow = (struct blow){fleet, fault};
            schedule_at(schedule, at, land, blow);
        }
    }
}

/* One thing at a time, each once the last one should be over. */
static void maintain(void *argument)
{
    struct fleet *fleet = argument;
    struct schedule *schedule = &fleet->schedule;
    if (schedule->now >= fleet->healed_at) {
        return;
    }
    for (unsigned tries = 0; tries < FAULTS && schedule->now > fleet->undisturbed_until; tries++) {
        enum fault fault = (enum fault)random_below(schedule, FAULTS);
        if (fleet_has(fleet, fault) && kinds[fault].strike && strike(fleet, fault)) {
            fleet->maintained++;
            break;
        }
    }
    /* Sidecars slow down on purpose when one epoch follows another for long, so it rests. */
    nanos pause = random_duration(schedule, 100 * MILLISECOND, 4 * SECOND);
    if (fleet->maintained == 3) {
        fleet->maintained = 0;
        pause = 6 * SECOND;
    }
    schedule_after(schedule, pause, maintain, fleet);
}

void faults_plan(struct fleet *fleet)
{
    struct schedule *schedule = &fleet->schedule;
    for (unsigned i = 0; i < 3 && fleet->run != RUN_QUIET; i++) {
        schedule_at(schedule, some_moment_before(schedule, fleet->healed_at), save_snapshots,
                    fleet);
    }
    if (fleet->run == RUN_MAINTENANCE) {
        schedule_after(schedule, SECOND, maintain, fleet);
    } else {
        plan_storm(fleet, fleet->run == RUN_STORM ? fleet->healed_at : fleet->ends_at);
    }
}
