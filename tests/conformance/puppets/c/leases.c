#include <pthread.h>
#include <stdlib.h>

#include "tests/conformance/puppets/c/puppet.h"

struct record {
    json_int_t id; /* of the lock call */
    uint64_t request;
    sidelock_lease lease;
    struct record *earlier;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t answered = PTHREAD_COND_INITIALIZER;
static struct record *latest;

static struct record *add_record(const json_t *order)
{
    struct record *record = calloc(1, sizeof(*record));
    if (!record) {
        abort();
    }
    record->id = number_in(order, "id");
    pthread_mutex_lock(&mutex);
    record->earlier = latest;
    latest = record;
    pthread_mutex_unlock(&mutex);
    return record;
}

static struct record find_record(json_int_t id)
{
    pthread_mutex_lock(&mutex);
    const struct record *record = latest;
    while (record && record->id != id) {
        record = record->earlier;
    }
    struct record found = record ? *record : (struct record){0};
    pthread_mutex_unlock(&mutex);
    return found;
}

/* The thread that was granted the lease may not have noted it yet. */
static json_int_t await_call_of(const sidelock_lease *lease)
{
    pthread_mutex_lock(&mutex);
    const struct record *record = latest;
    while (!record || record->lease.id != lease->id) {
        if (!record) {
            pthread_cond_wait(&answered, &mutex);
        }
        record = record ? record->earlier : latest;
    }
    pthread_mutex_unlock(&mutex);
    return record->id;
}

void forget_leases(void)
{
    while (latest) {
        struct record *record = latest;
        latest = record->earlier;
        free(record);
    }
}

static void answer_lock(struct record *record, sidelock_result result, sidelock_lease lease)
{
    pthread_mutex_lock(&mutex);
    record->lease = lease;
    answer(record->id, result, json_pack("{sI}", "token", (json_int_t)lease.token));
    pthread_cond_broadcast(&answered);
    pthread_mutex_unlock(&mutex);
}

enum {
    NAMES_MAX = 128
};

static sidelock_lock_options options_in(const json_t *order, const char *names[NAMES_MAX])
{
    const json_t *given = json_object_get(order, "names");
    size_t count = json_array_size(given);
    for (size_t i = 0; i < NAMES_MAX; i++) {
        names[i] = json_string_value(json_array_get(given, i));
    }
    const char *owner = string_in(order, "owner");
    return (sidelock_lock_options){
        .size = sizeof(sidelock_lock_options),
        .owner = owner ? owner : "",
        .more_names = names + 1,
        .more_name_count = count > 0 ? count - 1 : 0,
        .shared = flag_in(order, "shared"),
        .permits = (uint32_t)number_in(order, "permits"),
        .max_hold_ms = number_in(order, "max_hold_ms"),
        .min_hold_ms = number_in(order, "min_hold_ms"),
        .crash_delay_ms = number_in(order, "crash_delay_ms"),
        .value = string_in(order, "value"),
        .once_ms = number_in(order, "once_ms"),
    };
}

void call_lock(sidelock *handle, const json_t *order)
{
    const char *names[NAMES_MAX];
    sidelock_lock_options options = options_in(order, names);
    struct record *record = add_record(order);
    sidelock_lease lease;
    sidelock_result result =
        sidelock_lock(handle, names[0], number_in(order, "wait_ms"), &options, &lease);
    answer_lock(record, result, lease);
}

void call_lock_async(sidelock *handle, const json_t *order)
{
    const char *names[NAMES_MAX];
    sidelock_lock_options options = options_in(order, names);
    struct record *record = add_record(order);
    uint64_t request = 0;
    sidelock_result result =
        sidelock_lock_async(handle, names[0], SIDELOCK_FOREVER, &options, record, &request);
    pthread_mutex_lock(&mutex);
    record->request = request;
    pthread_mutex_unlock(&mutex);
    if (result != SIDELOCK_OK) {
        answer_lock(record, result, (sidelock_lease){0});
    }
}

void cancel_lock(sidelock *handle, json_int_t id)
{
    sidelock_cancel(handle, find_record(id).request);
}

static sidelock_lease lease_in(const json_t *order)
{
    return find_record(number_in(order, "lease")).lease;
}

void call_unlock(sidelock *handle, const json_t *order)
{
    sidelock_lease lease = lease_in(order);
    if (flag_in(order, "succeeded")) {
        sidelock_mark_done(handle, &lease);
    }
    answer(number_in(order, "id"), sidelock_unlock(handle, &lease), NULL);
}

void call_downgrade(sidelock *handle, const json_t *order)
{
    sidelock_lease lease = lease_in(order);
    answer(number_in(order, "id"), sidelock_downgrade(handle, &lease), NULL);
}

void call_state(sidelock *handle, const json_t *order)
{
    sidelock_lease lease = lease_in(order);
    json_int_t valid_for_ms = sidelock_valid_for(handle, &lease);
    bool held = sidelock_held(handle, &lease);
    answer(number_in(order, "id"), SIDELOCK_OK,
           json_pack("{sb sI}", "held", held, "valid_for_ms", valid_for_ms));
}

void report_events(sidelock *handle)
{
    static const char *const reasons[] = {
        [SIDELOCK_LOSS_UNCONFIRMED] = "unconfirmed",
        [SIDELOCK_LOSS_GONE] = "gone",
        [SIDELOCK_LOSS_MAX_HOLD] = "max_hold",
        [SIDELOCK_LOSS_REVOKED] = "revoked",
    };
    for (sidelock_event event; sidelock_next_event(handle, &event);) {
        if (event.type == SIDELOCK_EVENT_LOCK) {
            answer_lock(event.context, event.result, event.lease);
        } else {
            write_line(json_pack("{sI ss? sI}", "lost", await_call_of(&event.lease), "reason",
                                 reasons[event.loss], "stop_within_ms",
                                 (json_int_t)event.stop_within_ms));
        }
    }
}
