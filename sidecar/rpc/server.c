/* Accepts connections, as many as the process's descriptors allow. */
#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "sidecar/process/log.h"
#include "sidecar/process/must.h"
#include "sidecar/rpc/health.h"
#include "sidecar/rpc/listener.h"
#include "sidecar/rpc/pool.h"
#include "sidecar/rpc/reflection.h"

enum {
    /* Never given to clients: a Cluster takes a few for each shard, and renewals depend on them. */
    RESERVED_DESCRIPTORS = 256,
    SURPLUS_MAX = 64,
    ACCEPTS_PER_TURN = SURPLUS_MAX,
    TCP_SILENCE_MILLISECONDS_MAX = 60000,
};

#define PAUSE_AFTER_FAILURE (100 * MILLISECOND)
#define PAUSE_FOR_ROOM (5 * MILLISECOND)

enum {
    SERVICE_MAIN,
    SERVICE_HEALTH,
    SERVICE_REFLECTION,
    SERVICE_REFLECTION_ALPHA,
    SERVICE_COUNT,
};

struct acceptor {
    struct pool *pool; /* NULL if it is not in use */
    enum socket_kind kind;
    ev_io incoming;
    ev_timer pause;
};

struct rpc_server {
    struct listener listener;
    struct acceptor local, tcp;
    struct rpc_service services[SERVICE_COUNT];
    struct reflection *reflection;
    struct pool pool;
};

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* Shares out RLIMIT_NOFILE, which can be changed from outside at any time. */
static void share_descriptors(struct pool *pool)
{
    struct rlimit limit;
    MUST(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    size_t for_clients = limit.rlim_cur - smaller(RESERVED_DESCRIPTORS, limit.rlim_cur / 2);
    pool->surplus_max = smaller(SURPLUS_MAX, for_clients / 4);
    pool->admitted_max = smaller(RPC_CONNECTIONS_MAX, for_clients - pool->surplus_max);
}

/* The usual soft limit of 1,024 exists only for the sake of select(). */
static void claim_descriptors(struct pool *pool)
{
    struct rlimit limit;
    MUST(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    const size_t wanted = RPC_CONNECTIONS_MAX + SURPLUS_MAX + RESERVED_DESCRIPTORS;
    if (limit.rlim_cur < wanted) {
        limit.rlim_cur = smaller(wanted, limit.rlim_max);
        setrlimit(RLIMIT_NOFILE, &limit);
    }
    share_descriptors(pool);
    if (pool->admitted_max < RPC_CONNECTIONS_MAX) {
        log_info("the limit on open files leaves room for %zu connections; `ulimit -n %zu` would "
                 "allow all %d",
                 pool->admitted_max, wanted, RPC_CONNECTIONS_MAX);
    }
}

/* The listener stays readable meanwhile, and the loop would spin. */
static void pause_accepting(struct acceptor *acceptor, nanos pause)
{
    ev_io_stop(acceptor->pool->loop, &acceptor->incoming);
    ev_timer_set(&acceptor->pause, clock_seconds(pause), 0);
    ev_timer_start(acceptor->pool->loop, &acceptor->pause);
}

static void on_pause_over(struct ev_loop *loop, ev_timer *pause, int events)
{
    (void)events;
    ev_io_start(loop, &CONTAINER_OF(pause, struct acceptor, pause)->incoming);
}

static bool is_client_waiting(const struct acceptor *acceptor)
{
    return poll(&(struct pollfd){.fd = acceptor->incoming.fd, .events = POLLIN}, 1, 0) > 0;
}

static void on_connections(struct ev_loop *loop, ev_io *incoming, int events)
{
    (void)loop;
    (void)events;
    struct acceptor *acceptor = CONTAINER_OF(incoming, struct acceptor, incoming);
    struct pool *pool = acceptor->pool;
    share_descriptors(pool);
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        if (!pool_make_room(pool)) {
            pause_accepting(acceptor, PAUSE_FOR_ROOM);
            return;
        }
        int fd = accept4(incoming->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd < 0) {
            if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED) {
                pool_warn(pool, "cannot accept a connection, so it waits", strerror(errno));
                pause_accepting(acceptor, PAUSE_AFTER_FAILURE);
            }
            return;
        }
        pool_add(pool, fd, acceptor->kind);
        if (pool->surplus_count > 0 && !is_client_waiting(acceptor)) {
            return; /* or a connection would be closed for nobody */
        }
    }
}

static void start_accepting(struct acceptor *acceptor, struct pool *pool, int fd,
                            enum socket_kind kind)
{
    acceptor->pool = pool;
    acceptor->kind = kind;
    ev_init(&acceptor->pause, on_pause_over);
    ev_io_init(&acceptor->incoming, on_connections, fd, EV_READ);
    /* A connection is read before it can lose its place to a newer one. */
    ev_set_priority(&acceptor->incoming, -1);
    ev_io_start(pool->loop, &acceptor->incoming);
}

static void stop_accepting(struct acceptor *acceptor)
{
    ev_io_stop(acceptor->pool->loop, &acceptor->incoming);
    ev_timer_stop(acceptor->pool->loop, &acceptor->pause);
}

static void add_services(struct rpc_server *server, const struct rpc_service *service)
{
    struct rpc_service *services = server->services;
    server->reflection = reflection_new();
    services[SERVICE_MAIN] = *service;
    services[SERVICE_HEALTH] = health_service(&services[SERVICE_MAIN]);
    services[SERVICE_REFLECTION] =
        reflection_service(server->reflection, "grpc.reflection.v1.ServerReflection");
    services[SERVICE_REFLECTION_ALPHA] =
        reflection_service(server->reflection, "grpc.reflection.v1alpha.ServerReflection");
}

struct rpc_server *rpc_server_new(struct ev_loop *loop, const struct socket_path *path, mode_t mode,
                                  const struct rpc_service *service, struct budget *budget)
{
    struct rpc_server *server = must_allocate(calloc(1, sizeof *server));
    if (!pool_init(&server->pool, loop, server->services, SERVICE_COUNT, budget)) {
        log_error("cannot create an epoll set: %s; raise `ulimit -n`", strerror(errno));
        goto allocated;
    }
    if (!listener_open(&server->listener, path, mode)) {
        goto pool_ready;
    }
    add_services(server, service);
    claim_descriptors(&server->pool);
    start_accepting(&server->local, &server->pool, server->listener.fd, SOCKET_UNIX);
    return server;

pool_ready:
    pool_close(&server->pool);
allocated:
    free(server);
    return NULL;
}

void rpc_server_add_tcp(struct rpc_server *server, int fd)
{
    /* Connections inherit both. The second ends one whose client has vanished without a word, as
     * it acknowledges no heartbeat; its locks would otherwise be renewed for a quarter of an hour.
     */
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &(int){TCP_SILENCE_MILLISECONDS_MAX},
               sizeof(int));
    start_accepting(&server->tcp, &server->pool, fd, SOCKET_TCP);
}

size_t rpc_server_connections(const struct rpc_server *server)
{
    return server->pool.admitted_count;
}

uint64_t rpc_server_refusals(const struct rpc_server *server)
{
    return server->pool.refusals;
}

void rpc_server_free(struct rpc_server *server)
{
    if (server->tcp.pool) {
        stop_accepting(&server->tcp);
        close(server->tcp.incoming.fd);
    }
    stop_accepting(&server->local);
    listener_close(&server->listener);
    pool_close(&server->pool);
    reflection_free(server->reflection);
    free(server);
}
