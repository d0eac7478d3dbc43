#include "sidecar/service/service.h"

#include "sidecar/process/log.h"
#include "sidecar/process/must.h"
#include "sidecar/process/timer.h"
#include "sidecar/service/handlers.h"
#include "sidecar/service/session.h"

static const struct rpc_method methods[] = {
    {"Acquire", &sidelock__v1__acquire_request__descriptor, RPC_UNARY, handle_acquire},
    {"Release", &sidelock__v1__release_request__descriptor, RPC_UNARY, handle_release},
    {"OpenSession", &sidelock__v1__open_session_request__descriptor, RPC_SERVER_STREAM,
     handle_open_session},
    {"Hold", &sidelock__v1__hold_request__descriptor, RPC_SERVER_STREAM, handle_hold},
    {"Downgrade", &sidelock__v1__downgrade_request__descriptor, RPC_UNARY, handle_downgrade},
    {"Status", &sidelock__v1__status_request__descriptor, RPC_UNARY, handle_status},
    {"Inspect", &sidelock__v1__inspect_request__descriptor, RPC_UNARY, handle_inspect},
    {"List", &sidelock__v1__list_request__descriptor, RPC_UNARY, handle_list},
    {"Watch", &sidelock__v1__watch_request__descriptor, RPC_SERVER_STREAM, handle_watch},
    {"Revoke", &sidelock__v1__revoke_request__descriptor, RPC_UNARY, handle_revoke},
    {"Pods", &sidelock__v1__pods_request__descriptor, RPC_UNARY, handle_pods},
    {"Diagnose", &sidelock__v1__diagnose_request__descriptor, RPC_UNARY, handle_diagnose},
};

static void tick(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop;
    (void)events;
    struct service *service = timer->data;
    service->timer_at = NEVER;
    core_tick(service->core, clock_now());
}

static void log_losses(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop;
    (void)events;
    struct service *service = timer->data;
    log_warning("leases were lost: %u with no renewal confirmed in time, %u whose keys were gone, "
                "%u that reached their max_hold",
                service->unconfirmed, service->gone, service->overlong);
    service->unconfirmed = service->gone = service->overlong = 0;
}

void service_note_loss(struct service *service, enum core_loss loss)
{
    service->unconfirmed += loss == CORE_LOSS_UNCONFIRMED;
    service->gone += loss == CORE_LOSS_GONE;
    service->overlong += loss == CORE_LOSS_MAX_HOLD;
    if (loss != CORE_LOSS_REVOKED && !ev_is_active(&service->loss_log)) {
        timer_set(service->loop, &service->loss_log, SECOND);
    }
}

/* The timer is only ever brought forward: an early tick does nothing, and comes less often than the
 * first deadline changes. */
static void set_timer(struct ev_loop *loop, ev_prepare *before_sleep, int events)
{
    (void)events;
    struct service *service = before_sleep->data;
    nanos deadline = core_next_deadline(service->core);
    if (deadline < service->timer_at) {
        service->timer_at = deadline;
        ev_now_update(loop);
        timer_set(loop, &service->timer, clock_max(deadline - clock_now(), 0));
    }
}

struct service *service_new(struct ev_loop *loop, const struct store_config *config,
                            struct store *store)
{
    const struct core_config core_config = {config->ttl, config->instance,
                                            text_of(config->identity), config->redisson};
    struct service *service = must_allocate(malloc(sizeof *service));
    *service = (struct service){
        .rpc = {WIRE_SERVICE, methods, sizeof methods / sizeof *methods, service},
        .core = core_new(&core_config, store, &session_events),
        .loop = loop,
        .config = config,
        .store = store,
        .timer_at = NEVER,
    };
    timer_init(&service->timer, tick, service);
    timer_init(&service->loss_log, log_losses, service);
    ev_prepare_init(&service->before_sleep, set_timer);
    service->before_sleep.data = service;
    ev_prepare_start(loop, &service->before_sleep);
    return service;
}

void service_stop(struct service *service)
{
    session_close_all(service);
    core_stop(service->core, clock_now());
    ev_prepare_stop(service->loop, &service->before_sleep);
    ev_timer_stop(service->loop, &service->timer);
    if (ev_is_active(&service->loss_log)) {
        ev_timer_stop(service->loop, &service->loss_log);
        log_losses(service->loop, &service->loss_log, 0);
    }
}

void service_free(struct service *service)
{
    core_free(service->core);
    free(service);
}
