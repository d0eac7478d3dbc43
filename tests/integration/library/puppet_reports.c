#include <string.h>

#include "tests/integration/library/puppet.h"

/* Each names a JSON field after the C field that it copies. */
#define NUMBER(to, from, field)                                                                    \
    json_object_set_new(to, #field, json_integer((json_int_t)(from)->field))
#define STRING(to, from, field) json_object_set_new(to, #field, json_string((from)->field))
#define ARRAY(to, from, field, count, convert)                                                     \
    do {                                                                                           \
        json_t *array = json_array();                                                              \
        for (size_t i = 0; i < (from)->count; i++) {                                               \
            json_array_append_new(array, convert((from)->field[i]));                               \
        }                                                                                          \
        json_object_set_new(to, #field, array);                                                    \
    } while (0)

static json_t *lease_to_json(const sidelock_lease_report *lease)
{
    json_t *to = json_object();
    ARRAY(to, lease, names, name_count, json_string);
    NUMBER(to, lease, state);
    NUMBER(to, lease, mode);
    NUMBER(to, lease, permits);
    NUMBER(to, lease, hold_count);
    STRING(to, lease, owner);
    STRING(to, lease, client);
    NUMBER(to, lease, token);
    NUMBER(to, lease, age_ms);
    NUMBER(to, lease, valid_for_ms);
    NUMBER(to, lease, renewals);
    NUMBER(to, lease, waiters);
    return to;
}

static json_t *status_to_json(const sidelock_status_report *status)
{
    json_t *to = json_object();
    STRING(to, status, identity);
    STRING(to, status, version);
    NUMBER(to, status, ttl_ms);
    NUMBER(to, status->redis, state);
    STRING(to, status->redis, message);
    STRING(to, status->redis, topology);
    STRING(to, status->redis, address);
    NUMBER(to, status->redis, settling_for_ms);
    NUMBER(to, status, sessions);
    NUMBER(to, status, held);
    NUMBER(to, status, waiting);
    ARRAY(to, status, leases, lease_count, lease_to_json);
    return to;
}

static json_t *holder_to_json(const sidelock_holder_report *holder)
{
    json_t *to = json_object();
    STRING(to, holder, identity);
    NUMBER(to, holder, token);
    NUMBER(to, holder, hold_count);
    NUMBER(to, holder, revoked);
    NUMBER(to, holder, gone);
    NUMBER(to, holder, age_ms);
    NUMBER(to, holder, remaining_ttl_ms);
    return to;
}

static json_t *lock_to_json(const sidelock_lock_report *lock)
{
    json_t *to = json_object();
    STRING(to, lock, name);
    NUMBER(to, lock, mode);
    NUMBER(to, lock, permits);
    NUMBER(to, lock, foreign);
    NUMBER(to, lock, holder_total);
    ARRAY(to, lock, holders, holder_count, holder_to_json);
    ARRAY(to, lock, waiting, waiting_count, json_string);
    return to;
}

static json_t *list_to_json(const sidelock_list_report *list)
{
    json_t *to = json_object();
    ARRAY(to, list, locks, lock_count, lock_to_json);
    return to;
}

static json_t *pod_to_json(const sidelock_pod_report *pod)
{
    json_t *to = json_object();
    STRING(to, pod, identity);
    NUMBER(to, pod, state);
    STRING(to, pod, version);
    NUMBER(to, pod, ttl_ms);
    NUMBER(to, pod, is_self);
    return to;
}

static json_t *pods_to_json(const sidelock_pods_report *roster)
{
    json_t *to = json_object();
    ARRAY(to, roster, pods, pod_count, pod_to_json);
    return to;
}

static json_t *finding_to_json(const sidelock_finding *finding)
{
    json_t *to = json_object();
    STRING(to, finding, subject);
    NUMBER(to, finding, severity);
    STRING(to, finding, detail);
    STRING(to, finding, remedy);
    return to;
}

static json_t *diagnosis_to_json(const sidelock_diagnosis *diagnosis)
{
    json_t *to = json_object();
    ARRAY(to, diagnosis, findings, finding_count, finding_to_json);
    return to;
}

static json_t *answer(sidelock_result result, void *report, json_t *fields)
{
    sidelock_free(report);
    return with_result(result, fields ? fields : json_object());
}

/* One watch, opened by the first order and closed by one with no name. */
static json_t *watch_next(sidelock *sl, const json_t *order)
{
    static sidelock_watch *watch;
    const char *name = string_in(order, "name");
    if (!name) {
        sidelock_watch_close(watch);
        watch = NULL;
        return json_null();
    }
    sidelock_lock_report *lock = NULL;
    sidelock_result result = watch ? SIDELOCK_OK : sidelock_watch_open(sl, name, &watch);
    if (result == SIDELOCK_OK) {
        result = sidelock_watch_next(watch, number_in(order, "wait_ms"), &lock);
    }
    return answer(result, lock, lock ? lock_to_json(lock) : NULL);
}

static bool count_leases(void *count, const sidelock_status_report *part)
{
    *(json_int_t *)count += (json_int_t)part->lease_count;
    return true;
}

static bool count_locks(void *count, const sidelock_list_report *part)
{
    *(json_int_t *)count += (json_int_t)part->lock_count;
    return true;
}

json_t *obey_report(sidelock *sl, const char *call, const json_t *order)
{
    const char *name = string_in(order, "name");
    if (strcmp(call, "status") == 0 || strcmp(call, "ping") == 0) {
        sidelock_status_report *status;
        sidelock_result result = (*call == 's' ? sidelock_status : sidelock_ping)(sl, &status);
        return answer(result, status, status ? status_to_json(status) : NULL);
    }
    if (strcmp(call, "status_each") == 0 || strcmp(call, "list_each") == 0) {
        json_int_t count = 0;
        sidelock_result result = *call == 's' ? sidelock_status_each(sl, count_leases, &count)
                                              : sidelock_list_each(sl, NULL, count_locks, &count);
        return with_result(result, json_pack("{sI}", "count", count));
    }
    if (strcmp(call, "inspect") == 0) {
        sidelock_lock_report *lock;
        sidelock_result result = sidelock_inspect(sl, name, &lock);
        return answer(result, lock, lock ? lock_to_json(lock) : NULL);
    }
    if (strcmp(call, "list") == 0) {
        sidelock_list_report *list;
        sidelock_result result = sidelock_list(sl, string_in(order, "prefix"), &list);
        return answer(result, list, list ? list_to_json(list) : NULL);
    }
    if (strcmp(call, "top") == 0) {
        sidelock_top_report *top;
        sidelock_result result = sidelock_top(sl, 0, &top);
        return answer(result, top, NULL);
    }
    if (strcmp(call, "pods") == 0) {
        sidelock_pods_report *roster;
        sidelock_result result = sidelock_pods(sl, &roster);
        return answer(result, roster, roster ? pods_to_json(roster) : NULL);
    }
    if (strcmp(call, "forget_old_version") == 0) {
        return with_result(sidelock_forget_old_version(sl, NULL), json_object());
    }
    if (strcmp(call, "diagnose") == 0) {
        sidelock_diagnosis *diagnosis;
        sidelock_result result = sidelock_diagnose(sl, &diagnosis);
        return answer(result, diagnosis, diagnosis ? diagnosis_to_json(diagnosis) : NULL);
    }
    if (strcmp(call, "revoke") == 0) {
        uint32_t count;
        sidelock_result result = sidelock_revoke(sl, name, number_in(order, "if_token"), &count);
        return with_result(result, json_pack("{si}", "revoked", (int)count));
    }
    return strcmp(call, "watch") == 0 ? watch_next(sl, order) : NULL;
}
