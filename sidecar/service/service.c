#include "sidecar/service/service.h"

#include "sidecar/process/must.h"
#include "sidecar/service/handlers.h"
#include "sidecar/service/session.h"

static const struct rpc_method methods[] = {
    {"Acquire", &sidelock__v1__acquire_request__descriptor, RPC_UNARY, handle_acquire,
     purpose_of_acquire},
    {"Release", &sidelock__v1__release_request__descriptor, RPC_UNARY, handle_release,
     rpc_is_upkeep},
    {"OpenSession", &sidelock__v1__open_session_request__descriptor, RPC_SERVER_STREAM,
     handle_open_session, rpc_is_opening},
    {"Hold", &sidelock__v1__hold_request__descriptor, RPC_SERVER_STREAM, handle_hold,
     rpc_is_new_work},
    {"Downgrade", &sidelock__v1__downgrade_request__descriptor, RPC_UNARY, handle_downgrade,
     rpc_is_upkeep},
    {"Status", &sidelock__v1__status_request__descriptor, RPC_UNARY, handle_status, rpc_is_upkeep},
    {"Top", &sidelock__v1__top_request__descriptor, RPC_UNARY, handle_top, rpc_is_upkeep},
    {"Inspect", &sidelock__v1__inspect_request__descriptor, RPC_UNARY, handle_inspect,
     rpc_is_new_work},
    {"List", &sidelock__v1__list_request__descriptor, RPC_UNARY, handle_list, rpc_is_new_work},
    {"Watch", &sidelock__v1__watch_request__descriptor, RPC_SERVER_STREAM, handle_watch,
     rpc_is_new_work},
    {"Revoke", &sidelock__v1__revoke_request__descriptor, RPC_UNARY, handle_revoke,
     rpc_is_new_work},
    {"Pods", &sidelock__v1__pods_request__descriptor, RPC_UNARY, handle_pods, rpc_is_new_work},
    {"Diagnose", &sidelock__v1__diagnose_request__descriptor, RPC_UNARY, handle_diagnose,
     rpc_is_new_work},
};

static void tick(void *argument)
{
    const struct service *service = argument;
    core_tick(service->core, clock_now());
}

void service_record(struct service *service, const struct core_record *record, nanos now)
{
    if (record->ending == CORE_ENDING_WAIT) {
        bool failed = record->result != CORE_OK && record->result != CORE_DONE;
        top_add(&service->most_waited, record->names, record->name_count, record->waited, failed,
                now);
    } else {
        top_add(&service->most_held, record->names, record->name_count, record->held,
                journal_is_loss(record), now);
    }
    groups_add(&service->groups, record);
    lease_log_add(&service->lease_log, record, now);
}

/* The alarm is only ever brought forward: an early tick does nothing, and comes less often than the
 * first deadline changes. */
static void set_alarm(struct ev_loop *loop, ev_prepare *before_sleep, int events)
{
    (void)loop;
    (void)events;
    struct service *service = before_sleep->data;
    alarm_ring_by(&service->alarm, core_next_deadline(service->core));
}

/* What the leases would need if each had an operation under way, as they do after a failover. */
static size_t memory_owed(const void *argument)
{
    const struct service *service = argument;
    struct store_load load = *core_load(service->core);
    load.listeners.count += service->watches;
    load.listeners.bytes += service->watched_bytes;
    return core_memory_owed(service->core) + store_memory_owed(service->store, &load);
}

struct service *service_new(struct ev_loop *loop, const struct config *settings,
                            struct store *store, struct budget *budget)
{
    const struct store_config *config = &settings->store;
    const struct core_config core_config = {config->ttl, config->instance,
                                            text_of(config->identity), config->redisson,
                                            .closed_memory_max = budget->limit / 8};
    struct service *service = must_allocate(malloc(sizeof *service));
    *service = (struct service){
        .rpc = {WIRE_SERVICE, methods, sizeof methods / sizeof *methods, service},
        .core = core_new(&core_config, store, &session_events),
        .groups.list = &settings->groups,
        .loop = loop,
        .config = config,
        .store = store,
        .budget = budget,
    };
    budget->owed = memory_owed;
    budget->context = service;
    alarm_start(&service->alarm, loop, tick, service);
    lease_log_start(&service->lease_log, loop, settings->log_leases);
    service->most_waited.began_at = service->most_held.began_at = clock_now();
    ev_prepare_init(&service->before_sleep, set_alarm);
    service->before_sleep.data = service;
    ev_prepare_start(loop, &service->before_sleep);
    return service;
}

unsigned service_page_size(struct service *service, uint32_t wanted, size_t entry_cost)
{
    unsigned size = wanted == 0 || wanted > SERVICE_PAGE_MAX ? SERVICE_PAGE_MAX : wanted;
    bool fits = size <= SERVICE_SMALL_PAGE || service_has_memory(service, size * entry_cost);
    return fits ? size : SERVICE_SMALL_PAGE;
}

void service_stop(struct service *service)
{
    session_close_all(service);
    core_stop(service->core, clock_now());
    ev_prepare_stop(service->loop, &service->before_sleep);
    alarm_stop(&service->alarm);
    service->budget->owed = NULL;
    lease_log_stop(&service->lease_log);
}

void service_free(struct service *service)
{
    core_free(service->core);
    top_clear(&service->most_waited);
    top_clear(&service->most_held);
    free(service);
}
