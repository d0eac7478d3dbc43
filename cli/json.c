#include "cli/json.h"

#include <jansson.h>
#include <stdlib.h>

#include "cli/output.h"
#include "cli/words.h"
#include "common/text.h"

static void put(json_t *object, const char *key, json_t *value)
{
    output_need(json_object_set_new(object, key, value) == 0 ? object : NULL);
}

static void append(json_t *array, json_t *value)
{
    output_need(json_array_append_new(array, value) == 0 ? array : NULL);
}

/* Returns the new, empty array or object, which its parent owns. */
static json_t *nest(json_t *object, const char *key, json_t *inner)
{
    put(object, key, inner);
    return inner;
}

/* jansson refuses what is not UTF-8, and a foreign holder's name may be anything. */
static json_t *string_of(const char *text)
{
    char *repaired = output_need(strdup(text));
    text_repair_utf8(repaired, strlen(repaired));
    json_t *string = json_string(repaired);
    free(repaired);
    return string;
}

static void put_text(json_t *object, const char *key, const char *text)
{
    put(object, key, string_of(text));
}

static void put_texts(json_t *object, const char *key, const char *const *texts, size_t count)
{
    json_t *array = nest(object, key, json_array());
    for (size_t i = 0; i < count; i++) {
        append(array, string_of(texts[i]));
    }
}

static void put_number(json_t *object, const char *key, uint64_t number)
{
    put(object, key, json_integer((json_int_t)number));
}

static void put_duration(json_t *object, const char *key, int64_t milliseconds)
{
    put(object, key, milliseconds < 0 ? json_null() : json_integer(milliseconds));
}

/* ASCII, because JSON lets through some characters that steer a terminal. */
static void print_without_end(json_t *object, size_t end_size)
{
    char *text = output_need(json_dumps(object, JSON_COMPACT | JSON_ENSURE_ASCII));
    fwrite(text, 1, strlen(text) - end_size, stdout);
    free(text);
    json_decref(object);
}

static void print(json_t *object)
{
    print_without_end(object, 0);
    putchar('\n');
}

/* Prints an object with one more member, an array, which it leaves open. */
static void begin_listing(json_t *object, const char *key)
{
    put(object, key, json_array());
    print_without_end(object, strlen("]}"));
}

static void print_entry(json_t *entry, bool is_first)
{
    fputs(is_first ? "" : ",", stdout);
    print_without_end(entry, 0);
}

void json_end_listing(bool is_complete)
{
    puts(is_complete ? "]}" : "");
}

static json_t *lease_object(const sidelock_lease_report *lease)
{
    json_t *object = json_object();
    put_texts(object, "names", lease->names, lease->name_count);
    put_text(object, "state", words_lease_state(lease->state));
    put_text(object, "mode", words_mode(lease->mode));
    put_number(object, "permits", lease->permits);
    put_text(object, "owner", lease->owner);
    put_text(object, "client", lease->client);
    put_number(object, "hold_count", lease->hold_count);
    put_number(object, "token", lease->token);
    put_duration(object, "age_ms", lease->age_ms);
    put_duration(object, "valid_for_ms", lease->valid_for_ms);
    put_number(object, "renewals", lease->renewals);
    put_number(object, "waiters", lease->waiters);
    put_text(object, "value", lease->value);
    return object;
}

static json_t *server_object(const sidelock_server_report *server)
{
    json_t *object = json_object();
    put_text(object, "address", server->address);
    put_text(object, "state", words_redis_state(server->state));
    put_text(object, "message", server->message);
    return object;
}

void json_begin_status(const sidelock_status_report *status)
{
    json_t *object = json_object();
    put_text(object, "identity", status->identity);
    put_text(object, "version", status->version);
    put_duration(object, "ttl_ms", status->ttl_ms);

    json_t *redis = nest(object, "redis", json_object());
    put_text(redis, "state", words_redis_state(status->redis->state));
    put_text(redis, "message", status->redis->message);
    put_text(redis, "topology", status->redis->topology);
    put_text(redis, "address", status->redis->address);
    put_duration(redis, "settling_for_ms", status->redis->settling_for_ms);
    json_t *servers = nest(redis, "servers", json_array());
    for (size_t i = 0; i < status->redis->server_count; i++) {
        append(servers, server_object(status->redis->servers[i]));
    }

    put_number(object, "sessions", status->sessions);
    put_number(object, "held", status->held);
    put_number(object, "waiting", status->waiting);
    begin_listing(object, "leases");
}

void json_add_lease(const sidelock_lease_report *lease, bool is_first)
{
    print_entry(lease_object(lease), is_first);
}

static json_t *holder_object(const sidelock_holder_report *holder)
{
    json_t *object = json_object();
    put_text(object, "identity", holder->identity);
    put_text(object, "state", words_holder_state(holder));
    put_number(object, "token", holder->token);
    put_number(object, "hold_count", holder->hold_count);
    put_duration(object, "age_ms", holder->age_ms);
    put_duration(object, "remaining_ttl_ms", holder->remaining_ttl_ms);
    put_text(object, "client", holder->client);
    put_text(object, "value", holder->value);
    return object;
}

static json_t *step_object(const sidelock_deadlock_step *step)
{
    json_t *object = json_object();
    put_text(object, "identity", step->identity);
    put_text(object, "client", step->client);
    put_text(object, "owner", step->owner);
    put_text(object, "holds", step->holds);
    put_text(object, "waits_for", step->waits_for);
    return object;
}

static json_t *lock_object(const sidelock_lock_report *lock)
{
    json_t *object = json_object();
    put_text(object, "name", lock->name);
    put_text(object, "mode", words_mode(lock->mode));
    put_number(object, "permits", lock->permits);
    put(object, "foreign", json_boolean(lock->foreign));
    put_number(object, "holder_count", lock->holder_total);
    json_t *holders = nest(object, "holders", json_array());
    for (size_t i = 0; i < lock->holder_count; i++) {
        append(holders, holder_object(lock->holders[i]));
    }
    put_texts(object, "waiting", lock->waiting, lock->waiting_count);
    json_t *deadlock = lock->deadlock_count > 0 ? nest(object, "deadlock", json_array()) : NULL;
    for (size_t i = 0; i < lock->deadlock_count; i++) {
        append(deadlock, step_object(lock->deadlock[i]));
    }
    return object;
}

void json_print_lock(const sidelock_lock_report *lock)
{
    print(lock_object(lock));
}

void json_begin_list(void)
{
    begin_listing(json_object(), "locks");
}

void json_add_lock(const sidelock_lock_report *lock, bool is_first)
{
    print_entry(lock_object(lock), is_first);
}

static json_t *pod_object(const sidelock_pod_report *pod)
{
    json_t *object = json_object();
    put_text(object, "identity", pod->identity);
    put_text(object, "state", words_pod_state(pod->state));
    put_text(object, "version", pod->version);
    put_duration(object, "ttl_ms", pod->ttl_ms);
    put_duration(object, "settle_ms", pod->settle_ms);
    put_duration(object, "heard_ago_ms", pod->heard_ago_ms);
    put(object, "allow_eviction", json_boolean(pod->allow_eviction));
    put(object, "trust_provider", json_boolean(pod->trust_provider));
    put(object, "redisson", json_boolean(pod->redisson));
    put(object, "is_self", json_boolean(pod->is_self));
    put(object, "is_old_version", json_boolean(pod->is_old_version));
    return object;
}

static void put_top_names(json_t *object, const char *key, const sidelock_top_name *const *names,
                          size_t count)
{
    json_t *array = nest(object, key, json_array());
    for (size_t i = 0; i < count; i++) {
        json_t *entry = json_object();
        put_text(entry, "name", names[i]->name);
        put_duration(entry, "total_ms", names[i]->total_ms);
        put_duration(entry, "doubt_ms", names[i]->doubt_ms);
        put_duration(entry, "longest_ms", names[i]->longest_ms);
        put_number(entry, "count", names[i]->count);
        put_number(entry, "failed", names[i]->failed);
        put_number(entry, "ongoing", names[i]->ongoing);
        append(array, entry);
    }
}

void json_print_top(const sidelock_top_report *report)
{
    json_t *object = json_object();
    put_duration(object, "period_ms", report->period_ms);
    put_top_names(object, "waited", report->waited, report->waited_count);
    put_top_names(object, "held", report->held, report->held_count);
    print(object);
}

void json_print_pods(const sidelock_pods_report *report)
{
    json_t *object = json_object();
    put_number(object, "pod_count", report->pod_total);
    json_t *pods = nest(object, "pods", json_array());
    for (size_t i = 0; i < report->pod_count; i++) {
        append(pods, pod_object(report->pods[i]));
    }
    print(object);
}

void json_print_diagnosis(const sidelock_diagnosis *diagnosis)
{
    json_t *object = json_object();
    json_t *findings = nest(object, "findings", json_array());
    for (size_t i = 0; i < diagnosis->finding_count; i++) {
        const sidelock_finding *finding = diagnosis->findings[i];
        json_t *entry = json_object();
        put_text(entry, "subject", finding->subject);
        put_text(entry, "severity", words_severity(finding->severity));
        put_text(entry, "detail", finding->detail);
        put_text(entry, "remedy", finding->remedy);
        append(findings, entry);
    }
    print(object);
}

void json_print_revoked(const char *name, uint32_t count)
{
    json_t *object = json_object();
    put_text(object, "name", name);
    put_number(object, "revoked", count);
    print(object);
}

void json_print_unavailable(const char *cause)
{
    json_t *object = json_object();
    put_text(object, "unavailable", cause);
    print(object);
}
