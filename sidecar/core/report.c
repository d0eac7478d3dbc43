/* Describes the leases for Status. */
#include "sidecar/core/catalog.h"
#include "sidecar/core/lease.h"
#include "sidecar/core/lock.h"
#include "sidecar/core/queue.h"

static void describe(const struct lease *lease, struct core_lease_report *report, nanos now)
{
    for (size_t i = 0; i < lease->claim_count; i++) {
        report->names[i] = lock_name(lease->claims[i].lock);
    }
    report->name_count = lease->claim_count;
    report->owner = lease_owner(lease);
    report->value = lease_value(lease);
    report->client = (struct text){lease->session->client, lease->session->client_size};
    report->age = now - lease->since;

    const struct queue *queue = lease->claims[0].lock->queue;
    const struct grant *grant = lease->wait ? NULL : lease->claims[0].grant;
    bool held = lease->state == LEASE_HELD;
    report->state = held ? CORE_LEASE_HELD : lease->wait ? CORE_LEASE_WAITING : CORE_LEASE_LOST;
    report->is_resuming = lease->wait && lease->is_resumed;
    report->waiters = queue ? queue->waiter_count : 0;
    report->capacity = lease->state == LEASE_OVER ? 0 : lease_capacity(lease);
    report->hold_count = grant ? lease_hold_count(lease) : 0;
    report->renewals = grant ? grant->renewals : 0;
    report->token = lease->wait ? 0 : lease->token;
    nanos limit = lease->limits ? lease->limits->end : NEVER;
    report->valid_for = held ? clock_min(lease_end(lease), limit) - now : 0;
}

bool core_report_lease(const struct core *core, uint64_t *cursor, struct core_lease_report *report,
                       nanos now)
{
    while (*cursor < core->catalog.count) {
        const struct lease *lease = catalog_at(&core->catalog, (*cursor)++);
        if (lease && !lease_is_releasing(lease)) {
            describe(lease, report, now);
            return true;
        }
    }
    return false;
}

const struct store_load *core_load(const struct core *core)
{
    return &core->load;
}

size_t core_memory_owed(const struct core *core)
{
    size_t count = core->load.operations.count + core->stats.releasing + core->stats.closed;
    size_t to_come = count > core->operations ? count - core->operations : 0;
    /* The memory that is freed when a lease's wait ends is enough for one grant. So only its
     * further names count. */
    size_t size = to_come * sizeof(struct operation) + core->further_names * sizeof(struct grant) +
                  core->note_bytes;
    return size + size / 8; /* the most by which the allocator rounds up */
}
