#include "client/session/session.h"

#include <stdlib.h>

#include "client/session/lease.h"
#include "client/session/link.h"
#include "client/session/requests.h"

/* Callers get their turn in between, even when 100,000 leases are due together. */
enum {
    LEASES_PER_TICK = 256
};

void session_init(struct session *session)
{
    *session =
        (struct session){.retry_at = NEVER, .forbidden_since = NEVER, .new_timers_from = NEVER};
    arena_init(&session->arena, FRAME_UNPACKED_SIZE_MAX);
    list_init(&session->finished);
    list_init(&session->events);
    list_init(&session->urgent);
    list_init(&session->waits);
    list_init(&session->new_timers);
    for (size_t state = 0; state < LEASE_STATES; state++) {
        list_init(&session->leases[state]);
    }
}

void session_free(struct session *session)
{
    for (size_t state = 0; state < LEASE_STATES; state++) {
        LIST_EACH (link, &session->leases[state]) {
            lease_free(session, lease_of(link));
        }
    }
    for (struct list *link; (link = list_pop(&session->events));) {
        struct call *call = CONTAINER_OF(link, struct call, event.link);
        outcome_free(&call->outcome);
        free(call);
    }
    buffer_free(&session->in);
    buffer_free(&session->out);
    arena_reset(&session->arena);
}

/* --- The connection, and time --- */

static bool has_news(const struct session *session)
{
    const size_t *counts = session->counts;
    return counts[LEASE_WAITING] + counts[LEASE_HELD] + counts[LEASE_RELEASING] > 0;
}

bool session_wants_connection(const struct session *session, nanos now)
{
    return session->link == LINK_CLOSED && now >= session->retry_at && has_news(session);
}

void session_connected(struct session *session, const char *label, nanos now)
{
    Sidelock__V1__OpenSessionRequest message = SIDELOCK__V1__OPEN_SESSION_REQUEST__INIT;
    message.client = wire_from_text(text_of(label));
    message.takes_successors = true;
    session->link = LINK_OPENING;
    session->opened_at = now;
    session->last_stream = SESSION_STREAM;
    session->retry_at = session->forbidden_since = NEVER;
    if (!ttrpc_write_request(&session->out, SESSION_STREAM, TTRPC_REMOTE_CLOSED, WIRE_SERVICE,
                             "OpenSession", &message.base)) {
        link_end(session, text_of(OUT_OF_MEMORY), now);
    }
}

void session_disconnected(struct session *session, const char *cause, bool forbidden, nanos now)
{
    link_end(session, text_of(cause), now);
    /* A socket may be forbidden for a moment while a sidecar starts. After that, a wait would only
     * hide a mistake in the set-up. */
    session->forbidden_since = forbidden ? clock_min(session->forbidden_since, now) : NEVER;
    if (session->forbidden_since < now - ANSWER_TIME_LIMIT) {
        session_end_waits(session, SIDELOCK_UNAVAILABLE, cause);
    }
}

struct buffer *session_output(struct session *session, nanos now)
{
    requests_write(session, now);
    return &session->out;
}

nanos session_deadline(const struct session *session)
{
    const struct place *first = order_from(&session->timers, 1);
    bool is_idle = session->link == LINK_CLOSED && !has_news(session);
    nanos due = clock_min(first ? (nanos)first->key : NEVER, session->new_timers_from);
    return clock_min(due, is_idle ? NEVER : session->retry_at);
}

static void review(struct session *session, struct lease *lease, nanos now)
{
    struct request *requests = lease->requests;
    struct validity validity = lease_validity(session, lease);
    bool is_down = link_is_down(session);
    if (lease->state == LEASE_WAITING &&
        now >= (is_down ? lease->wait_ends_at : requests[REQUEST_ACQUIRE].give_up_at)) {
        const char *cause = is_down ? session->fault : SIDECAR_SILENT;
        lease_let_go(session, lease, outcome_of(SIDELOCK_UNAVAILABLE, "%s", cause));
    } else if (lease->state == LEASE_HELD && now >= validity.held_until) {
        bool at_limit = lease->limit.held_until <= lease->validity.held_until;
        lease_lose(session, lease, at_limit ? SIDELOCK_LOSS_MAX_HOLD : SIDELOCK_LOSS_UNCONFIRMED,
                   text_of(""), NEVER, now);
    } else if (lease->state == LEASE_LOST && now >= validity.ends_at) {
        lease_set_state(session, lease, LEASE_SPENT);
        if (lease->standing != STANDING_UNKNOWN) {
            request_queue(session, &requests[REQUEST_RELEASE]);
        }
    } else if (lease->state == LEASE_RELEASING && now >= validity.held_until) {
        lease->may_repeat = false;
    }
    for (size_t kind = REQUEST_RELEASE; kind < REQUEST_KINDS; kind++) {
        if (now >= requests[kind].give_up_at) {
            request_give_up(session, &requests[kind], SIDECAR_SILENT);
        }
    }
    if (now >= lease->ask_at) {
        link_ask_again(session, lease);
    }
    lease_changed(session, lease);
}

void session_tick(struct session *session, nanos now)
{
    for (int i = 0; i < LEASES_PER_TICK; i++) {
        struct lease *first = lease_first_due(session, now);
        if (!first) {
            break;
        }
        review(session, first, now);
    }
    if (now < session->retry_at || session->link == LINK_CLOSED) {
        return;
    }
    session->retry_at = NEVER;
    /* A release that has not gone out yet would count as a crash after the hang-up. */
    if (session->link == LINK_DISTRUSTED && !list_empty(&session->urgent)) {
        session->retry_at = now + REST;
    } else if (session->link == LINK_DISTRUSTED) {
        link_distrust(session, now);
    }
}

/* --- Calls --- */

static void begin(struct request *request, struct call *call, nanos give_up_at)
{
    const struct lease *lease = request_lease(request);
    call->event.type =
        request->kind == REQUEST_ACQUIRE ? SIDELOCK_EVENT_LOCK : SIDELOCK_EVENT_UNLOCK;
    call->lease = (sidelock_lease){lease->id.key, lease->token};
    request->call = call;
    request->owns_call = call->async;
    request->give_up_at = give_up_at;
}

static const char *obstacle(const struct session *session)
{
    return link_is_down(session) ? session->fault
                                 : "the lease was not yet resumed after the sidecar's restart";
}

bool session_lock(struct session *session, uint64_t id, struct terms *terms, nanos wait,
                  struct call *call, nanos now)
{
    struct lease *lease = lease_create(session, id, terms);
    if (!lease) {
        return false;
    }
    lease->context = call->context;
    lease->wait_ends_at = clock_after(now, wait);
    begin(&lease->requests[REQUEST_ACQUIRE], call,
          clock_max(clock_after(lease->wait_ends_at, ANSWER_SLACK), now + ANSWER_PATIENCE));
    /* A sidecar that has just come back must serve even a single try. */
    session->retry_at = session->link == LINK_CLOSED ? now : session->retry_at;
    link_ask_again(session, lease);
    lease_changed(session, lease);
    requests_write(session, now);
    return true;
}

bool session_cancel(struct session *session, uint64_t id)
{
    struct lease *lease = lease_by_id(session, id);
    if (!lease || lease->state != LEASE_WAITING || !lease->requests[REQUEST_ACQUIRE].call->async) {
        return false;
    }
    lease_let_go(session, lease, outcome_of(SIDELOCK_CANCELLED, "the request was cancelled"));
    lease_changed(session, lease);
    return true;
}

void session_end_waits(struct session *session, sidelock_result result, const char *message)
{
    LIST_EACH (link, &session->leases[LEASE_WAITING]) {
        lease_let_go(session, lease_of(link), outcome_of(result, "%s", message));
        lease_changed(session, lease_of(link));
    }
}

struct lease *session_look_up(struct session *session, sidelock_lease value, nanos now)
{
    struct lease *lease = lease_by_id(session, value.id);
    if (!lease || lease->state == LEASE_WAITING || lease->state == LEASE_RELEASING ||
        lease->token != value.token) {
        return NULL;
    }
    review(session, lease, now);
    return lease;
}

struct validity session_validity(const struct session *session, struct lease *lease)
{
    return lease_validity(session, lease);
}

struct outcome session_check(const struct lease *lease)
{
    return lease->state == LEASE_HELD ? (struct outcome){0} : lease_loss_outcome(lease);
}

struct outcome session_mark_done(struct lease *lease)
{
    if (lease->terms->once == 0) {
        return outcome_of(SIDELOCK_INVALID, "the lease has no job to mark; take it with once_ms");
    }
    lease->is_done = lease->state == LEASE_HELD;
    return session_check(lease);
}

static bool is_any(const struct lease *lease)
{
    return lease != NULL;
}

/* The waiter to which the sidecar lets this lease pass its lock now, or NULL. */
static struct lease *heir_of(const struct session *session, const struct lease *lease, nanos now)
{
    const struct successor *offer = &lease->successor;
    if (lease->state != LEASE_HELD || lease->standing == STANDING_UNKNOWN || lease->is_shared ||
        offer->token != lease->token + 1 || now >= offer->until ||
        lease_has_twin(session, lease, is_any)) {
        return NULL;
    }
    struct lease *heir = lease_by_wire_id(session, offer->wire_id);
    bool still_waits =
        heir && heir->state == LEASE_WAITING && heir->requests[REQUEST_ACQUIRE].stream.key != 0;
    return still_waits ? heir : NULL;
}

static void pass_on(struct session *session, struct lease *lease, struct lease *heir)
{
    heir->validity = lease->validity;
    heir->hand_over_until = lease->hand_over_until;
    heir->receipt = lease->receipt;
    lease->receipt = (ProtobufCBinaryData){0};
    lease->may_repeat = false;
    lease->successor = (struct successor){heir->wire_id, lease->token + 1, 0};
    request_drop(session, &lease->requests[REQUEST_ACQUIRE]);
    lease_hold(session, heir, lease->successor.token);
    lease_changed(session, heir);
}

void session_unlock(struct session *session, struct lease *lease, struct call *call, nanos now)
{
    struct request *release = &lease->requests[REQUEST_RELEASE];
    struct lease *heir = heir_of(session, lease, now);
    if (call) {
        begin(release, call, now + ANSWER_PATIENCE);
        call->outcome = session_check(lease);
    }
    lease_let_go(session, lease, (struct outcome){0});
    if (heir) {
        request_finish(session, release, (struct outcome){0});
        pass_on(session, lease, heir);
    } else if (session->link != LINK_OPEN || list_empty(&release->due)) {
        request_give_up(session, release, obstacle(session));
    }
    lease_changed(session, lease);
    requests_write(session, now);
}

void session_give_back(struct session *session, struct lease *lease, nanos now)
{
    lease->is_given = false;
    session_unlock(session, lease, NULL, now);
}

static bool is_at_exclusive_work(const struct lease *lease)
{
    return (lease->state == LEASE_HELD || lease->state == LEASE_LOST) && lease_is_exclusive(lease);
}

/* The sidecar checks the same, but may be away. */
static struct outcome check_downgrade(struct session *session, const struct lease *lease)
{
    if (lease->state != LEASE_HELD) {
        return lease_loss_outcome(lease);
    }
    if (lease->terms->permits > 0 || lease->terms->once != 0) {
        return outcome_of(SIDELOCK_INVALID,
                          "neither a permit nor a job with once can be downgraded");
    }
    if (!lease->is_shared && lease_has_twin(session, lease, is_at_exclusive_work)) {
        return outcome_of(SIDELOCK_INVALID,
                          "the lock has been re-entered; unlock its other leases first");
    }
    return (struct outcome){0};
}

void session_downgrade(struct session *session, struct lease *lease, struct call *call, nanos now)
{
    struct request *downgrade = &lease->requests[REQUEST_DOWNGRADE];
    request_give_up(session, downgrade, "another thread has downgraded it too");
    begin(downgrade, call, now + ANSWER_PATIENCE);
    struct outcome refusal = check_downgrade(session, lease);
    lease->is_shared |= refusal.result == SIDELOCK_OK;
    if (refusal.result != SIDELOCK_OK || lease->terms->shared) {
        request_finish(session, downgrade, refusal);
    } else if (session->link != LINK_OPEN) {
        request_give_up(session, downgrade, obstacle(session));
    } else if (lease->standing == STANDING_CONFIRMED) {
        request_queue(session, downgrade);
    }
    lease_changed(session, lease);
}

/* --- Events --- */

/* A loop that comes late to a grant must not begin its work under a lease that is lost already. */
static void give_or_withhold(struct session *session, struct call *call, nanos now)
{
    struct lease *lease = session_look_up(session, call->lease, now);
    if (lease && lease->state == LEASE_HELD) {
        lease->is_given = true;
        return;
    }
    call->outcome = outcome_of(SIDELOCK_UNAVAILABLE, "the lock was granted, but lost before its "
                                                     "event was read; ask for it again");
    if (lease) {
        session_unlock(session, lease, NULL, now);
    }
}

bool session_next_event(struct session *session, sidelock_event *event, struct outcome *outcome,
                        nanos now)
{
    struct list *link = list_pop(&session->events);
    if (!link) {
        return false;
    }
    *event = (sidelock_event){.type = CONTAINER_OF(link, struct notice, link)->type};
    if (event->type == SIDELOCK_EVENT_LOSS) {
        struct lease *lease = CONTAINER_OF(link, struct lease, loss_event.link);
        *outcome = lease_loss_outcome(lease);
        event->lease = (sidelock_lease){lease->id.key, lease->token};
        event->context = lease->context;
        event->loss = lease->loss;
        event->stop_within_ms = milliseconds_until(lease_validity(session, lease).ends_at, now);
    } else {
        struct call *call = CONTAINER_OF(link, struct call, event.link);
        bool is_lock = event->type == SIDELOCK_EVENT_LOCK;
        if (is_lock && call->outcome.result == SIDELOCK_OK) {
            give_or_withhold(session, call, now);
        }
        *outcome = call->outcome;
        event->lease = is_lock && outcome->result != SIDELOCK_OK ? event->lease : call->lease;
        event->context = call->context;
        event->request = is_lock ? call->lease.id : 0;
        free(call);
    }
    event->result = outcome->result;
    return true;
}

/* --- Closing --- */

void session_give_back_unread(struct session *session, nanos now)
{
    for (enum lease_state state = LEASE_HELD; state <= LEASE_LOST; state++) {
        LIST_EACH (link, &session->leases[state]) {
            if (!lease_of(link)->is_given) {
                session_unlock(session, lease_of(link), NULL, now);
            }
        }
    }
}

bool session_may_hang_up(const struct session *session)
{
    if (session->link == LINK_CLOSED || session->link == LINK_OPENING) {
        return !has_news(session);
    }
    if (buffer_size(&session->out) > 0 || !list_empty(&session->urgent)) {
        return false;
    }
    const struct list *releasing = &session->leases[LEASE_RELEASING];
    for (struct list *link = releasing->prev; link != releasing; link = link->prev) {
        if (lease_of(link)->requests[REQUEST_RELEASE].stream.key != 0) {
            return session->link == LINK_DISTRUSTED;
        }
    }
    return true;
}
