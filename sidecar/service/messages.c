#include "sidecar/service/messages.h"

#include "sidecar/process/must.h"

static const char *read_capacity(const struct store_config *config, Sidelock__V1__Mode mode,
                                 uint32_t permits, uint32_t *capacity)
{
    switch (mode) {
    case SIDELOCK__V1__MODE__MODE_EXCLUSIVE:
    case SIDELOCK__V1__MODE__MODE_SHARED:
        *capacity = mode == SIDELOCK__V1__MODE__MODE_SHARED ? CAPACITY_SHARED : CAPACITY_EXCLUSIVE;
        return permits ? "an exclusive or shared lock has no permits; leave out one of the two"
                       : NULL;
    case SIDELOCK__V1__MODE__MODE_PERMITS:
        if (permits == 0) {
            return "MODE_PERMITS needs a number of permits, from 1 to 100000";
        }
        break;
    case SIDELOCK__V1__MODE__MODE_UNSPECIFIED:
        break;
    default:
        return "this sidecar does not know the mode; upgrade it";
    }
    if (permits > 0 && config->redlock) {
        return "Redlock refuses permits, as majorities cannot count holders; use one Redis, "
               "Sentinel or a Cluster";
    }
    /* Too many stays too many for the core, and never becomes CAPACITY_SHARED. */
    *capacity = permits > PERMITS_MAX ? PERMITS_MAX + 1 : permits;
    return NULL;
}

const char *message_read_request(const struct store_config *config,
                                 const Sidelock__V1__AcquireRequest *message,
                                 struct core_request *request,
                                 struct text names[NAMES_PER_LEASE_MAX])
{
    *request = (struct core_request){
        .lease_id = message->lease_id,
        .names = names,
        .name_count = message->n_names,
        .owner = wire_to_text(message->owner),
        .wait = wire_to_duration(message->wait, NEVER),
        .answer_by = NEVER,
        .max_hold = wire_to_duration(message->max_hold, 0),
        .min_hold = wire_to_duration(message->min_hold, 0),
        .crash_delay = wire_to_duration(message->crash_delay, 0),
        .value = wire_to_text(message->value),
        .once = wire_to_duration(message->once, 0),
    };
    for (size_t i = 0; i < message->n_names && i < NAMES_PER_LEASE_MAX; i++) {
        names[i] = wire_to_text(message->names[i]);
    }
    if (message->resume) {
        request->resume = true;
        request->receipt = wire_to_text(message->resume->receipt);
        request->token = message->resume->token;
        request->held_until = message->resume->held_until_boottime_nanos;
    }
    return read_capacity(config, message->mode, message->permits, &request->capacity);
}

enum rpc_code message_code(enum core_result result)
{
    static const enum rpc_code codes[CORE_RESULTS] = {
        [CORE_OK] = RPC_OK,
        [CORE_BUSY] = RPC_ABORTED,
        [CORE_UNAVAILABLE] = RPC_UNAVAILABLE,
        [CORE_LOST] = RPC_ABORTED,
        [CORE_NOT_HELD] = RPC_FAILED_PRECONDITION,
        [CORE_INVALID] = RPC_INVALID_ARGUMENT,
        [CORE_CANCELLED] = RPC_CANCELLED,
        [CORE_EXHAUSTED] = RPC_RESOURCE_EXHAUSTED,
    };
    return codes[result];
}

void message_capacity(uint32_t capacity, Sidelock__V1__Mode *mode, uint32_t *permits)
{
    *mode = capacity == CAPACITY_EXCLUSIVE ? SIDELOCK__V1__MODE__MODE_EXCLUSIVE
            : capacity == CAPACITY_SHARED  ? SIDELOCK__V1__MODE__MODE_SHARED
                                           : SIDELOCK__V1__MODE__MODE_PERMITS;
    *permits = *mode == SIDELOCK__V1__MODE__MODE_PERMITS ? capacity : 0;
}

Sidelock__V1__Validity *message_validity(struct validity_message *room,
                                         struct core_validity validity, nanos now)
{
    room->validity = (Sidelock__V1__Validity)SIDELOCK__V1__VALIDITY__INIT;
    room->validity.held_for = wire_from_duration(&room->held_for, validity.held_until - now);
    room->validity.held_until_boottime_nanos = validity.held_until;
    room->validity.grace = wire_from_duration(&room->grace, validity.grace);
    return &room->validity;
}

Sidelock__V1__Lease *message_lease(struct lease_message *room, const struct core_answer *answer,
                                   uint64_t heartbeats, nanos asked_at)
{
    nanos now = clock_now();
    Sidelock__V1__Lease *lease = &room->lease;
    *lease = (Sidelock__V1__Lease)SIDELOCK__V1__LEASE__INIT;
    lease->lease_id = answer->lease_id;
    lease->token = answer->token;
    lease->hold_count = answer->hold_count;
    lease->validity = message_validity(&room->validity, answer->validity, now);
    if (answer->limit.held_until != NEVER) {
        lease->limit = message_validity(&room->limit, answer->limit, now);
    }
    lease->receipt = wire_from_text(answer->receipt);
    lease->after_heartbeat = heartbeats;
    lease->asked_at_boottime_nanos = asked_at;
    lease->hand_over_time = wire_from_duration(&room->hand_over_time, answer->hand_over_time);
    return lease;
}

Sidelock__V1__Busy *message_busy(struct busy_message *room, const struct core_answer *answer)
{
    /* A foreign holder's name may be any bytes, of any length. */
    size_t size =
        answer->holder.size < sizeof room->holder ? answer->holder.size : sizeof room->holder;
    text_repair_utf8(memcpy(room->holder, answer->holder.data, size), size);
    room->busy = (Sidelock__V1__Busy)SIDELOCK__V1__BUSY__INIT;
    room->busy.name = wire_from_text(answer->name);
    room->busy.holder = wire_from_text((struct text){room->holder, size});
    room->busy.remaining_ttl = wire_from_duration(&room->remaining, answer->remaining);
    return &room->busy;
}

Sidelock__V1__Loss *message_loss(struct loss_message *room, uint64_t lease_id, enum core_loss loss,
                                 nanos ends_at)
{
    static const struct {
        Sidelock__V1__LossReason reason;
        const char *words;
    } losses[CORE_LOSSES] = {
        [CORE_LOSS_UNCONFIRMED] = {SIDELOCK__V1__LOSS_REASON__LOSS_REASON_UNCONFIRMED,
                                   "Redis confirmed no renewal in time"},
        [CORE_LOSS_GONE] = {SIDELOCK__V1__LOSS_REASON__LOSS_REASON_GONE,
                            "Redis no longer has the lease: its key was deleted or replaced"},
        [CORE_LOSS_MAX_HOLD] = {SIDELOCK__V1__LOSS_REASON__LOSS_REASON_MAX_HOLD,
                                "the lease has reached its max_hold"},
        [CORE_LOSS_REVOKED] = {SIDELOCK__V1__LOSS_REASON__LOSS_REASON_REVOKED,
                               "the lock was revoked"},
    };
    room->loss = (Sidelock__V1__Loss)SIDELOCK__V1__LOSS__INIT;
    room->loss.lease_id = lease_id;
    room->loss.reason = losses[loss].reason;
    room->loss.message = wire_from_text(text_of(losses[loss].words));
    room->loss.grace = wire_from_duration(&room->grace, ends_at - clock_now());
    room->loss.ends_at_boottime_nanos = ends_at;
    return &room->loss;
}

struct core_successor message_read_successor(const Sidelock__V1__Successor *message)
{
    return (struct core_successor){message->lease_id, message->token, wire_to_text(message->owner)};
}

Sidelock__V1__Successor *message_offer(Sidelock__V1__Successor *room,
                                       const struct core_offer *offer)
{
    *room = (Sidelock__V1__Successor)SIDELOCK__V1__SUCCESSOR__INIT;
    room->lease_id = offer->lease_id;
    room->token = offer->token;
    room->after_lease_id = offer->after_lease_id;
    room->until_boottime_nanos = offer->until;
    return room;
}

const ProtobufCMessage *message_acquired(struct arena *arena, const struct core_answer *answer,
                                         uint64_t heartbeats, nanos asked_at)
{
    Sidelock__V1__AcquireResponse *response = message_allocate(arena, 1, sizeof *response);
    *response = (Sidelock__V1__AcquireResponse)SIDELOCK__V1__ACQUIRE_RESPONSE__INIT;
    if (answer->result == CORE_OK) {
        response->outcome_case = SIDELOCK__V1__ACQUIRE_RESPONSE__OUTCOME_LEASE;
        response->lease = message_lease(message_allocate(arena, 1, sizeof(struct lease_message)),
                                        answer, heartbeats, asked_at);
    } else if (answer->result == CORE_BUSY) {
        response->outcome_case = SIDELOCK__V1__ACQUIRE_RESPONSE__OUTCOME_BUSY;
        response->busy =
            message_busy(message_allocate(arena, 1, sizeof(struct busy_message)), answer);
    } else if (answer->result == CORE_DONE) {
        response->outcome_case = SIDELOCK__V1__ACQUIRE_RESPONSE__OUTCOME_DONE;
        response->done = message_done(arena, answer);
    }
    return response->outcome_case ? &response->base : NULL;
}

const ProtobufCMessage *message_released(Sidelock__V1__ReleaseResponse *room,
                                         const struct core_answer *answer)
{
    static const Sidelock__V1__ReleaseResult results[CORE_RESULTS] = {
        [CORE_OK] = SIDELOCK__V1__RELEASE_RESULT__RELEASE_RESULT_RELEASED,
        [CORE_LOST] = SIDELOCK__V1__RELEASE_RESULT__RELEASE_RESULT_LOST,
        [CORE_NOT_HELD] = SIDELOCK__V1__RELEASE_RESULT__RELEASE_RESULT_NOT_HELD,
        [CORE_CANCELLED] = SIDELOCK__V1__RELEASE_RESULT__RELEASE_RESULT_CANCELLED,
    };
    *room = (Sidelock__V1__ReleaseResponse)SIDELOCK__V1__RELEASE_RESPONSE__INIT;
    room->result = results[answer->result];
    room->hold_count = answer->hold_count;
    return room->result ? &room->base : NULL;
}

void *message_allocate(struct arena *arena, size_t count, size_t size)
{
    return must_allocate(arena_allocate(arena, count * size + 1));
}

ProtobufCBinaryData message_text(struct arena *arena, struct text text)
{
    char *copy = memcpy(message_allocate(arena, text.size, 1), text.data, text.size);
    text_repair_utf8(copy, text.size);
    return wire_from_text((struct text){copy, text.size});
}

Google__Protobuf__Duration *message_duration(struct arena *arena, nanos duration)
{
    return wire_from_duration(message_allocate(arena, 1, sizeof(Google__Protobuf__Duration)),
                              duration);
}

static ProtobufCBinaryData identity(struct arena *arena, struct text text)
{
    text.size = text.size < STORE_IDENTITY_SIZE_MAX ? text.size : STORE_IDENTITY_SIZE_MAX;
    return message_text(arena, text);
}

static Sidelock__V1__Holder *message_holder(struct arena *arena, const struct store_holder *holder)
{
    Sidelock__V1__Holder *message = message_allocate(arena, 1, sizeof *message);
    *message = (Sidelock__V1__Holder)SIDELOCK__V1__HOLDER__INIT;
    message->identity = identity(arena, holder->identity);
    message->token = holder->token;
    message->hold_count = holder->count;
    message->age = holder->age < 0 ? NULL : message_duration(arena, holder->age);
    message->remaining_ttl = message_duration(arena, holder->remaining);
    message->revoked = holder->revoked;
    message->gone = holder->gone;
    message->value = message_text(arena, holder->value);
    message->client = message_text(arena, holder->client);
    message->done = holder->done;
    return message;
}

Sidelock__V1__Done *message_done(struct arena *arena, const struct core_answer *answer)
{
    Sidelock__V1__Done *done = message_allocate(arena, 1, sizeof *done);
    *done = (Sidelock__V1__Done)SIDELOCK__V1__DONE__INIT;
    done->name = message_text(arena, answer->name);
    done->holder = identity(arena, answer->holder);
    done->client = message_text(arena, answer->client);
    done->age = message_duration(arena, answer->succeeded_ago);
    done->remaining = message_duration(arena, answer->remaining);
    return done;
}

Sidelock__V1__Lock *message_lock(struct arena *arena, struct text name,
                                 const struct store_view *view)
{
    Sidelock__V1__Lock *lock = message_allocate(arena, 1, sizeof *lock);
    *lock = (Sidelock__V1__Lock)SIDELOCK__V1__LOCK__INIT;
    lock->name = message_text(arena, name);
    if (view->holder_count > 0) {
        message_capacity(view->capacity, &lock->mode, &lock->permits);
    }
    lock->holder_count = view->holder_count;
    lock->foreign = view->foreign;
    lock->holders = message_allocate(arena, view->holders_shown, sizeof(Sidelock__V1__Holder *));
    for (; lock->n_holders < view->holders_shown; lock->n_holders++) {
        lock->holders[lock->n_holders] = message_holder(arena, &view->holders[lock->n_holders]);
    }
    lock->waiting = message_allocate(arena, view->waiting_shown, sizeof *lock->waiting);
    for (; lock->n_waiting < view->waiting_shown; lock->n_waiting++) {
        lock->waiting[lock->n_waiting] = identity(arena, view->waiting[lock->n_waiting]);
    }
    return lock;
}
