/* sidelockd: wires the layers together, and runs them until it is told to stop. */
#include <signal.h>
#include <stdlib.h>

#include "common/duration.h"
#include "sidecar/memory/container.h"
#include "sidecar/memory/resident.h"
#include "sidecar/metrics/metrics.h"
#include "sidecar/process/config.h"
#include "sidecar/process/dev_redis.h"
#include "sidecar/process/must.h"
#include "sidecar/process/seat.h"
#include "sidecar/process/tcp.h"
#include "sidecar/process/timer.h"
#include "sidecar/service/service.h"

#define HURRIED_LEAVING (100 * MILLISECOND)

struct sidecar {
    struct ev_loop *loop;
    struct service *service; /* NULL while there is no core to tell */
    ev_signal terminate, interrupt;
    ev_prepare draining;
    ev_timer last_releases;
    unsigned signals;
    int exit_status;
};

static void recheck(void *context, struct text name)
{
    const struct sidecar *sidecar = context;
    if (sidecar->service) {
        core_recheck(sidecar->service->core, name, clock_now());
    }
}

static void write_back(void *context, const struct store_names *names)
{
    const struct sidecar *sidecar = context;
    core_write_back(sidecar->service->core, names, clock_now());
}

static bool is_written_back(void *context, const struct store_names *names)
{
    const struct sidecar *sidecar = context;
    return core_is_written_back(sidecar->service->core, names, clock_now());
}

static void opened(void *context)
{
    const struct sidecar *sidecar = context;
    core_wake(sidecar->service->core, clock_now());
}

static void refused(void *context, const char *message)
{
    struct sidecar *sidecar = context;
    log_error("%s", message);
    sidecar->exit_status = EX_USAGE;
    ev_break(sidecar->loop, EVBREAK_ALL);
}

static void give_up_releases(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)timer;
    (void)events;
    log_warning("Redis has not confirmed the last releases; those locks are free within a TTL");
    ev_break(loop, EVBREAK_ALL);
}

static void stop_if_drained(struct ev_loop *loop, ev_prepare *draining, int events)
{
    (void)events;
    struct sidecar *sidecar = draining->data;
    const struct core_stats *stats = core_stats(sidecar->service->core);
    if (stats->sessions > 0) {
        ev_timer_stop(loop, &sidecar->last_releases);
    } else if (stats->releasing == 0) {
        ev_break(loop, EVBREAK_ALL);
    } else if (!ev_is_active(&sidecar->last_releases)) {
        timer_set(loop, &sidecar->last_releases, ANSWER_TIME_LIMIT);
    }
}

/* The application gets its signal at the same time, and needs its locks until it has stopped. */
static void signalled(struct ev_loop *loop, ev_signal *watcher, int events)
{
    (void)events;
    struct sidecar *sidecar = watcher->data;
    if (++sidecar->signals > 1) {
        ev_break(loop, EVBREAK_ALL);
        return;
    }
    ev_prepare_start(loop, &sidecar->draining);
    unsigned sessions = core_stats(sidecar->service->core)->sessions;
    if (sessions > 0) {
        log_info("asked to stop: serving on while sessions are open (%u now); a second signal "
                 "stops at once",
                 sessions);
    }
}

static void watch_signals(struct sidecar *sidecar)
{
    ev_prepare_init(&sidecar->draining, stop_if_drained);
    timer_init(&sidecar->last_releases, give_up_releases, sidecar);
    ev_signal_init(&sidecar->terminate, signalled, SIGTERM);
    ev_signal_init(&sidecar->interrupt, signalled, SIGINT);
    sidecar->draining.data = sidecar->terminate.data = sidecar->interrupt.data = sidecar;
    ev_signal_start(sidecar->loop, &sidecar->terminate);
    ev_signal_start(sidecar->loop, &sidecar->interrupt);
}

/* A signal that comes while the sidecar is ending must not change its exit status. */
static void ignore_signals(struct sidecar *sidecar)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    ev_signal_stop(sidecar->loop, &sidecar->terminate);
    ev_signal_stop(sidecar->loop, &sidecar->interrupt);
}

static void stop_waiting(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)timer, (void)events;
}

/* A sidecar that stays on the roster would make the next failover wait for it. The socket is kept
 * until then, as a successor takes its predecessor for dead. */
static void leave(struct sidecar *sidecar, struct store *store)
{
    ev_prepare_stop(sidecar->loop, &sidecar->draining);
    ev_timer_stop(sidecar->loop, &sidecar->last_releases);
    unsigned signals = sidecar->signals = sidecar->signals > 0 ? sidecar->signals : 1;
    ev_timer limit;
    timer_init(&limit, stop_waiting, NULL);
    timer_set(sidecar->loop, &limit, signals > 1 ? HURRIED_LEAVING : ANSWER_TIME_LIMIT);
    store_leave(store);
    while (!store_has_left(store) && ev_is_active(&limit) && sidecar->signals == signals) {
        ev_run(sidecar->loop, EVRUN_ONCE);
    }
    ev_timer_stop(sidecar->loop, &limit);
}

static void run(struct sidecar *sidecar, const struct config *config, struct store *store)
{
    struct store_status redis;
    store_status(store, &redis);
    log_info("sidelockd %s serves %s as %s, with a TTL of %s, on Redis at %s", SIDELOCK_VERSION,
             config->socket.address.sun_path, config->store.identity,
             duration_format(config->store.ttl).text, redis.address);
    sidecar->exit_status = EX_OK;
    uint64_t seat;
    if (seat_find(config->socket.address.sun_path, config->store.identity, &seat)) {
        store_take_seat(store, seat);
    }
    ev_run(sidecar->loop, 0);
    if (core_leaves_nothing(sidecar->service->core, clock_now())) {
        leave(sidecar, store);
    }
    unsigned held = core_stats(sidecar->service->core)->held;
    if (held > 0) {
        log_warning("stopping with leases held (%u); their keys stay until they are resumed or "
                    "expire",
                    held);
    } else {
        log_info("stopping");
    }
}

static size_t max_memory(const struct config *config)
{
    size_t available = container_memory("");
    if (config->max_memory > available) {
        log_warning("--max-memory is more than the %zu MiB that this container or machine has, so "
                    "that is the limit",
                    available / MEBIBYTE);
    }
    size_t limit =
        config->max_memory && config->max_memory < available ? config->max_memory : available;
    return limit < BUDGET_LIMIT_MIN ? BUDGET_LIMIT_MIN : limit;
}

static bool listen_on_tcp(struct rpc_server *server, const struct listen_address *address)
{
    int fd = tcp_listen(address, "--listen");
    if (fd >= 0) {
        rpc_server_add_tcp(server, fd);
        log_warning("--listen: whoever reaches port %s of %s can take and revoke these locks",
                    address->port, address->host);
    }
    return fd >= 0;
}

static int serve(struct ev_loop *loop, const struct config *config)
{
    struct sidecar sidecar = {.loop = loop, .exit_status = EXIT_FAILURE};
    char error[REDIS_MESSAGE_SIZE];
    const struct store_events events = {recheck, write_back, is_written_back,
                                        opened,  refused,    &sidecar};
    struct store *store = store_new(loop, &config->store, &events, error);
    if (!store) {
        log_error("%s", error);
        return EX_USAGE;
    }
    struct budget budget;
    budget_init(&budget, max_memory(config), resident_gauge());
    struct service *service = service_new(loop, config, store, &budget);
    sidecar.service = service;
    watch_signals(&sidecar);
    struct rpc_server *server =
        rpc_server_new(loop, &config->socket, config->socket_mode, &service->rpc, &budget);
    bool is_listening = server && (!config->listen.port || listen_on_tcp(server, &config->listen));
    struct metrics *metrics = NULL;
    if (is_listening && config->metrics.port) {
        metrics =
            metrics_new(loop, &config->metrics,
                        &(struct metrics_sources){service->core, &service->groups, store, server});
    }
    if (is_listening && (metrics || !config->metrics.port)) {
        run(&sidecar, config, store);
    }

    ignore_signals(&sidecar);
    metrics_free(metrics);
    if (server) {
        rpc_server_free(server);
    }
    sidecar.service = NULL;
    service_stop(service);
    store_free(store);
    service_free(service);
    return sidecar.exit_status;
}

int main(int argc, char **argv)
{
    (void)argc;
    struct config config;
    enum config_outcome outcome = config_read(&config, argv);
    if (outcome != CONFIG_SERVE) {
        return outcome;
    }
    log_configure(config.log_level, config.log_format);
    arc4random_buf(&config.store.instance, sizeof config.store.instance);

    int status = EXIT_FAILURE;
    struct dev_redis *dev = config.dev ? dev_redis_start() : NULL;
    if (dev) {
        config_set_redis(&config, dev_redis_url(dev));
    }
    if (dev || !config.dev) {
        if (config.log_leases) {
            log_in_background();
        }
        /* Not the default loop, which would reap the keeper of the private Redis. */
        struct ev_loop *loop = must_allocate(ev_loop_new(EVFLAG_NOENV | EVBACKEND_EPOLL));
        status = serve(loop, &config);
        ev_loop_destroy(loop);
    }
    dev_redis_stop(dev);
    config_free(&config);
    log_finish();
    return status;
}
