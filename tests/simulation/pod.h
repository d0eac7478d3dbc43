/* A pod's comings and goings. One that goes is followed by a new one with the same number. */
#ifndef SIDELOCK_SIMULATION_POD_H
#define SIDELOCK_SIMULATION_POD_H

#include "tests/simulation/fleet.h"

/* Starts its sidecar under a new name. */
void pod_start(struct pod *pod);
void pod_start_apps(struct pod *pod);

/* As on TERM: its applications end, and its sidecar leaves in good order if it can. */
void pod_stop(struct pod *pod, nanos back_at);

/* As when its host loses power. */
void pod_vanish(struct pod *pod, nanos back_at);

#endif
