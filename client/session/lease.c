#include "client/session/lease.h"

#include <stdlib.h>

/* Each of these states forgets its oldest lease beyond this many. */
enum {
    SPENT_OR_RELEASING_MAX = 131072
};

/* --- Requests --- */

void request_drop(struct session *session, struct request *request)
{
    list_remove(&request->due);
    index_set(&session->streams, &request->stream, 0);
}

void request_queue(struct session *session, struct request *request)
{
    request_drop(session, request);
    bool is_release = request->kind == REQUEST_RELEASE;
    if (session->link == LINK_OPEN || (session->link == LINK_DISTRUSTED && is_release)) {
        bool is_wait = !is_release && request_lease(request)->state == LEASE_WAITING;
        list_append(is_wait ? &session->waits : &session->urgent, &request->due);
    }
}

void request_finish(struct session *session, struct request *request, struct outcome outcome)
{
    struct call *call = request->call;
    if (call && call->outcome.result == SIDELOCK_OK) {
        call->outcome = outcome;
    } else {
        outcome_free(&outcome);
    }
    if (call) {
        list_append(call->async ? &session->events : &session->finished, &call->event.link);
    }
    request->call = NULL;
    request->owns_call = false;
    request->give_up_at = NEVER;
}

void request_give_up(struct session *session, struct request *request, const char *cause)
{
    const char *effect =
        request->kind == REQUEST_DOWNGRADE
            ? "the lease is shared, but other holders may not be admitted yet"
        : request_lease(request)->may_repeat
            ? "the lease is over, but the lock stays closed until the sidecar is back, or for a TTL"
            : "the lease is over, but the lock may stay closed for a TTL";
    if (request->call) {
        request_finish(session, request, outcome_of(SIDELOCK_UNAVAILABLE, "%s: %s", effect, cause));
    }
}

/* --- Finding --- */

struct lease *lease_by_id(const struct session *session, uint64_t id)
{
    struct place *place = index_find(&session->ids, id);
    return place ? CONTAINER_OF(place, struct lease, id) : NULL;
}

struct lease *lease_by_wire_id(const struct session *session, uint64_t wire_id)
{
    struct lease *lease = lease_by_id(session, wire_id % WIRE_ID_STEP);
    return lease && lease->wire_id == wire_id ? lease : NULL;
}

static size_t holding_count(const struct terms *terms)
{
    return terms->owner.len > 0 ? terms->name_count : 0;
}

/* FNV-1a, made odd as a key is never 0. */
static uint64_t holding_key(const struct terms *terms, size_t name)
{
    const ProtobufCBinaryData parts[] = {terms->owner, terms->names[name]};
    uint64_t hash = 0xcbf29ce484222325;
    for (size_t part = 0; part < 2; part++) {
        for (size_t i = 0; i < parts[part].len; i++) {
            hash = (hash ^ parts[part].data[i]) * 0x100000001b3;
        }
    }
    return hash << 1 | 1;
}

static void end_holdings(struct session *session, struct lease *lease)
{
    for (size_t i = 0; i < holding_count(lease->terms); i++) {
        index_set(&session->holdings, &lease->holdings[i].place, 0);
    }
}

bool lease_has_twin(const struct session *session, const struct lease *lease,
                    bool (*matters)(const struct lease *twin))
{
    for (size_t i = 0; i < holding_count(lease->terms); i++) {
        uint64_t key = holding_key(lease->terms, i);
        for (struct place *at = index_find(&session->holdings, key); at && at->key == key;
             at = order_next(at)) {
            const struct lease *other = CONTAINER_OF(at, struct holding, place)->lease;
            if (other != lease && matters(other) && terms_overlap(lease->terms, other->terms)) {
                return true;
            }
        }
    }
    return false;
}

/* --- Timers --- */

static void set_timer(struct session *session, struct lease *lease, nanos due)
{
    if (due == lease->due) {
        return;
    }
    lease->due = due;
    session->new_timers_from = clock_min(session->new_timers_from, due);
    if (list_empty(&lease->new_timer)) {
        order_set(&session->timers, &lease->timer, 0);
        list_append(&session->new_timers, &lease->new_timer);
    }
}

struct lease *lease_first_due(struct session *session, nanos now)
{
    for (struct list *link; (link = list_pop(&session->new_timers));) {
        struct lease *lease = CONTAINER_OF(link, struct lease, new_timer);
        order_set(&session->timers, &lease->timer,
                  lease->due == NEVER ? 0 : (uint64_t)clock_max(lease->due, 1));
    }
    session->new_timers_from = NEVER;
    struct place *first = order_from(&session->timers, 1);
    return first && (nanos)first->key <= now ? CONTAINER_OF(first, struct lease, timer) : NULL;
}

/* --- States --- */

struct lease *lease_create(struct session *session, uint64_t id, struct terms *terms)
{
    struct lease *lease = malloc(sizeof *lease + holding_count(terms) * sizeof(struct holding));
    if (!lease) {
        return NULL;
    }
    *lease = (struct lease){.wire_id = id,
                            .terms = terms,
                            .due = NEVER,
                            .ask_at = NEVER,
                            .limit = VALIDITY_ENDLESS,
                            .is_shared = terms->shared,
                            .loss_event.type = SIDELOCK_EVENT_LOSS};
    for (enum request_kind kind = 0; kind < REQUEST_KINDS; kind++) {
        lease->requests[kind].kind = kind;
        lease->requests[kind].give_up_at = NEVER;
        list_init(&lease->requests[kind].due);
    }
    list_init(&lease->loss_event.link);
    list_init(&lease->new_timer);
    list_append(&session->leases[LEASE_WAITING], &lease->link);
    session->counts[LEASE_WAITING]++;
    index_set(&session->ids, &lease->id, id);
    for (size_t i = 0; i < holding_count(terms); i++) {
        lease->holdings[i] = (struct holding){.lease = lease};
        index_set(&session->holdings, &lease->holdings[i].place, holding_key(terms, i));
    }
    return lease;
}

void lease_free(struct session *session, struct lease *lease)
{
    for (struct request *each = lease->requests; each < lease->requests + REQUEST_KINDS; each++) {
        request_drop(session, each);
        if (each->owns_call) {
            outcome_free(&each->call->outcome);
            free(each->call);
        }
    }
    end_holdings(session, lease);
    session->counts[lease->state]--;
    list_remove(&lease->link);
    list_remove(&lease->loss_event.link);
    index_set(&session->ids, &lease->id, 0);
    order_set(&session->timers, &lease->timer, 0);
    list_remove(&lease->new_timer);
    free(lease->receipt.data);
    free(lease->loss_message);
    free(lease->terms);
    free(lease);
}

/* A heartbeat extends every lease that was granted before it, yet touches none of them. */
struct validity lease_validity(const struct session *session, struct lease *lease)
{
    if (lease->state == LEASE_HELD && lease->standing == STANDING_CONFIRMED &&
        lease->heartbeats_at_grant < session->heartbeats) {
        lease->validity = validity_later(lease->validity, session->heartbeat);
    }
    return validity_within(lease->validity, lease->limit);
}

static bool is_under_way(const struct request *request)
{
    return request->call || !list_empty(&request->due);
}

void lease_set_state(struct session *session, struct lease *lease, enum lease_state state)
{
    lease_validity(session, lease);
    if (state >= LEASE_SPENT && session->counts[state] >= SPENT_OR_RELEASING_MAX) {
        struct lease *oldest = lease_of(session->leases[state].next);
        if (!is_under_way(&oldest->requests[REQUEST_RELEASE])) {
            lease_free(session, oldest);
        }
    }
    session->counts[lease->state]--;
    session->counts[state]++;
    list_remove(&lease->link);
    list_append(&session->leases[state], &lease->link);
    lease->state = state;
}

void lease_changed(struct session *session, struct lease *lease)
{
    struct validity validity = lease_validity(session, lease);
    const nanos ends[LEASE_STATES] = {
        [LEASE_WAITING] = link_is_down(session) ? lease->wait_ends_at : NEVER,
        [LEASE_HELD] = validity.held_until,
        [LEASE_LOST] = validity.ends_at,
        [LEASE_SPENT] = NEVER,
        [LEASE_RELEASING] = lease->may_repeat ? validity.held_until : NEVER,
    };
    nanos due = clock_min(ends[lease->state], lease->ask_at);
    for (size_t kind = 0; kind < REQUEST_KINDS; kind++) {
        due = clock_min(due, lease->requests[kind].give_up_at);
    }
    set_timer(session, lease, due);
    if (lease->state == LEASE_RELEASING && !lease->may_repeat &&
        !is_under_way(&lease->requests[REQUEST_RELEASE])) {
        lease_free(session, lease);
    }
}

void lease_hold(struct session *session, struct lease *lease, uint64_t token)
{
    struct request *acquire = &lease->requests[REQUEST_ACQUIRE];
    lease->token = acquire->call->lease.token = token;
    lease->is_given = !acquire->call->async;
    lease_set_state(session, lease, LEASE_HELD);
    request_finish(session, acquire, (struct outcome){0});
}

void lease_lose(struct session *session, struct lease *lease, sidelock_loss loss,
                struct text message, nanos ends_at, nanos now)
{
    if (lease->state != LEASE_HELD && lease->state != LEASE_LOST) {
        return;
    }
    struct validity validity = lease_validity(session, lease);
    if (lease->state == LEASE_HELD) {
        lease->loss = loss;
        lease->loss_message = message.size > 0 ? strndup(message.data, message.size) : NULL;
        list_append(&session->events, &lease->loss_event.link);
        lease_set_state(session, lease, LEASE_LOST);
        session->leaves_out |= lease->standing == STANDING_UNKNOWN;
        request_drop(session, &lease->requests[REQUEST_ACQUIRE]);
        request_finish(session, &lease->requests[REQUEST_DOWNGRADE], lease_loss_outcome(lease));
        lease->ask_at = NEVER;
    }
    lease->validity = validity_within(validity, (struct validity){now, ends_at, NEVER});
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

void lease_let_go(struct session *session, struct lease *lease, struct outcome outcome)
{
    struct request *acquire = &lease->requests[REQUEST_ACQUIRE];
    bool is_known = lease->standing != STANDING_UNKNOWN;
    lease->may_repeat = lease->state == LEASE_HELD;
    bool needs_resume =
        lease->may_repeat && (!is_known || lease->ask_at != NEVER || !list_empty(&acquire->due));
    lease->ask_at = NEVER;
    lease->successor = (struct successor){0};
    lease_set_state(session, lease, LEASE_RELEASING);
    end_holdings(session, lease);
    list_remove(&lease->loss_event.link);
    request_finish(session, acquire, outcome);
    request_drop(session, &lease->requests[REQUEST_DOWNGRADE]);
    request_give_up(session, &lease->requests[REQUEST_DOWNGRADE], "it was unlocked meanwhile");
    /* A sidecar releases only what it knows, so a valid lease is resumed first. */
    if (!needs_resume) {
        request_drop(session, acquire);
    } else if (list_empty(&acquire->due)) {
        request_queue(session, acquire);
    }
    if (is_known || !list_empty(&acquire->due)) {
        request_queue(session, &lease->requests[REQUEST_RELEASE]);
    }
}
