#include "tests/integration/library/puppet.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "client/sharing.h"

enum {
    MORE_NAMES_MAX = 64
};

json_t *with_result(sidelock_result result, json_t *fields)
{
    json_object_set_new(fields, "result", json_string(sidelock_result_name(result)));
    json_object_set_new(fields, "error", json_string(result ? sidelock_last_error() : ""));
    if (result == SIDELOCK_BUSY) {
        const sidelock_busy *busy = sidelock_last_busy();
        json_object_set_new(fields, "busy",
                            json_pack("{ss ss sI}", "name", busy->name, "holder", busy->holder,
                                      "remaining_ttl_ms", (json_int_t)busy->remaining_ttl_ms));
    }
    if (result == SIDELOCK_DONE) {
        json_object_set_new(fields, "holder", json_string(sidelock_last_done()->holder));
    }
    return fields;
}

static json_t *lease_to_json(sidelock_lease lease)
{
    return json_pack("{sI sI}", "id", (json_int_t)lease.id, "token", (json_int_t)lease.token);
}

static bool flag_in(const json_t *order, const char *key)
{
    return json_is_true(json_object_get(order, key));
}

static json_t *lock(sidelock *sl, const json_t *order)
{
    const char *more[MORE_NAMES_MAX];
    const json_t *names = json_object_get(order, "more_names");
    sidelock_lock_options options = {
        .size = sizeof options,
        .owner = string_in(order, "owner"),
        .more_names = more,
        .more_name_count = json_array_size(names),
        .shared = flag_in(order, "shared"),
        .permits = (uint32_t)number_in(order, "permits"),
        .max_hold_ms = number_in(order, "max_hold_ms"),
        .min_hold_ms = number_in(order, "min_hold_ms"),
        .crash_delay_ms = number_in(order, "crash_delay_ms"),
        .value = string_in(order, "value"),
        .once_ms = number_in(order, "once_ms"),
    };
    for (size_t i = 0; i < options.more_name_count; i++) {
        more[i] = json_string_value(json_array_get(names, i));
    }
    const char *name = string_in(order, "name");
    int64_t wait_ms = number_in(order, "wait_ms");
    if (flag_in(order, "background")) {
        uint64_t request;
        sidelock_result result = sidelock_lock_async(sl, name, wait_ms, &options, NULL, &request);
        return with_result(result, json_pack("{sI}", "request", (json_int_t)request));
    }
    sidelock_lease lease;
    sidelock_result result = sidelock_lock(sl, name, wait_ms, &options, &lease);
    return with_result(result, lease_to_json(lease));
}

static int milliseconds_until(nanos deadline)
{
    nanos left = deadline - clock_now();
    return left > 0 ? (int)(left / MILLISECOND) + 1 : 0;
}

/* Takes an event only after the descriptor has announced it. */
static json_t *next_event(sidelock *sl, int64_t wait_ms)
{
    nanos deadline = clock_now() + wait_ms * MILLISECOND;
    struct pollfd watched = {.fd = sidelock_fd(sl), .events = POLLIN};
    while (poll(&watched, 1, milliseconds_until(deadline)) > 0) {
        sidelock_event event;
        if (sidelock_next_event(sl, &event)) {
            json_t *fields = with_result(event.result, lease_to_json(event.lease));
            json_object_update_new(fields,
                                   json_pack("{si sI si sI}", "type", event.type, "request",
                                             (json_int_t)event.request, "loss", event.loss,
                                             "stop_within_ms", (json_int_t)event.stop_within_ms));
            return fields;
        }
    }
    return json_null();
}

static json_t *describe(sidelock *sl, const sidelock_lease *lease)
{
    bool held = sidelock_held(sl, lease);
    json_int_t valid_for_ms = sidelock_valid_for(sl, lease);
    int64_t stop_within_ms;
    sidelock_loss loss = sidelock_lost(sl, lease, &stop_within_ms);
    struct sharing_times times;
    sidelock_result result = sharing_lease_times(sl, lease, &times);
    return with_result(result,
                       json_pack("{sb sI si sI sf sf}", "held", held, "valid_for_ms", valid_for_ms,
                                 "loss", loss, "stop_within_ms", (json_int_t)stop_within_ms,
                                 "held_until", clock_seconds(times.held_until), "ends_at",
                                 clock_seconds(times.ends_at)));
}

static json_t *obey(sidelock *sl, const char *call, const json_t *order)
{
    sidelock_lease lease = {(uint64_t)number_in(order, "id"), (uint64_t)number_in(order, "token")};
    if (strcmp(call, "lock") == 0) {
        return lock(sl, order);
    }
    if (strcmp(call, "unlock") == 0) {
        return with_result(sidelock_unlock(sl, &lease), json_object());
    }
    if (strcmp(call, "unlock_async") == 0) {
        bool want_event = flag_in(order, "want_event");
        return with_result(sidelock_unlock_async(sl, &lease, want_event, NULL), json_object());
    }
    if (strcmp(call, "downgrade") == 0) {
        return with_result(sidelock_downgrade(sl, &lease), json_object());
    }
    if (strcmp(call, "mark_done") == 0) {
        return with_result(sidelock_mark_done(sl, &lease), json_object());
    }
    if (strcmp(call, "shutdown") == 0) {
        sidelock_shutdown(sl);
        return json_null();
    }
    if (strcmp(call, "describe") == 0) {
        return describe(sl, &lease);
    }
    if (strcmp(call, "cancel") == 0) {
        return json_boolean(sidelock_cancel(sl, (uint64_t)number_in(order, "request")));
    }
    if (strcmp(call, "event") == 0) {
        return next_event(sl, number_in(order, "wait_ms"));
    }
    if (strcmp(call, "fail_allocation") == 0) {
        return json_boolean(
            fail_allocation((long)number_in(order, "number"), flag_in(order, "lasting")));
    }
    return obey_report(sl, call, order);
}

static json_t *reopen(sidelock **sl)
{
    sidelock_close(*sl);
    return with_result(sidelock_open(sl, NULL), json_object());
}

int main(void)
{
    sidelock *sl;
    if (sidelock_open(&sl, NULL) != SIDELOCK_OK) {
        return EXIT_FAILURE;
    }
    for (json_t *order; (order = json_loadf(stdin, JSON_DISABLE_EOF_CHECK, NULL));) {
        const char *call = string_in(order, "call");
        json_t *answer = strcmp(call, "reopen") == 0 ? reopen(&sl) : obey(sl, call, order);
        if (json_dumpf(answer, stdout, JSON_ENCODE_ANY) != 0 || puts("") < 0 || fflush(stdout)) {
            abort();
        }
        json_decref(answer);
        json_decref(order);
    }
    sidelock_close(sl);
    return EXIT_SUCCESS;
}
