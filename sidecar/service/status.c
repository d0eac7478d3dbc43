/* Status: this sidecar's leases, a page at a time. */
#include <inttypes.h>
#include <stdio.h>

#include "sidecar/redis/reply.h"
#include "sidecar/service/handlers.h"
#include "sidecar/service/messages.h"

static const Sidelock__V1__RedisState redis_states[STORE_STATES] = {
    [STORE_READY] = SIDELOCK__V1__REDIS_STATE__REDIS_STATE_READY,
    [STORE_CONNECTING] = SIDELOCK__V1__REDIS_STATE__REDIS_STATE_CONNECTING,
    [STORE_SETTLING] = SIDELOCK__V1__REDIS_STATE__REDIS_STATE_SETTLING,
    [STORE_UNAVAILABLE] = SIDELOCK__V1__REDIS_STATE__REDIS_STATE_UNAVAILABLE,
};

struct server_list {
    struct arena *arena;
    Sidelock__V1__RedisStatus *redis;
};

static void add_server(void *argument, const struct store_primary *primary)
{
    const struct server_list *list = argument;
    Sidelock__V1__ServerStatus *message = message_allocate(list->arena, 1, sizeof *message);
    *message = (Sidelock__V1__ServerStatus)SIDELOCK__V1__SERVER_STATUS__INIT;
    message->address = message_text(list->arena, text_of(primary->address));
    message->state = redis_states[primary->state];
    message->message = message_text(list->arena, text_of(primary->message));
    list->redis->servers[list->redis->n_servers++] = message;
}

static Sidelock__V1__RedisStatus *describe_redis(struct arena *arena, struct store *store)
{
    struct store_status status;
    store_status(store, &status);
    Sidelock__V1__RedisStatus *message = message_allocate(arena, 1, sizeof *message);
    *message = (Sidelock__V1__RedisStatus)SIDELOCK__V1__REDIS_STATUS__INIT;
    message->state = redis_states[status.state];
    message->message = message_text(arena, text_of(status.message));
    message->topology = wire_from_text(text_of(status.topology));
    message->address = message_text(arena, text_of(status.address));
    if (status.state == STORE_SETTLING) {
        message->settling_for = message_duration(arena, status.settling_for);
    }
    size_t count = 0;
    for (int state = 0; state < STORE_STATES; state++) {
        count += status.primaries[state];
    }
    message->servers = message_allocate(arena, count, sizeof(Sidelock__V1__ServerStatus *));
    store_each_primary(store, add_server, &(struct server_list){arena, message});
    return message;
}

static Sidelock__V1__LeaseStatus *describe_lease(struct arena *arena,
                                                 const struct core_lease_report *report)
{
    static const Sidelock__V1__LeaseState states[] = {
        [CORE_LEASE_WAITING] = SIDELOCK__V1__LEASE_STATE__LEASE_STATE_WAITING,
        [CORE_LEASE_HELD] = SIDELOCK__V1__LEASE_STATE__LEASE_STATE_HELD,
        [CORE_LEASE_LOST] = SIDELOCK__V1__LEASE_STATE__LEASE_STATE_LOST,
    };
    Sidelock__V1__LeaseStatus *message = message_allocate(arena, 1, sizeof *message);
    *message = (Sidelock__V1__LeaseStatus)SIDELOCK__V1__LEASE_STATUS__INIT;
    message->names = message_allocate(arena, report->name_count, sizeof *message->names);
    for (; message->n_names < report->name_count; message->n_names++) {
        message->names[message->n_names] = wire_from_text(report->names[message->n_names]);
    }
    message->state = states[report->state];
    message_capacity(report->capacity, &message->mode, &message->permits);
    message->owner = wire_from_text(report->owner);
    message->client = wire_from_text(report->client);
    message->value = wire_from_text(report->value);
    message->hold_count = report->hold_count;
    message->token = report->token;
    message->age = message_duration(arena, report->age);
    message->valid_for = message_duration(arena, report->valid_for);
    message->renewals = report->renewals;
    message->waiters = report->waiters;
    return message;
}

/* Returns whether more leases follow from `*cursor`. */
static bool fill_page(const struct core *core, uint64_t *cursor, unsigned page_size,
                      struct arena *arena, Sidelock__V1__StatusResponse *response)
{
    response->leases = message_allocate(arena, page_size, sizeof(Sidelock__V1__LeaseStatus *));
    nanos now = clock_now();
    size_t bytes = 0;
    struct core_lease_report report;
    for (uint64_t next = *cursor; core_report_lease(core, &next, &report, now); *cursor = next) {
        if (response->n_leases == page_size || bytes > SERVICE_PAGE_BYTES_MAX) {
            return true;
        }
        response->leases[response->n_leases++] = describe_lease(arena, &report);
        bytes += report.value.size;
        for (size_t i = 0; i < report.name_count; i++) {
            bytes += report.names[i].size;
        }
    }
    return false;
}

void handle_status(void *context, struct rpc_call *call, const ProtobufCMessage *request)
{
    struct service *service = context;
    const Sidelock__V1__StatusRequest *message = (const Sidelock__V1__StatusRequest *)request;
    long long start = message->page_token.len ? reply_digits(wire_to_text(message->page_token)) : 0;
    if (start < 0) {
        rpc_finish(call, RPC_INVALID_ARGUMENT,
                   "the page token is not one that Status gave; start again without one");
        return;
    }
    struct arena arena;
    arena_init(&arena, SIZE_MAX);
    const struct core_stats *stats = core_stats(service->core);
    Sidelock__V1__StatusResponse response = SIDELOCK__V1__STATUS_RESPONSE__INIT;
    response.identity = wire_from_text(text_of(service->config->identity));
    response.version = wire_from_text(text_of(SIDELOCK_VERSION));
    response.ttl = message_duration(&arena, service->config->ttl);
    response.redis = describe_redis(&arena, service->store);
    response.sessions = stats->sessions;
    response.held = stats->held;
    response.waiting = stats->waiting;

    unsigned page_size = service_page_size(service, message->page_size, 2 * KIBIBYTE);
    uint64_t cursor = (uint64_t)start;
    char token[24];
    if (fill_page(service->core, &cursor, page_size, &arena, &response)) {
        snprintf(token, sizeof token, "%" PRIu64, cursor);
        response.next_page_token = wire_from_text(text_of(token));
    }
    rpc_reply(call, &response.base);
    arena_reset(&arena);
}
