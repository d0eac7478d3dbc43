#include "sidecar/core/report.h"

#include "sidecar/core/lease.h"
#include "sidecar/core/lock.h"
#include "sidecar/core/queue.h"
#include "sidecar/process/must.h"

/* A free slot holds the number of the next free one, from 1, made odd as no pointer is. */
union report_slot {
    struct lease *lease;
    uintptr_t next_free;
};

enum {
    SMALLEST_CAPACITY = 256
};

void report_add(struct core *core, struct lease *lease)
{
    if (core->first_free_slot) {
        lease->slot = core->first_free_slot - 1;
        core->first_free_slot = (uint32_t)(core->slots[lease->slot].next_free >> 1);
    } else {
        if (core->slot_count == core->slot_capacity) {
            core->slot_capacity = core->slot_capacity ? core->slot_capacity * 2 : SMALLEST_CAPACITY;
            core->slots =
                must_allocate(realloc(core->slots, core->slot_capacity * sizeof *core->slots));
        }
        lease->slot = core->slot_count++;
    }
    core->slots[lease->slot].lease = lease;
    core->slots_used++;
}

void report_remove(struct core *core, struct lease *lease)
{
    core->slots[lease->slot].next_free = (uintptr_t)core->first_free_slot << 1 | 1;
    core->first_free_slot = lease->slot + 1;
    if (--core->slots_used == 0 && core->slot_capacity > SMALLEST_CAPACITY) {
        free(core->slots);
        core->slots = NULL;
        core->slot_count = core->slot_capacity = core->first_free_slot = 0;
    }
}

static void describe(const struct lease *lease, struct core_lease_report *report, nanos now)
{
    for (size_t i = 0; i < lease->claim_count; i++) {
        report->names[i] = lock_name(lease->claims[i].lock);
    }
    report->name_count = lease->claim_count;
    report->owner = lease_owner(lease);
    report->client = (struct text){lease->session->client, lease->session->client_size};
    report->age = now - lease->since;

    const struct queue *queue = lease->claims[0].lock->queue;
    const struct grant *grant = lease->wait ? NULL : lease->claims[0].grant;
    bool held = lease->state == LEASE_HELD;
    report->state = held ? CORE_LEASE_HELD : lease->wait ? CORE_LEASE_WAITING : CORE_LEASE_LOST;
    report->waiters = queue ? queue->waiter_count : 0;
    report->capacity = grant ? grant->capacity : lease->wait ? lease->wait->terms.capacity : 0;
    report->hold_count = grant ? lease_hold_count(lease) : 0;
    report->renewals = grant ? grant->renewals : 0;
    report->token = lease->wait ? 0 : lease->token;
    nanos limit = lease->limits ? lease->limits->end : NEVER;
    report->valid_for = held ? clock_min(lease_end(lease), limit) - now : 0;
}

bool core_report_lease(const struct core *core, uint64_t *cursor, struct core_lease_report *report,
                       nanos now)
{
    while (*cursor < core->slot_count) {
        union report_slot slot = core->slots[(*cursor)++];
        if (!(slot.next_free & 1) && slot.lease->state != LEASE_RELEASING) {
            describe(slot.lease, report, now);
            return true;
        }
    }
    return false;
}
