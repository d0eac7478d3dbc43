#include "sidecar/redis/dial.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include "sidecar/process/must.h"
#include "sidecar/redis/redis.h"
#include "sidecar/redis/timer.h"

/* The addresses of one name share the timeout, but each gets at least this part of it. */
enum {
    SMALLEST_SHARE = 4
};

struct dial {
    struct ev_loop *loop;
    nanos timeout, deadline;
    struct lookup *lookup;
    struct lookup_result found;
    size_t tried;
    int fd;
    ev_io writable;
    ev_timer timer;
    dial_done_fn *done;
    void *argument;
};

static void stop_attempt(struct dial *dial)
{
    ev_io_stop(dial->loop, &dial->writable);
    ev_timer_stop(dial->loop, &dial->timer);
    if (dial->fd >= 0) {
        close(dial->fd);
        dial->fd = -1;
    }
}

static void give_up(struct dial *dial, const char *step, const char *cause, const char *remedy)
{
    char error[REDIS_MESSAGE_SIZE];
    snprintf(error, sizeof error, "%s (%s); %s", step, cause, remedy);
    dial->done(dial->argument, &(struct dial_result){.fd = -1, .error = error});
}

/* Starts connecting to the current address, or asks how that is going. Returns an errno. */
static int connect_current(struct dial *dial)
{
    const struct socket_address *address = &dial->found.addresses[dial->tried - 1];
    if (dial->fd < 0) {
        dial->fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    }
    if (dial->fd < 0 || connect(dial->fd, &address->any, address->size) != 0) {
        return errno == EALREADY ? EINPROGRESS : errno;
    }
    return 0;
}

static void succeed(struct dial *dial)
{
    struct dial_result result = {.fd = dial->fd, .peer = dial->found.addresses[dial->tried - 1]};
    if (result.peer.any.sa_family != AF_UNIX) {
        setsockopt(result.fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    }
    dial->fd = -1;
    stop_attempt(dial);
    dial->done(dial->argument, &result);
}

static void await_connection(struct dial *dial)
{
    size_t shares = dial->found.count < SMALLEST_SHARE ? dial->found.count : SMALLEST_SHARE;
    ev_io_set(&dial->writable, dial->fd, EV_WRITE);
    ev_io_start(dial->loop, &dial->writable);
    timer_set(dial->loop, &dial->timer, dial->timeout / (nanos)shares);
}

/* Goes on from the outcome of the current address. */
static void proceed(struct dial *dial, int outcome)
{
    while (outcome != 0) {
        stop_attempt(dial);
        if (dial->tried == dial->found.count || (dial->tried > 0 && clock_now() > dial->deadline)) {
            give_up(dial, "cannot connect", strerror(outcome),
                    "check the address, and that the server runs and may be reached");
            return;
        }
        dial->tried++;
        outcome = connect_current(dial);
        if (outcome == EINPROGRESS) {
            await_connection(dial);
            return;
        }
    }
    succeed(dial);
}

static void on_writable(struct ev_loop *loop, ev_io *io, int events)
{
    (void)loop, (void)events;
    int outcome = connect_current(io->data);
    if (outcome != EINPROGRESS) {
        proceed(io->data, outcome);
    }
}

/* Also starts the first attempt. After a stall the connection may be there, so it looks first. */
static void on_timer(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    struct dial *dial = timer->data;
    int outcome = dial->fd >= 0 ? connect_current(dial) : EINPROGRESS;
    proceed(dial, outcome == EINPROGRESS ? ETIMEDOUT : outcome);
}

static void on_resolved(void *argument, const struct lookup_result *result)
{
    struct dial *dial = argument;
    dial->found = *result;
    lookup_free(dial->lookup);
    dial->lookup = NULL;
    if (dial->found.error) {
        give_up(dial, "cannot resolve its name", dial->found.error, "check the name, and DNS");
    } else {
        proceed(dial, EINPROGRESS);
    }
}

struct dial *dial_start(struct ev_loop *loop, const struct endpoint *endpoint,
                        const struct socket_address *pinned, nanos timeout, dial_done_fn *done,
                        void *argument)
{
    struct dial *dial = must_allocate(malloc(sizeof *dial));
    *dial = (struct dial){
        .loop = loop,
        .timeout = timeout,
        .deadline = clock_after(clock_now(), 2 * timeout),
        .fd = -1,
        .done = done,
        .argument = argument,
    };
    ev_init(&dial->writable, on_writable);
    dial->writable.data = dial;
    timer_init(&dial->timer, on_timer, dial);
    if (pinned) {
        dial->found.addresses[dial->found.count++] = *pinned;
        ev_feed_event(loop, &dial->timer, EV_TIMER);
    } else {
        dial->lookup = lookup_start(loop, endpoint, timeout, on_resolved, dial);
    }
    return dial;
}

void dial_free(struct dial *dial)
{
    if (dial) {
        stop_attempt(dial);
        lookup_free(dial->lookup);
        free(dial);
    }
}
