/* One run, from its seed to its last check. */
#ifndef SIDELOCK_SIMULATION_RUN_H
#define SIDELOCK_SIMULATION_RUN_H

#include "tests/simulation/fleet.h"

/* Each mask has a bit for what runs may have, or is 0 for anything. */
struct options {
    uint64_t topologies, runs, faults;
    bool whole; /* every storm goes on to a calm */
    bool jobs;  /* every fleet has values and jobs with `once` */
    bool tracing;
};

extern const char *const run_names[RUNS];

/* Returns only if the run kept the promises. */
void simulate(uint64_t seed, const struct options *options, struct scripts *scripts,
              struct tally *tally);

#endif
