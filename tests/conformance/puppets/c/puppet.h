/* The C library's puppet. tests/conformance/README.md has the protocol. */
#ifndef SIDELOCK_TESTS_CONFORMANCE_PUPPET_H
#define SIDELOCK_TESTS_CONFORMANCE_PUPPET_H

#include <jansson.h>

#include "client/sidelock.h"

/* 0, NULL and false for a field that is absent. */
static inline json_int_t number_in(const json_t *order, const char *key)
{
    return json_integer_value(json_object_get(order, key));
}

static inline const char *string_in(const json_t *order, const char *key)
{
    return json_string_value(json_object_get(order, key));
}

static inline bool flag_in(const json_t *order, const char *key)
{
    return json_is_true(json_object_get(order, key));
}

/* ---- answers.c. These take over their JSON, and `fields` may be NULL. ---- */

void write_line(json_t *message);
void answer(json_int_t id, sidelock_result result, json_t *fields);

/* Each of the following answers its order, or has that done later. */
typedef void call_fn(sidelock *handle, const json_t *order);

/* ---- leases.c ---- */

call_fn call_lock, call_lock_async, call_unlock, call_downgrade, call_state;
void cancel_lock(sidelock *handle, json_int_t id);
void report_events(sidelock *handle);

/* No call may be in progress. */
void forget_leases(void);

/* ---- reports.c ---- */

call_fn call_status, call_inspect, call_watch;
void cancel_watch(json_int_t id);

#endif
