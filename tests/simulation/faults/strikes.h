/* The faults themselves. Each strikes now, and is over by fleet->healed_at. One that finds nothing
 * to strike returns false. */
#ifndef SIDELOCK_SIMULATION_FAULTS_STRIKES_H
#define SIDELOCK_SIMULATION_FAULTS_STRIKES_H

#include "tests/simulation/fleet.h"

typedef bool strike_fn(struct fleet *fleet);

/* pods.c */
strike_fn kill_app, pause_app, revoke_lock, drop_client, crash_sidecar, pause_sidecar, cut_pod,
    replace_pod, vanish_pod;

/* One that has something to lose, mostly. NULL if it has to be spared. */
struct pod *some_pod(struct fleet *fleet);
void cut_off(struct pod *pod, struct cut cut);

/* servers.c */
strike_fn restart_server, freeze_server, flush_server, flush_scripts, evict_key, step_clock_forward,
    step_clock_back;

struct shard *some_shard(struct fleet *fleet);
void set_clock(struct fleet *fleet, struct server *server, nanos step);
void save_snapshots(void *fleet);
/* A Cluster's server keeps no key of a slot that is not its own. */
void drop_foreign_keys(struct server *server);

/* failovers.c */
strike_fn fail_over, leave_old_primary, replace_replica, repoint_name, stop_sentinels;

/* moves.c */
strike_fn move_slot;

bool move_slot_of(struct fleet *fleet, unsigned name);

/* sequences.c */
strike_fn hide_join, move_early, roll_back, step_back_on_dead_holder;

/* Its application goes on holding, and its sidecar can write nothing back. */
void strand(struct app *holder);

/* unwatched.c */
strike_fn step_unwatched;

/* faults.c. When a fault that begins now ends: often near the TTL, where the deadlines are. */
nanos some_end(struct fleet *fleet);
nanos some_end_in_storm(struct fleet *fleet);
/* The same for a gap in Redis's service, which is short in a run of maintenance. */
nanos some_end_of_outage(struct fleet *fleet);

#endif
