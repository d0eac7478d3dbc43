#include <stdatomic.h>

#include "tests/conformance/puppets/c/puppet.h"

static json_t *strings_to_json(const char *const *strings, size_t count)
{
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++) {
        json_array_append_new(array, json_string(strings[i]));
    }
    return array;
}

static json_t *status_to_json(const sidelock_status_report *status)
{
    json_t *leases = json_array();
    for (size_t i = 0; i < status->lease_count; i++) {
        const sidelock_lease_report *lease = status->leases[i];
        json_array_append_new(leases, json_pack("{so sI ss ss}", "names",
                                                strings_to_json(lease->names, lease->name_count),
                                                "token", (json_int_t)lease->token, "client",
                                                lease->client, "value", lease->value));
    }
    return json_pack("{ss si si so}", "identity", status->identity, "held", (int)status->held,
                     "waiting", (int)status->waiting, "leases", leases);
}

static json_t *lock_to_json(const sidelock_lock_report *lock)
{
    json_t *holders = json_array();
    for (size_t i = 0; i < lock->holder_count; i++) {
        const sidelock_holder_report *holder = lock->holders[i];
        json_array_append_new(holders,
                              json_pack("{ss sI ss}", "identity", holder->identity, "token",
                                        (json_int_t)holder->token, "value", holder->value));
    }
    return json_pack("{so so}", "holders", holders, "waiting",
                     strings_to_json(lock->waiting, lock->waiting_count));
}

void call_status(sidelock *handle, const json_t *order)
{
    sidelock_status_report *status;
    sidelock_result result = sidelock_status(handle, &status);
    answer(number_in(order, "id"), result, status ? status_to_json(status) : NULL);
    sidelock_free(status);
}

void call_inspect(sidelock *handle, const json_t *order)
{
    sidelock_lock_report *lock;
    sidelock_result result = sidelock_inspect(handle, string_in(order, "name"), &lock);
    answer(number_in(order, "id"), result, lock ? lock_to_json(lock) : NULL);
    sidelock_free(lock);
}

static _Atomic json_int_t cancelled_watch;

void cancel_watch(json_int_t id)
{
    cancelled_watch = id;
}

static sidelock_result follow(sidelock_watch *watch, json_int_t id)
{
    enum {
        CANCEL_CHECK_MS = 20
    };
    while (cancelled_watch != id) {
        sidelock_lock_report *lock;
        sidelock_result result = sidelock_watch_next(watch, CANCEL_CHECK_MS, &lock);
        if (result != SIDELOCK_OK && result != SIDELOCK_UNAVAILABLE) {
            return result;
        }
        if (lock || result == SIDELOCK_UNAVAILABLE) {
            json_t *fields = lock ? lock_to_json(lock) : json_object();
            json_object_set_new(fields, "more", json_true());
            answer(id, result, fields);
        }
        sidelock_free(lock);
    }
    return SIDELOCK_CANCELLED;
}

void call_watch(sidelock *handle, const json_t *order)
{
    json_int_t id = number_in(order, "id");
    sidelock_watch *watch = NULL;
    sidelock_result result = sidelock_watch_open(handle, string_in(order, "name"), &watch);
    answer(id, result == SIDELOCK_OK ? follow(watch, id) : result, NULL);
    sidelock_watch_close(watch);
}
