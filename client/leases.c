#include <stdlib.h>

#include "client/handle.h"

/* A wire id is the lease's id with a count of its repeats in the bits above. */
#define WIRE_ID_STEP ((uint64_t)1 << 52)

/* How old the last look at the socket may be for an answer about a lease. */
#define FRESH_FOR (5 * MILLISECOND)

void leases_init(struct leases *leases)
{
    *leases = (struct leases){0};
    list_init(&leases->held);
    list_init(&leases->to_resume);
    list_init(&leases->stopping);
    list_init(&leases->spent);
    list_init(&leases->to_release);
    list_init(&leases->released);
}

static struct lease *lease_of(struct id_entry *entry)
{
    return entry ? CONTAINER_OF(entry, struct lease, entry) : NULL;
}

void leases_free(sidelock *sl)
{
    while (sl->leases.by_id.first) {
        lease_free(sl, lease_of(sl->leases.by_id.first));
    }
    timers_free(&sl->leases.timers);
}

static bool is_in_use(enum lease_state state)
{
    return state == LEASE_HELD || state == LEASE_LOST;
}

static void set_state(struct leases *leases, struct lease *lease, enum lease_state state, nanos due)
{
    leases->in_use -= is_in_use(lease->state);
    leases->reentries -= is_in_use(lease->state) && lease->reentry;
    leases->spent_count -= lease->state == LEASE_SPENT;
    leases->unlocked_count -= lease->state == LEASE_UNLOCKED;
    list_remove(&lease->link);
    lease->state = state;
    leases->in_use += is_in_use(state);
    leases->reentries += is_in_use(state) && lease->reentry;
    leases->spent_count += state == LEASE_SPENT;
    leases->unlocked_count += state == LEASE_UNLOCKED;
    if (state == LEASE_HELD || leases->latest == lease) {
        leases->latest = state == LEASE_HELD ? lease : NULL;
    }
    struct list *lists[] = {[LEASE_HELD] = &leases->held,
                            [LEASE_LOST] = &leases->stopping,
                            [LEASE_SPENT] = &leases->spent,
                            [LEASE_UNLOCKED] = &leases->released};
    if (lists[state]) {
        list_append(lists[state], &lease->link);
    }
    timers_set(&leases->timers, &lease->timer, due);
}

struct lease *lease_new(sidelock *sl, struct terms *terms, void *context)
{
    /* One count for the process, so that no handle takes another's lease for its own. */
    static _Atomic uint64_t last_id;
    uint64_t id = atomic_fetch_add(&last_id, 1) + 1;

    struct lease *lease = malloc(sizeof *lease);
    if (lease) {
        *lease = (struct lease){.entry.id = id,
                                .wire_id = id,
                                .terms = terms,
                                .context = context,
                                .limit = VALIDITY_ENDLESS};
        list_init(&lease->link);
        event_init(&lease->loss_event, SIDELOCK_EVENT_LOSS);
    }
    if (lease && timers_add(&sl->leases.timers, &lease->timer)) {
        if (id_map_add(&sl->leases.by_id, &lease->entry)) {
            return lease;
        }
        timers_remove(&sl->leases.timers, &lease->timer);
    }
    free(lease);
    free(terms);
    return NULL;
}

void lease_free(sidelock *sl, struct lease *lease)
{
    if (lease->call) {
        call_discard(sl, lease->call);
    }
    set_state(&sl->leases, lease, LEASE_WAITING, lease->timer.at);
    timers_remove(&sl->leases.timers, &lease->timer);
    id_map_remove(&sl->leases.by_id, &lease->entry);
    list_remove(&lease->loss_event.link);
    free(lease->receipt.data);
    free(lease->loss_message);
    free(lease->terms);
    free(lease);
}

struct lease *leases_find(const sidelock *sl, uint64_t id)
{
    return lease_of(id_map_find(&sl->leases.by_id, id));
}

void lease_renumber(struct lease *lease)
{
    lease->wire_id += WIRE_ID_STEP;
    lease->session = 0;
}

bool lease_has_exclusive_twin(const sidelock *sl, const struct lease *lease)
{
    if (sl->leases.reentries == 0) {
        return false;
    }
    for (struct id_entry *entry = sl->leases.by_id.first; entry; entry = id_map_next(entry)) {
        const struct lease *other = lease_of(entry);
        if (other != lease && is_in_use(other->state) && lease_is_exclusive(other) &&
            terms_overlap(lease->terms, other->terms)) {
            return true;
        }
    }
    return false;
}

bool lease_has_stopping_twin(const sidelock *sl, const struct lease *lease)
{
    if (sl->leases.reentries == 0 && !lease->reentry) {
        return false;
    }
    const struct list *stopping = &sl->leases.stopping;
    for (struct list *link = stopping->next; link != stopping; link = link->next) {
        const struct lease *other = CONTAINER_OF(link, struct lease, link);
        if (other->session != sl->link.session && terms_overlap(lease->terms, other->terms)) {
            return true;
        }
    }
    return false;
}

static void make_release_due(struct leases *leases, struct lease *lease)
{
    list_remove(&lease->link);
    list_append(lease->reentry ? leases->to_release.next : &leases->to_release, &lease->link);
}

/* A session that knows it would go on renewing it, unless it has been sent the release. */
static void forget_unlocked(sidelock *sl, struct lease *lease)
{
    releases_send_once(sl, lease);
    lease_free(sl, lease);
}

void lease_keep_unlocked(sidelock *sl, struct lease *lease, bool release_is_sent)
{
    struct leases *leases = &sl->leases;
    if (lease->state == LEASE_HELD && leases->unlocked_count == UNLOCKED_LEASES_MAX) {
        struct list *list = list_empty(&leases->released) ? &leases->to_release : &leases->released;
        forget_unlocked(sl, CONTAINER_OF(list->next, struct lease, link));
    }
    if (lease->call) {
        call_discard(sl, lease->call);
    }
    set_state(leases, lease, LEASE_UNLOCKED, lease_validity(sl, lease).held_until);
    if (release_is_sent) {
        lease->session = 0;
    } else {
        make_release_due(leases, lease);
    }
}

struct validity lease_validity(const sidelock *sl, struct lease *lease)
{
    if (lease->state == LEASE_HELD && lease->confirmed) {
        struct validity best = heartbeats_since(&sl->leases.heartbeats, lease->heartbeats_at_grant);
        lease->validity = validity_later(lease->validity, best);
    }
    return validity_within(lease->validity, lease->limit);
}

static bool keep_receipt(struct lease *lease, ProtobufCBinaryData receipt)
{
    uint8_t *copy = malloc(receipt.len + 1);
    if (copy) {
        memcpy(copy, wire_to_text(receipt).data, receipt.len);
        free(lease->receipt.data);
        lease->receipt = (ProtobufCBinaryData){receipt.len, copy};
    }
    return copy != NULL;
}

const char *lease_accept(sidelock *sl, struct lease *lease, const Sidelock__V1__Lease *grant,
                         nanos asked_at, nanos now)
{
    struct sidecar_clock *clock = &sl->leases.clock;
    sidecar_clock_measure(clock, asked_at, grant->asked_at_boottime_nanos);
    struct validity validity = validity_later(
        lease->validity, validity_from_wire(clock, grant->validity, VALIDITY_NONE, now));
    struct validity limit = validity_within(
        lease->limit, validity_from_wire(clock, grant->limit, VALIDITY_ENDLESS, now));
    nanos held_until = validity_within(validity, limit).held_until;
    if (held_until <= now) {
        return "the grant had run out when it arrived; this process may have been paused";
    }
    /* Without memory, a resumed lease can go on with the receipt that it has. */
    if (!keep_receipt(lease, grant->receipt) && lease->state == LEASE_WAITING) {
        return OUT_OF_MEMORY;
    }
    lease->hand_over_until =
        clock_after(now, clock_max(wire_to_duration(grant->hand_over_time, NEVER), 0));
    lease->validity = validity;
    lease->limit = limit;
    lease->confirmed = true;
    lease->heartbeats_at_grant = sl->leases.heartbeats.received;
    if (lease->state == LEASE_WAITING) {
        lease->token = grant->token;
        lease->reentry = grant->hold_count > 1;
        set_state(&sl->leases, lease, LEASE_HELD, held_until);
    } else {
        timers_set(&sl->leases.timers, &lease->timer, held_until);
    }
    return NULL;
}

void lease_lose(sidelock *sl, struct lease *lease, sidelock_loss loss, struct text message,
                nanos ends_at, nanos now)
{
    if (!is_in_use(lease->state)) {
        return;
    }
    lease->validity =
        validity_within(lease_validity(sl, lease), (struct validity){now, ends_at, NEVER});
    if (lease->state == LEASE_HELD) {
        lease->loss = loss;
        lease->loss_message = message.size > 0 ? strndup(message.data, message.size) : NULL;
        events_push(sl, &lease->loss_event);
    }
    set_state(&sl->leases, lease, LEASE_LOST, lease->validity.ends_at);
}

void leases_hear_loss(sidelock *sl, const Sidelock__V1__Loss *loss, nanos now)
{
    struct lease *lease = leases_find(sl, loss->lease_id % WIRE_ID_STEP);
    if (!lease || lease->wire_id != loss->lease_id) {
        return;
    }
    /* The two enums have the same numbers. A reason from a later version is a loss all the same. */
    sidelock_loss reason = (sidelock_loss)loss->reason;
    if (reason < SIDELOCK_LOSS_UNCONFIRMED || reason > SIDELOCK_LOSS_REVOKED) {
        reason = SIDELOCK_LOSS_GONE;
    }
    nanos ends_at = sidecar_clock_read(&sl->leases.clock, loss->ends_at_boottime_nanos,
                                       wire_to_duration(loss->grace, NEVER), now);
    lease_lose(sl, lease, reason, wire_to_text(loss->message), ends_at, now);
}

struct outcome lease_loss_outcome(const struct lease *lease)
{
    static const char *const usual[] = {
        [SIDELOCK_LOSS_UNCONFIRMED] =
            "the lease ran out with no renewal: the sidecar is gone, frozen or cut off from Redis",
        [SIDELOCK_LOSS_GONE] = "Redis no longer has the lease",
        [SIDELOCK_LOSS_MAX_HOLD] = "the lease reached its max_hold",
        [SIDELOCK_LOSS_REVOKED] = "the lock was revoked",
    };
    return outcome_of(SIDELOCK_LOST, "%s",
                      lease->loss_message ? lease->loss_message : usual[lease->loss]);
}

static void check_clock(sidelock *sl, struct lease *lease, nanos now)
{
    if (lease->state == LEASE_HELD && lease_validity(sl, lease).held_until <= now) {
        bool at_limit = lease->limit.held_until <= lease->validity.held_until;
        lease_lose(sl, lease, at_limit ? SIDELOCK_LOSS_MAX_HOLD : SIDELOCK_LOSS_UNCONFIRMED,
                   text_of(""), NEVER, now);
    }
}

struct lease *leases_look_up(sidelock *sl, const sidelock_lease *value, nanos now)
{
    struct lease *lease = value ? leases_find(sl, value->id) : NULL;
    if (!lease || lease->state == LEASE_WAITING || lease->state == LEASE_UNLOCKED ||
        lease->token != value->token) {
        return NULL;
    }
    /* A process that was paused finds its heartbeats, or its loss, waiting in the socket. */
    if (lease->state == LEASE_HELD &&
        (now - sl->link.read_at > FRESH_FOR || lease_validity(sl, lease).held_until <= now)) {
        link_read(sl);
    }
    check_clock(sl, lease, now);
    return lease;
}

void leases_detach(sidelock *sl)
{
    struct leases *leases = &sl->leases;
    LIST_EACH (link, &leases->held) {
        struct lease *lease = CONTAINER_OF(link, struct lease, link);
        lease->validity = lease_validity(sl, lease);
        lease->confirmed = false;
    }
    list_splice(leases->to_resume.next, &leases->held);
    list_splice(leases->released.next, &leases->to_release);
    LIST_EACH (link, &leases->released) {
        make_release_due(leases, CONTAINER_OF(link, struct lease, link));
    }
}

static void spend(sidelock *sl, struct lease *lease)
{
    struct leases *leases = &sl->leases;
    releases_send_once(sl, lease);
    set_state(leases, lease, LEASE_SPENT, NEVER);
    if (leases->spent_count > SPENT_LEASES_MAX) {
        lease_free(sl, CONTAINER_OF(leases->spent.next, struct lease, link));
    }
}

bool leases_expire_one(sidelock *sl, nanos now)
{
    struct timer *timer = timers_due(&sl->leases.timers, now);
    if (!timer) {
        return false;
    }
    struct lease *lease = CONTAINER_OF(timer, struct lease, timer);
    if (lease->state == LEASE_LOST) {
        spend(sl, lease);
        return true;
    }
    if (lease->state == LEASE_UNLOCKED) {
        forget_unlocked(sl, lease);
        return true;
    }
    check_clock(sl, lease, now);
    if (lease->state == LEASE_HELD) {
        timers_set(&sl->leases.timers, timer, lease_validity(sl, lease).held_until);
    }
    return true;
}
