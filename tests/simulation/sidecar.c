#include "tests/simulation/sidecar.h"

#include "tests/simulation/audit.h"
#include "tests/simulation/network.h"

static void answered(struct core_call *call, const struct core_answer *answer)
{
    struct message *request = CONTAINER_OF(call, struct message, call);
    struct connection *connection = request->connection;
    audit_answer(request, answer);
    if (connection->closed) {
        return;
    }
    struct message *message = connection_send(connection, MESSAGE_ANSWER, request->job);
    message->asked = request->kind;
    message->answer = *answer;
    if (answer->receipt.size > 0) {
        void *copy = schedule_allocate(&connection->app->fleet->schedule, answer->receipt.size);
        message->answer.receipt.data = memcpy(copy, answer->receipt.data, answer->receipt.size);
    }
}

static void heartbeat(void *owner, struct core_validity validity)
{
    audit_heartbeat(owner, validity);
    connection_send(owner, MESSAGE_HEARTBEAT, NULL)->validity = validity;
}

static void lost(void *owner, uint64_t lease_id, enum core_loss loss, nanos ends_at)
{
    struct job *job = audit_loss(owner, lease_id, loss, ends_at);
    connection_send(owner, MESSAGE_LOSS, job)->validity = (struct core_validity){ends_at, 0};
}

static void ended(void *owner, uint64_t lease_id, bool released)
{
    audit_end(owner, lease_id, released);
}

void sidecar_start(struct pod *pod)
{
    static const struct core_events events = {heartbeat, lost, ended};
    struct fleet *fleet = pod->fleet;
    struct sidecar *sidecar = schedule_allocate(&fleet->schedule, sizeof *sidecar);
    *sidecar = (struct sidecar){
        .store = network_store,
        .fleet = fleet,
        .pod = pod,
        .instance = random_below(&fleet->schedule, UINT64_MAX / PODS_MAX) * PODS_MAX + pod->number,
        .tick_at = NEVER,
    };
    list_init(&sidecar->connections);
    list_init(&sidecar->listeners);
    struct core_config config = {
        .ttl = fleet->ttl,
        .instance = sidecar->instance,
        .identity = text_of("pod"),
        .foreign_waiters = fleet->schedule.seed % 8 == 0,
    };
    sidecar->core = core_new(&config, &sidecar->store, &events);
    pod->sidecar = sidecar;
    TRACE(&fleet->schedule, "pod %u starts its sidecar", pod->number);
}

static void tick(void *argument)
{
    struct sidecar *sidecar = argument;
    nanos now = sidecar->fleet->schedule.now;
    if (sidecar->core && sidecar->tick_at <= now &&
        !put_off(sidecar->fleet, sidecar->paused_until, tick, sidecar)) {
        sidecar->tick_at = NEVER;
        core_tick(sidecar->core, now);
        sidecar_set_timer(sidecar);
    }
}

void sidecar_set_timer(struct sidecar *sidecar)
{
    nanos due = core_next_deadline(sidecar->core);
    if (due < sidecar->tick_at) {
        sidecar->tick_at = due;
        schedule_at(&sidecar->fleet->schedule, due, tick, sidecar);
    }
}

static void close_socket(struct connection *connection)
{
    connection->closed = true;
    list_remove(&connection->link);
    connection_send(connection, MESSAGE_CLOSED, NULL);
    audit_session_end(connection);
}

static void close_session(struct connection *connection, bool hung_up)
{
    struct sidecar *sidecar = connection->sidecar;
    close_socket(connection);
    if (connection->session) {
        core_session_close(connection->session, hung_up, sidecar->fleet->schedule.now);
        connection->session = NULL;
        sidecar_set_timer(sidecar);
    }
}

void sidecar_drop(struct connection *connection)
{
    close_session(connection, false);
}

void sidecar_crash(struct sidecar *sidecar)
{
    LIST_EACH (link, &sidecar->connections) {
        close_socket(CONTAINER_OF(link, struct connection, link));
    }
    sidecar->fleet->tally->hand_overs += core_stats(sidecar->core)->hand_overs;
    struct core *core = sidecar->core;
    sidecar->core = NULL;
    sidecar->paused_until = 0;
    sidecar->pod->sidecar = NULL;
    core_stop(core, sidecar->fleet->schedule.now);
    core_free(core);
}

static void call_core(struct message *message, nanos now)
{
    struct core_session *session = message->connection->session;
    uint64_t lease_id = message->job->request.lease_id;
    message->call.answered = answered;
    audit_call(message);
    if (message->kind == MESSAGE_RELEASE) {
        core_release(session, lease_id, &message->call, now);
    } else if (message->kind == MESSAGE_DOWNGRADE) {
        core_downgrade(session, lease_id, &message->call, now);
    } else {
        core_acquire(session, &message->request, &message->call, now);
    }
}

void sidecar_receive(struct message *message)
{
    struct connection *connection = message->connection;
    struct sidecar *sidecar = connection->sidecar;
    if (connection->closed) {
        return;
    }
    if (message->kind == MESSAGE_OPEN) {
        connection->session = core_session_open(sidecar->core, text_of("app"), connection);
    } else if (message->kind == MESSAGE_HANG_UP) {
        close_session(connection, true);
    } else {
        call_core(message, sidecar->fleet->schedule.now);
    }
    sidecar_set_timer(sidecar);
}
