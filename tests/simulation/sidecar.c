#include "tests/simulation/sidecar.h"

#include "sidecar/store/store.h"
#include "tests/simulation/audit.h"
#include "tests/simulation/blockages.h"
#include "tests/simulation/tap.h"
#include "tests/simulation/wire.h"

#include <inttypes.h>

static void answered(struct core_call *call, const struct core_answer *answer)
{
    struct message *request = CONTAINER_OF(call, struct message, call);
    struct connection *connection = request->connection;
    audit_answer(request, answer);
    if (!connection->closed && request->stream != 0) {
        wire_send_answer(request, answer);
    }
}

/* A probe's session has no owner, and never lasts until a loss. */
static void heartbeat(void *owner, struct core_validity validity)
{
    if (owner) {
        audit_heartbeat(owner, validity);
        wire_send_heartbeat(owner, validity);
    }
}

static void lost(void *owner, uint64_t lease_id, enum core_loss loss, nanos ends_at)
{
    audit_loss(owner, lease_id, loss, ends_at);
    wire_send_loss(owner, lease_id, loss, ends_at);
}

static void offered(void *owner, const struct core_offer *offer)
{
    wire_send_offer(owner, offer);
}

static void ended(void *owner, uint64_t lease_id, bool released)
{
    audit_end(owner, lease_id, released);
}

/* A resumed lease has no record of a wait to pair its own with. */
static void recorded(void *owner, const struct core_record *record, nanos now)
{
    struct connection *connection = owner;
    if (!connection) {
        return;
    }
    bool is_wait = record->ending == CORE_ENDING_WAIT;
    if (!record->is_resumed) {
        connection->unrecorded_leases += is_wait ? record->result == CORE_OK : -1;
    }
    REQUIRE(&connection->sidecar->fleet->schedule,
            connection->unrecorded_leases >= 0 && (is_wait || record->token > 0) &&
                record->waited >= 0 && record->held >= 0 && record->waited + record->held <= now,
            "true answers", "pod %u records an ending twice, or with false figures",
            connection->sidecar->pod->number);
}

static void recheck(void *context, struct text name)
{
    struct sidecar *sidecar = context;
    if (sidecar->core) {
        core_recheck(sidecar->core, name, sidecar->fleet->schedule.now);
        sidecar_set_timer(sidecar);
    }
}

static void write_back(void *context, const struct store_names *names)
{
    struct sidecar *sidecar = context;
    core_write_back(sidecar->core, names, sidecar->fleet->schedule.now);
    sidecar_set_timer(sidecar);
}

static bool is_written_back(void *context, const struct store_names *names)
{
    struct sidecar *sidecar = context;
    return core_is_written_back(sidecar->core, names, sidecar->fleet->schedule.now);
}

static void opened(void *context)
{
    struct sidecar *sidecar = context;
    core_wake(sidecar->core, sidecar->fleet->schedule.now);
    sidecar_set_timer(sidecar);
}

static void refused(void *context, const char *message)
{
    const struct sidecar *sidecar = context;
    violation(&sidecar->fleet->schedule, "true answers", "pod %u refuses Redis: %s",
              sidecar->pod->number, message);
}

static struct store *open_store(struct sidecar *sidecar, nanos settle)
{
    static const char *const urls[SHARDS_MAX] = {"0", "1", "2", "3", "4"};
    bool redlock = sidecar->fleet->deployment.topology == TOPOLOGY_REDLOCK;
    const struct store_config config = {
        .redis = {.urls = urls,
                  .url_count = redlock ? sidecar->fleet->deployment.shard_count : 1,
                  .timeout = clock_min(clock_max(sidecar->ttl / 6, 250 * MILLISECOND), 5 * SECOND)},
        .redlock = redlock,
        .prefix = sidecar->fleet->deployment.prefix,
        .identity = sidecar->pod->identity,
        .instance = sidecar->instance,
        .ttl = sidecar->ttl,
        .settle = settle,
    };
    const struct store_events events = {recheck, write_back, is_written_back,
                                        opened,  refused,    sidecar};
    char error[REDIS_MESSAGE_SIZE];
    struct store *store = store_new(&sidecar->host.loop, &config, &events, error);
    if (!store) {
        refused(sidecar, error);
    }
    store_take_seat(store, sidecar->pod->seat);
    return store;
}

void sidecar_start(struct pod *pod)
{
    static const struct core_events events = {.heartbeat = heartbeat,
                                              .lost = lost,
                                              .ended = ended,
                                              .offered = offered,
                                              .deadlocked = blockages_check_report,
                                              .recorded = recorded};
    struct fleet *fleet = pod->fleet;
    struct schedule *schedule = &fleet->schedule;
    bool lowered = fleet_has(fleet, FAULT_TTLS) && random_percent(schedule, 60);
    struct sidecar *sidecar = schedule_allocate(schedule, sizeof *sidecar);
    *sidecar = (struct sidecar){
        .host = {.loop = {.schedule = schedule, .pod = pod->number},
                 .deployment = &fleet->deployment,
                 .weather = &fleet->weather,
                 .cut = &pod->cut},
        .fleet = fleet,
        .pod = pod,
        .tap = tap_store,
        .instance = random_below(schedule, UINT64_MAX / PODS_MAX) * PODS_MAX + pod->number,
        .ttl = lowered ? fleet->ttl / 3 : fleet->ttl,
        .tick_at = NEVER,
    };
    nanos settle = random_percent(schedule, 25) ? fleet->ttl : sidecar->ttl;
    TRACE(schedule, "pod %u starts its sidecar as %s, %016" PRIx64 ", with TTL %g and settle %g",
          pod->number, pod->identity, sidecar->instance, clock_seconds(sidecar->ttl),
          clock_seconds(settle));
    list_init(&sidecar->host.links);
    list_init(&sidecar->connections);
    loop_switch_to(&sidecar->host.loop);
    sidecar->store = open_store(sidecar, settle);
    struct core_config config = {
        .ttl = sidecar->ttl,
        .instance = sidecar->instance,
        .identity = text_of(pod->identity),
        .context = sidecar,
        .foreign_waiters = schedule->seed % 8 == 0,
    };
    sidecar->core = core_new(&config, &sidecar->tap, &events);
    pod->sidecar = sidecar;
}

static void tick(void *argument)
{
    struct sidecar *sidecar = argument;
    nanos now = sidecar->fleet->schedule.now;
    if (sidecar->tick_at <= now && loop_enter(&sidecar->host.loop, tick, sidecar)) {
        sidecar->tick_at = NEVER;
        core_tick(sidecar->core, now);
        sidecar_set_timer(sidecar);
    }
}

void sidecar_set_timer(struct sidecar *sidecar)
{
    nanos due = sidecar->core ? core_next_deadline(sidecar->core) : NEVER;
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
        REQUIRE(&sidecar->fleet->schedule, connection->unrecorded_leases == 0, "true answers",
                "pod %u has ended a lease without a record", sidecar->pod->number);
        sidecar_set_timer(sidecar);
    }
}

void sidecar_drop(struct connection *connection)
{
    loop_switch_to(&connection->sidecar->host.loop);
    close_session(connection, false);
}

void sidecar_end(struct sidecar *sidecar)
{
    LIST_EACH (link, &sidecar->connections) {
        close_socket(CONTAINER_OF(link, struct connection, link));
    }
    sidecar->fleet->tally->hand_overs += core_stats(sidecar->core)->hand_overs;
    struct core *core = sidecar->core;
    sidecar->core = NULL;
    sidecar->host.loop.paused_until = 0;
    sidecar->host.loop.ended = true;
    sidecar->pod->sidecar = NULL;
    loop_switch_to(&sidecar->host.loop);
    core_stop(core, sidecar->fleet->schedule.now);
    store_free(sidecar->store);
    core_free(core);
    REQUIRE(&sidecar->fleet->schedule, loop_is_empty(&sidecar->host.loop), "nothing left",
            "pod %u has freed its store, but not its timers", sidecar->pod->number);
}

static void call_core(struct message *message, nanos now)
{
    struct core_session *session = message->connection->session;
    uint64_t lease_id = message->request.lease_id;
    message->call.answered = answered;
    audit_call(message);
    if (message->kind == MESSAGE_RELEASE) {
        if (message->never_received) {
            core_disown(session, lease_id);
        }
        if (message->keep_closed) {
            core_keep_closed(session, lease_id);
        }
        if (message->succeeded) {
            core_note_success(session, lease_id, now);
        }
        core_release_to(session, lease_id, message->heir ? &message->successor : NULL,
                        &message->call, now);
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
    loop_switch_to(&sidecar->host.loop);
    if (message->kind == MESSAGE_OPEN) {
        connection->session = core_session_open(sidecar->core, text_of("app"), connection);
        core_session_take_successors(connection->session);
        wire_send_opening(connection);
    } else if (message->kind == MESSAGE_HANG_UP) {
        close_session(connection, true);
    } else {
        call_core(message, sidecar->fleet->schedule.now);
    }
    sidecar_set_timer(sidecar);
}
