/* A program that makes the library's calls for a test: a line of JSON in, a line of JSON out. */
#ifndef SIDELOCK_TESTS_LIBRARY_PUPPET_H
#define SIDELOCK_TESTS_LIBRARY_PUPPET_H

#include <jansson.h>

#include "client/sidelock.h"

/* 0 and NULL for a field that is absent. */
static inline json_int_t number_in(const json_t *order, const char *key)
{
    return json_integer_value(json_object_get(order, key));
}

static inline const char *string_in(const json_t *order, const char *key)
{
    return json_string_value(json_object_get(order, key));
}

/* Adds `result` and `error` to `fields`, and returns that. */
json_t *with_result(sidelock_result result, json_t *fields);

/* NULL if `call` is not one that gives a report. */
json_t *obey_report(sidelock *sl, const char *call, const json_t *order);

/* Makes the library's allocation of this number, counted from now, fail; or none, for 0. If it
 * is `lasting`, all later ones fail too. Returns whether the one that was chosen before has been
 * reached. */
bool fail_allocation(long number, bool lasting);

#endif
