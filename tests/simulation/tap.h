/* Stands between a core and its store, passes everything on unchanged, and tells the audit. */
#ifndef SIDELOCK_SIMULATION_TAP_H
#define SIDELOCK_SIMULATION_TAP_H

#include "tests/simulation/fleet.h"

/* To be copied into a struct sidecar. */
extern const struct store tap_store;

#endif
