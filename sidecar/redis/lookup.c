#include "sidecar/redis/lookup.h"

#include <ares.h>

#include "common/list.h"
#include "sidecar/process/later.h"
#include "sidecar/process/must.h"
#include "sidecar/redis/timer.h"

/* How often c-ares gets to repeat a lost query, or to move to the next name server. */
#define TICK (50 * MILLISECOND)

struct watched_socket {
    struct list link;
    ev_io io;
};

/* Each has a channel of its own, so the resolver's files are read afresh and nothing is cached. */
struct lookup {
    struct ev_loop *loop;
    ares_channel channel;
    struct list sockets;
    ev_timer tick;
    ev_idle report;
    nanos deadline;
    bool finished;
    struct lookup_result result;
    lookup_done_fn *done;
    void *argument;
};

static void finish(struct lookup *lookup, const char *error)
{
    if (!lookup->finished) {
        lookup->finished = true;
        lookup->result.error = lookup->result.count == 0 ? error : NULL;
        ev_timer_stop(lookup->loop, &lookup->tick);
        later_schedule(lookup->loop, &lookup->report);
    }
}

static void on_report(struct ev_loop *loop, ev_idle *report, int events)
{
    (void)loop, (void)events;
    struct lookup *lookup = report->data;
    lookup->done(lookup->argument, &lookup->result);
}

static void on_resolved(void *argument, int status, int timeouts, struct ares_addrinfo *found)
{
    (void)timeouts;
    struct lookup *lookup = argument;
    struct lookup_result *result = &lookup->result;
    for (struct ares_addrinfo_node *node = found && !lookup->finished ? found->nodes : NULL;
         node && result->count < LOOKUP_ADDRESSES_MAX; node = node->ai_next) {
        struct socket_address *address = &result->addresses[result->count++];
        address->size = node->ai_addrlen;
        memcpy(&address->local, node->ai_addr, node->ai_addrlen);
    }
    if (found) {
        ares_freeaddrinfo(found);
    }
    finish(lookup, ares_strerror(status == ARES_SUCCESS ? ARES_ENODATA : status));
}

static void on_socket_ready(struct ev_loop *loop, ev_io *io, int events)
{
    (void)loop;
    struct lookup *lookup = io->data;
    ares_process_fd(lookup->channel, events & EV_READ ? io->fd : ARES_SOCKET_BAD,
                    events & EV_WRITE ? io->fd : ARES_SOCKET_BAD);
}

static void on_socket_changed(void *argument, ares_socket_t fd, int readable, int writable)
{
    struct lookup *lookup = argument;
    LIST_EACH (link, &lookup->sockets) {
        struct watched_socket *old = CONTAINER_OF(link, struct watched_socket, link);
        if (old->io.fd == fd) {
            ev_io_stop(lookup->loop, &old->io);
            list_remove(link);
            free(old);
        }
    }
    if (readable || writable) {
        struct watched_socket *watched = must_allocate(calloc(1, sizeof *watched));
        ev_io_init(&watched->io, on_socket_ready, fd,
                   (readable ? EV_READ : 0) | (writable ? EV_WRITE : 0));
        watched->io.data = lookup;
        ev_io_start(lookup->loop, &watched->io);
        list_append(&lookup->sockets, &watched->link);
    }
}

static void on_tick(struct ev_loop *loop, ev_timer *tick, int events)
{
    (void)events;
    struct lookup *lookup = tick->data;
    if (clock_now() >= lookup->deadline) {
        finish(lookup, ares_strerror(ARES_ETIMEOUT));
        return;
    }
    timer_set(loop, tick, TICK);
    ares_process_fd(lookup->channel, ARES_SOCKET_BAD, ARES_SOCKET_BAD);
}

static void ask(struct lookup *lookup, const struct endpoint *endpoint, nanos timeout)
{
    struct ares_options options = {
        .timeout = (int)(clock_min(timeout / 3, SECOND) / MILLISECOND) + 1,
        .sock_state_cb = on_socket_changed,
        .sock_state_cb_data = lookup,
    };
    int status =
        ares_init_options(&lookup->channel, &options, ARES_OPT_TIMEOUTMS | ARES_OPT_SOCK_STATE_CB);
    if (status != ARES_SUCCESS) {
        lookup->channel = NULL;
        finish(lookup, ares_strerror(status));
        return;
    }
    lookup->deadline = clock_after(clock_now(), timeout);
    timer_set(lookup->loop, &lookup->tick, TICK);
    char port[sizeof "65535"];
    snprintf(port, sizeof port, "%u", endpoint->port);
    struct ares_addrinfo_hints hints = {
        /* Without the variable, the flag makes c-ares 1.34 skip /etc/hosts. */
        .ai_flags = ARES_AI_NUMERICSERV | (getenv("CARES_HOSTS") ? ARES_AI_ENVHOSTS : 0),
        .ai_family = AF_UNSPEC,
        .ai_socktype = SOCK_STREAM,
    };
    ares_getaddrinfo(lookup->channel, endpoint->host, port, &hints, on_resolved, lookup);
}

struct lookup *lookup_start(struct ev_loop *loop, const struct endpoint *endpoint, nanos timeout,
                            lookup_done_fn *done, void *argument)
{
    struct lookup *lookup = must_allocate(calloc(1, sizeof *lookup));
    lookup->loop = loop;
    lookup->done = done;
    lookup->argument = argument;
    list_init(&lookup->sockets);
    timer_init(&lookup->tick, on_tick, lookup);
    later_init(&lookup->report, on_report, lookup);
    if (endpoint_to_address(endpoint, &lookup->result.addresses[0])) {
        lookup->result.count = 1;
        finish(lookup, NULL);
    } else {
        ask(lookup, endpoint, timeout);
    }
    return lookup;
}

void lookup_free(struct lookup *lookup)
{
    if (!lookup) {
        return;
    }
    lookup->finished = true;
    if (lookup->channel) {
        ares_destroy(lookup->channel);
    }
    ev_timer_stop(lookup->loop, &lookup->tick);
    later_cancel(lookup->loop, &lookup->report);
    free(lookup);
}
