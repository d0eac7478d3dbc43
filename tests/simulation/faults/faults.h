/* Chooses what goes wrong in a run, and when. */
#ifndef SIDELOCK_SIMULATION_FAULTS_FAULTS_H
#define SIDELOCK_SIMULATION_FAULTS_FAULTS_H

#include "tests/simulation/fleet.h"

const char *fault_name(enum fault fault);

/* A bit for each kind that this run has: some of `wanted`, or of all for 0. Each run leaves out
 * some kinds, so that the others are not always masked by them. */
uint64_t faults_choose(struct fleet *fleet, uint64_t wanted);

/* In a storm, pods and Redis fail until fleet->healed_at. Applications die and pause, and locks are
 * revoked, also in a quiet run. */
void faults_plan(struct fleet *fleet);

/* A lock that is passed on within a pod is at risk for only some milliseconds, which faults at
 * random times would seldom meet. So this may bring one more just then. */
void faults_aim_at_hand_over(struct fleet *fleet);

/* The same for pods that are about to hand a lock to each other. */
void faults_aim_at_scramble(struct fleet *fleet);

/* The same for owners that begin now to wait for each other, once Redis has been told of that. */
void faults_aim_at_deadlock(struct fleet *fleet);

#endif
