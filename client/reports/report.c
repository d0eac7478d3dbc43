#include "client/reports/report.h"

#include <stdlib.h>

#include "client/thread.h"

/* The enums of the public header have the numbers of the API's, so casts convert them. */

#define REPORT_SIZE_MAX ((size_t)1 << 30)

struct report *report_new(void)
{
    struct report *report = calloc(1, sizeof *report);
    if (report) {
        arena_init(&report->arena, REPORT_SIZE_MAX);
    }
    return report;
}

void sidelock_free(void *report)
{
    struct report *whole = report;
    if (whole) {
        buffer_free(&whole->items);
        arena_reset(&whole->arena);
        free(whole);
    }
}

void *report_finish(struct report *report, sidelock_result *result)
{
    if (*result == SIDELOCK_OK && (!report || report->incomplete)) {
        *result = FAIL(SIDELOCK_UNAVAILABLE, "the report needs over 1 GiB, or more memory than "
                                             "this process has; ask for less");
    }
    if (*result != SIDELOCK_OK) {
        sidelock_free(report);
        return NULL;
    }
    return report;
}

static void *allocate(struct report *report, size_t size)
{
    void *memory = arena_allocate(&report->arena, size);
    report->incomplete |= !memory;
    return memory;
}

static const void *copy(struct report *report, const void *value, size_t size)
{
    void *memory = allocate(report, size);
    return memory ? memcpy(memory, value, size) : NULL;
}

static const char *string(struct report *report, ProtobufCBinaryData field)
{
    char *memory = allocate(report, field.len + 1);
    if (!memory) {
        return "";
    }
    memcpy(memory, wire_to_text(field).data, field.len);
    memory[field.len] = '\0';
    return memory;
}

static const char *const *strings(struct report *report, const ProtobufCBinaryData *fields,
                                  size_t count)
{
    const char **array = allocate(report, count * sizeof(char *));
    for (size_t i = 0; array && i < count; i++) {
        array[i] = string(report, fields[i]);
    }
    return array;
}

static int64_t milliseconds(const Google__Protobuf__Duration *field)
{
    return to_milliseconds(wire_to_duration(field, -1));
}

static void add_item(struct report *report, const void *value, size_t size)
{
    const void *item = copy(report, value, size);
    report->incomplete |= !buffer_append(&report->items, &item, sizeof item);
}

static void *items(const struct report *report, size_t *count)
{
    *count = buffer_size(&report->items) / sizeof(void *);
    return buffer_data(&report->items);
}

static const sidelock_server_report *const *servers_from(struct report *report,
                                                         const Sidelock__V1__RedisStatus *redis)
{
    const sidelock_server_report **array = allocate(report, redis->n_servers * sizeof(void *));
    for (size_t i = 0; array && i < redis->n_servers; i++) {
        const Sidelock__V1__ServerStatus *from = redis->servers[i];
        sidelock_server_report server = {
            .address = string(report, from->address),
            .state = (sidelock_redis_state)from->state,
            .message = string(report, from->message),
        };
        array[i] = copy(report, &server, sizeof server);
    }
    return array;
}

void report_set_totals(struct report *report, const Sidelock__V1__StatusResponse *page)
{
    static const Sidelock__V1__RedisStatus unknown = SIDELOCK__V1__REDIS_STATUS__INIT;
    const Sidelock__V1__RedisStatus *from = page->redis ? page->redis : &unknown;
    sidelock_redis_report redis = {
        .state = (sidelock_redis_state)from->state,
        .message = string(report, from->message),
        .topology = string(report, from->topology),
        .address = string(report, from->address),
        .settling_for_ms = milliseconds(from->settling_for),
        .servers = servers_from(report, from),
        .server_count = from->n_servers,
    };
    report->as.status = (sidelock_status_report){
        .identity = string(report, page->identity),
        .version = string(report, page->version),
        .ttl_ms = milliseconds(page->ttl),
        .redis = copy(report, &redis, sizeof redis),
        .sessions = page->sessions,
        .held = page->held,
        .waiting = page->waiting,
    };
}

void report_add_leases(struct report *report, const Sidelock__V1__StatusResponse *page)
{
    for (size_t i = 0; i < page->n_leases; i++) {
        const Sidelock__V1__LeaseStatus *from = page->leases[i];
        sidelock_lease_report lease = {
            .names = strings(report, from->names, from->n_names),
            .name_count = from->n_names,
            .state = (sidelock_lease_state)from->state,
            .mode = (sidelock_mode)from->mode,
            .permits = from->permits,
            .hold_count = from->hold_count,
            .owner = string(report, from->owner),
            .client = string(report, from->client),
            .token = from->token,
            .age_ms = milliseconds(from->age),
            .valid_for_ms = milliseconds(from->valid_for),
            .renewals = from->renewals,
            .waiters = from->waiters,
            .value = string(report, from->value),
        };
        add_item(report, &lease, sizeof lease);
    }
    report->as.status.leases = items(report, &report->as.status.lease_count);
}

static const sidelock_holder_report *holder_from(struct report *report,
                                                 const Sidelock__V1__Holder *from)
{
    sidelock_holder_report holder = {
        .identity = string(report, from->identity),
        .token = from->token,
        .hold_count = from->hold_count,
        .revoked = from->revoked,
        .gone = from->gone,
        .age_ms = milliseconds(from->age),
        .remaining_ttl_ms = milliseconds(from->remaining_ttl),
        .value = string(report, from->value),
        .client = string(report, from->client),
        .done = from->done,
    };
    return copy(report, &holder, sizeof holder);
}

static const sidelock_deadlock_step *const *deadlock_from(struct report *report,
                                                          const Sidelock__V1__Lock *lock)
{
    const sidelock_deadlock_step **steps = allocate(report, lock->n_deadlock * sizeof(void *));
    for (size_t i = 0; steps && i < lock->n_deadlock; i++) {
        const Sidelock__V1__DeadlockStep *from = lock->deadlock[i];
        sidelock_deadlock_step step = {
            .identity = string(report, from->identity),
            .client = string(report, from->client),
            .owner = string(report, from->owner),
            .holds = string(report, from->holds),
            .waits_for = string(report, from->waits_for),
        };
        steps[i] = copy(report, &step, sizeof step);
    }
    return steps;
}

static sidelock_lock_report lock_from(struct report *report, const Sidelock__V1__Lock *from)
{
    const sidelock_holder_report **holders = allocate(report, from->n_holders * sizeof(void *));
    for (size_t i = 0; holders && i < from->n_holders; i++) {
        holders[i] = holder_from(report, from->holders[i]);
    }
    return (sidelock_lock_report){
        .name = string(report, from->name),
        .mode = (sidelock_mode)from->mode,
        .permits = from->permits,
        .foreign = from->foreign,
        .holder_total = from->holder_count,
        .holders = holders,
        .holder_count = from->n_holders,
        .waiting = strings(report, from->waiting, from->n_waiting),
        .waiting_count = from->n_waiting,
        .deadlock = deadlock_from(report, from),
        .deadlock_count = from->n_deadlock,
    };
}

void report_set_lock(struct report *report, const Sidelock__V1__Lock *lock)
{
    report->as.lock = lock_from(report, lock);
}

void report_add_locks(struct report *report, const Sidelock__V1__ListResponse *page)
{
    for (size_t i = 0; i < page->n_locks; i++) {
        sidelock_lock_report lock = lock_from(report, page->locks[i]);
        add_item(report, &lock, sizeof lock);
    }
}

static int by_name(const void *a, const void *b)
{
    return strcmp((*(const sidelock_lock_report *const *)a)->name,
                  (*(const sidelock_lock_report *const *)b)->name);
}

/* A scan of Redis may give a name twice. */
void report_sort_locks(struct report *report)
{
    size_t count;
    const sidelock_lock_report **locks = items(report, &count);
    if (report->incomplete || count == 0) {
        return;
    }
    qsort(locks, count, sizeof(void *), by_name);
    size_t kept = 1;
    for (size_t i = 1; i < count; i++) {
        if (by_name(&locks[kept - 1], &locks[i]) != 0) {
            locks[kept++] = locks[i];
        }
    }
    report->as.list = (sidelock_list_report){locks, kept};
}

static const sidelock_top_name *const *top_names(struct report *report,
                                                 Sidelock__V1__TopName *const *names, size_t count)
{
    const sidelock_top_name **array = allocate(report, count * sizeof(void *));
    for (size_t i = 0; array && i < count; i++) {
        const Sidelock__V1__TopName *from = names[i];
        sidelock_top_name name = {
            .name = string(report, from->name),
            .total_ms = milliseconds(from->total),
            /* Rounded up, as 0 says that all is exact. */
            .doubt_ms = to_milliseconds(
                clock_after(clock_max(wire_to_duration(from->doubt, 0), 0), MILLISECOND - 1)),
            .longest_ms = milliseconds(from->longest),
            .count = from->count,
            .failed = from->failed,
            .ongoing = from->ongoing,
        };
        array[i] = copy(report, &name, sizeof name);
    }
    return array;
}

void report_set_top(struct report *report, const Sidelock__V1__TopResponse *response)
{
    report->as.top = (sidelock_top_report){
        .period_ms = milliseconds(response->period),
        .waited = top_names(report, response->waited, response->n_waited),
        .waited_count = response->n_waited,
        .held = top_names(report, response->held, response->n_held),
        .held_count = response->n_held,
    };
}

void report_set_pods(struct report *report, const Sidelock__V1__PodsResponse *response)
{
    for (size_t i = 0; i < response->n_pods; i++) {
        const Sidelock__V1__Pod *from = response->pods[i];
        sidelock_pod_report pod = {
            .identity = string(report, from->identity),
            .state = (sidelock_pod_state)from->state,
            .version = string(report, from->version),
            .ttl_ms = milliseconds(from->ttl),
            .settle_ms = milliseconds(from->settle),
            .heard_ago_ms = milliseconds(from->heard_ago),
            .allow_eviction = from->allow_eviction,
            .trust_provider = from->trust_provider,
            .redisson = from->redisson,
            .is_self = from->is_self,
            .is_old_version = from->is_old_version,
        };
        add_item(report, &pod, sizeof pod);
    }
    report->as.pods.pods = items(report, &report->as.pods.pod_count);
    report->as.pods.pod_total = response->pod_count;
}

void report_set_findings(struct report *report, const Sidelock__V1__DiagnoseResponse *response)
{
    for (size_t i = 0; i < response->n_findings; i++) {
        const Sidelock__V1__Finding *from = response->findings[i];
        sidelock_finding finding = {
            .subject = string(report, from->subject),
            .severity = (sidelock_severity)from->severity,
            .detail = string(report, from->detail),
            .remedy = string(report, from->remedy),
        };
        add_item(report, &finding, sizeof finding);
    }
    report->as.diagnosis.findings = items(report, &report->as.diagnosis.finding_count);
}
