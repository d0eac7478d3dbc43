/* Hold: a session with one lease. */
#include <stdio.h>

#include "sidecar/process/timer.h"
#include "sidecar/service/handlers.h"
#include "sidecar/service/messages.h"
#include "sidecar/service/session.h"

enum {
    LEASE_ID = 1
};

struct hold {
    struct session session;
    struct core_call acquire;
    nanos asked_at;
    ev_timer grace;
    const char *loss; /* in words */
};

static struct hold *hold_of(struct session *session)
{
    return CONTAINER_OF(session, struct hold, session);
}

static void send_held(struct session *session, const struct core_answer *answer)
{
    struct lease_message lease;
    Sidelock__V1__Held held = SIDELOCK__V1__HELD__INIT;
    held.session_id = wire_from_text((struct text){session->id, SESSION_ID_SIZE});
    held.lease = message_lease(&lease, answer, session->heartbeats, hold_of(session)->asked_at);
    Sidelock__V1__HoldResponse response = SIDELOCK__V1__HOLD_RESPONSE__INIT;
    response.event_case = SIDELOCK__V1__HOLD_RESPONSE__EVENT_HELD;
    response.held = &held;
    session_send(session, &response.base);
}

static void finish_busy(struct session *session, const struct core_answer *answer)
{
    struct busy_message busy;
    Sidelock__V1__HoldResponse response = SIDELOCK__V1__HOLD_RESPONSE__INIT;
    response.event_case = SIDELOCK__V1__HOLD_RESPONSE__EVENT_BUSY;
    response.busy = message_busy(&busy, answer);
    session_send(session, &response.base);
    char message[RPC_MESSAGE_SIZE_MAX];
    snprintf(message, sizeof message, "the lock is busy: %.*s is held by %.*s",
             TEXT_ARGS(answer->name), TEXT_ARGS(answer->holder));
    session_finish(session, RPC_ABORTED, message);
}

static void finish_done(struct session *session, const struct core_answer *answer)
{
    struct arena arena;
    arena_init(&arena, SIZE_MAX);
    Sidelock__V1__HoldResponse response = SIDELOCK__V1__HOLD_RESPONSE__INIT;
    response.event_case = SIDELOCK__V1__HOLD_RESPONSE__EVENT_DONE;
    response.done = message_done(&arena, answer);
    session_send(session, &response.base);
    arena_reset(&arena);
    session_finish(session, RPC_OK, "");
}

static void acquired(struct core_call *call, const struct core_answer *answer)
{
    struct session *session = &CONTAINER_OF(call, struct hold, acquire)->session;
    if (answer->result == CORE_OK) {
        session_note_holding(session);
        send_held(session, answer);
        return;
    }
    if (answer->result == CORE_BUSY) {
        finish_busy(session, answer);
    } else if (answer->result == CORE_DONE) {
        finish_done(session, answer);
    } else {
        session_finish(session, message_code(answer->result), answer->message);
    }
    session_retire(session);
}

static void send_heartbeat(struct session *session, Sidelock__V1__Heartbeat *heartbeat)
{
    Sidelock__V1__HoldResponse response = SIDELOCK__V1__HOLD_RESPONSE__INIT;
    response.event_case = SIDELOCK__V1__HOLD_RESPONSE__EVENT_HEARTBEAT;
    response.heartbeat = heartbeat;
    session_send(session, &response.base);
}

static void finish_lost(struct hold *hold)
{
    char message[RPC_MESSAGE_SIZE_MAX];
    snprintf(message, sizeof message, "the lease is lost: %s", hold->loss);
    session_finish(&hold->session, RPC_ABORTED, message);
}

/* The grace may be over well before the core lets go of the lease's other names. */
static void grace_ended(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop;
    (void)events;
    finish_lost(timer->data);
}

static void send_loss(struct session *session, Sidelock__V1__Loss *loss)
{
    Sidelock__V1__HoldResponse response = SIDELOCK__V1__HOLD_RESPONSE__INIT;
    response.event_case = SIDELOCK__V1__HOLD_RESPONSE__EVENT_LOST;
    response.lost = loss;
    session_send(session, &response.base);
    hold_of(session)->loss = (const char *)loss->message.data;
    timer_set(session->service->loop, &hold_of(session)->grace, wire_to_duration(loss->grace, 0));
}

static void lease_ended(struct session *session, bool released)
{
    if (released) {
        session_finish(session, RPC_OK, "");
    } else {
        finish_lost(hold_of(session));
    }
    session_retire(session);
}

static void closed(struct session *session)
{
    ev_timer_stop(session->service->loop, &hold_of(session)->grace);
}

static const struct session_kind kind = {sizeof(struct hold), send_heartbeat, send_loss,
                                         lease_ended, closed};

void handle_hold(void *context, struct rpc_call *call, const ProtobufCMessage *request)
{
    const Sidelock__V1__HoldRequest *message = (const Sidelock__V1__HoldRequest *)request;
    const Sidelock__V1__AcquireRequest acquire = {
        .lease_id = LEASE_ID,
        .n_names = message->n_names,
        .names = message->names,
        .mode = message->mode,
        .permits = message->permits,
        .wait = message->wait,
        .max_hold = message->max_hold,
        .min_hold = message->min_hold,
        .crash_delay = message->crash_delay,
        .value = message->value,
        .once = message->once,
    };
    struct text names[NAMES_PER_LEASE_MAX];
    struct core_request wanted;
    const char *fault =
        message_read_request(((struct service *)context)->config, &acquire, &wanted, names);
    if (fault) {
        rpc_finish(call, RPC_INVALID_ARGUMENT, fault);
        return;
    }
    struct session *session = session_open(context, &kind, call, message->client);
    if (session) {
        struct hold *hold = hold_of(session);
        hold->acquire.answered = acquired;
        timer_init(&hold->grace, grace_ended, hold);
        hold->asked_at = clock_now();
        core_acquire(session->core, &wanted, &hold->acquire, hold->asked_at);
    }
}
