/* A lease with several names first tries them all at once, so that free names take one round trip.
 *
 * A try joins no queue and passes nobody who waits. The lease keeps the names before the first that
 * it did not get, and gives the others back. It then takes the rest one at a time. So it never
 * waits for a holder while it has a later name, and leases cannot deadlock. */
#ifndef SIDELOCK_CORE_TRIES_H
#define SIDELOCK_CORE_TRIES_H

#include "sidecar/core/model.h"

/* The lease must have no grants yet. Returns NULL if it has only one name, or if this pod knows
 * that one of the tries would fail. Each name that is won is attached to its claim at once, and the
 * lease is reviewed after each answer. */
struct tries *tries_begin(struct core *core, struct lease *lease, nanos now);

/* Whether the first name that the lease lacks may still be won. */
bool tries_are_open(const struct tries *tries);

/* Why Redis gave no answer about that name, or NULL. The caller frees it. */
char *tries_take_failure(struct tries *tries);

/* Frees the tries, and returns how many of its first names the lease keeps. */
size_t tries_end(struct core *core, struct tries *tries, nanos now);

#endif
