#include "sidecar/rpc/connection.h"

#include <errno.h>
#include <sys/socket.h>

#include "sidecar/process/later.h"
#include "sidecar/process/must.h"
#include "sidecar/rpc/admission.h"
#include "sidecar/rpc/buffers.h"

enum {
    /* With this much unwritten, the client's requests wait until it has read some. */
    OUTPUT_PAUSE_SIZE = 1024 * 1024,
    /* While memory is short, each client gets this much at a time, both ways. */
    SPARING_SIZE = 4096,
};

/* Measured in time, because one small request may cost a thousand times more than another. */
#define TURN_TIME_LIMIT MILLISECOND

static void destroy(struct connection *connection, enum rpc_end end)
{
    struct ev_loop *loop = connection->pool->loop;
    /* Each callback may end other calls, so the list is never walked. */
    while (!list_empty(&connection->calls)) {
        call_abort(CONTAINER_OF(connection->calls.next, struct rpc_call, link), end,
                   RPC_UNAVAILABLE, "");
    }
    if (connection->protocol) {
        connection->protocol->close(connection);
    }
    /* Only a closed connection counts as empty, and this one may have left half a request. */
    connection_drop_quietly(connection, "it has ended");
    buffers_count(connection);
    pool_remove(connection);
    ev_io_stop(loop, &connection->reader);
    ev_io_stop(loop, &connection->writer);
    ev_timer_stop(loop, &connection->next_turn);
    later_cancel(loop, &connection->flusher);
    send_queue_close(&connection->pool->send_queues, connection->reader.fd, connection->wide_queue);
    buffer_free(&connection->input);
    buffer_free(&connection->output);
    free(connection);
}

void connection_hung_up(struct connection *connection)
{
    enum rpc_end end = connection_is_open(connection) ? RPC_END_HUNG_UP : RPC_END_DROPPED;
    connection_drop_quietly(connection, "the client hung up");
    destroy(connection, end);
}

void connection_drop_quietly(struct connection *connection, const char *reason)
{
    if (connection_is_open(connection)) {
        connection->closing = reason;
        /* Its memory goes before the next client is read, as thousands may be ready in one turn. */
        later_cancel(connection->pool->loop, &connection->flusher);
        ev_set_priority(&connection->flusher, EV_MAXPRI);
        later_schedule(connection->pool->loop, &connection->flusher);
    }
}

void connection_drop(struct connection *connection, const char *reason)
{
    if (connection_is_open(connection)) {
        pool_warn(connection->pool, "dropped a client", reason);
        connection_drop_quietly(connection, reason);
    }
}

void connection_queued(struct connection *connection)
{
    later_schedule(connection->pool->loop, &connection->flusher);
    buffers_count(connection);
}

static bool is_memory_short(const struct connection *connection)
{
    return pool_memory(connection->pool, 0) != MEMORY_AMPLE;
}

/* Each pause ends with a flush of this connection, after a write or the end of a call. */
static bool is_paused(const struct connection *connection)
{
    size_t unwritten = buffer_size(&connection->output);
    return unwritten >= OUTPUT_PAUSE_SIZE ||
           (unwritten >= SPARING_SIZE && is_memory_short(connection)) ||
           admission_must_wait(connection);
}

static bool choose_protocol(struct connection *connection, char first_byte)
{
    /* A ttrpc frame begins with a length below 2^24, and HTTP/2 with "PRI". */
    if (first_byte != '\0' && first_byte != 'P') {
        connection_drop(connection, "it speaks neither ttrpc nor plaintext gRPC; turn TLS off");
        return false;
    }
    const struct protocol *protocol = first_byte == 'P' ? &grpc_protocol : &ttrpc_protocol;
    pool_spend(connection, protocol->cost);
    if (connection_is_open(connection)) {
        connection->protocol = protocol;
        protocol->open(connection);
    }
    return connection_is_open(connection);
}

/* Handles as many frames as one turn allows, and returns the bytes that they took. */
static size_t handle_frames(struct connection *connection, struct text input)
{
    nanos turn_ends = clock_now() + TURN_TIME_LIMIT;
    size_t buffered_max = connection_buffered(connection) + OUTPUT_PAUSE_SIZE;
    size_t used = 0;
    connection->backlogged = false;
    while (used < input.size && connection_is_open(connection)) {
        bool turn_is_over = used > 0 && (clock_now() >= turn_ends ||
                                         connection_buffered(connection) >= buffered_max);
        if (turn_is_over || is_paused(connection)) {
            connection->backlogged = true;
            break;
        }
        struct text rest = {input.data + used, input.size - used};
        size_t size = connection->protocol->receive(connection, rest);
        if (size == 0) {
            break;
        }
        used += size;
    }
    /* What a protocol has queued is counted only once it is in `output`. */
    if (connection->protocol->flush && is_memory_short(connection)) {
        connection->protocol->flush(connection);
    }
    return used;
}

static void handle_backlog(struct connection *connection)
{
    struct buffer *input = &connection->input;
    struct text waiting = {(const char *)buffer_data(input), buffer_size(input)};
    buffers_consume(input, handle_frames(connection, waiting));
    if (buffer_size(input) == 0) {
        buffer_free(input);
    }
    connection_queued(connection);
}

static void handle_input(struct connection *connection, struct text input)
{
    if (!connection->protocol && !choose_protocol(connection, input.data[0])) {
        return;
    }
    if (buffer_size(&connection->input) > 0) {
        MUST(buffer_append(&connection->input, input.data, input.size));
        handle_backlog(connection);
        return;
    }
    size_t used = handle_frames(connection, input);
    MUST(buffer_append(&connection->input, input.data + used, input.size - used));
    connection_queued(connection);
}

/* A holder that has merely shut down its sending side is still at work, so this is not yet a
 * hang-up. On TCP it has to be, as a client that has died sends nothing else. */
static void end_input(struct connection *connection)
{
    if (connection->kind == SOCKET_TCP) {
        connection_hung_up(connection);
        return;
    }
    connection->input_ended = true;
    pool_await_hang_up(connection);
    later_schedule(connection->pool->loop, &connection->flusher);
}

static void on_readable(struct ev_loop *loop, ev_io *reader, int events)
{
    (void)loop;
    (void)events;
    struct connection *connection = reader->data;
    if (connection->backlogged || !connection_is_open(connection)) {
        return;
    }
    char *input = connection->pool->input;
    /* Requests that must wait cost nothing while they are left in the socket. */
    bool is_sparing = is_memory_short(connection) || admission_is_pacing(connection->pool);
    size_t room = is_sparing ? SPARING_SIZE : sizeof connection->pool->input;
    ssize_t size = recv(reader->fd, input, room, 0);
    if (size > 0) {
        budget_spend(connection->pool->budget, 8 * (size_t)size);
        handle_input(connection, (struct text){input, (size_t)size});
    } else if (size == 0 || errno == ECONNRESET) {
        end_input(connection); /* either comes only after all that the client sent */
    } else if (errno != EAGAIN && errno != EINTR) {
        connection_drop(connection, "its socket cannot be read");
    }
}

static void on_next_turn(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop;
    (void)events;
    handle_backlog(timer->data);
}

/* True if that made room. */
static bool write_output(struct connection *connection)
{
    struct buffer *output = &connection->output;
    if (buffer_size(output) == 0) {
        return false;
    }
    ssize_t size =
        send(connection->writer.fd, buffer_data(output), buffer_size(output), MSG_NOSIGNAL);
    if (size >= 0) {
        buffers_consume(output, (size_t)size);
    } else if (errno == EPIPE || errno == ECONNRESET) {
        /* Nobody listens, but a release may still be among what was sent: go on reading. */
        buffer_free(output);
    } else if (errno != EAGAIN && errno != EINTR) {
        connection_drop(connection, "its socket cannot be written");
    }
    if (buffer_size(output) > 0 && connection->kind == SOCKET_UNIX) {
        send_queue_widen(&connection->pool->send_queues, connection->writer.fd,
                         &connection->wide_queue);
    }
    return size > 0;
}

/* libev does nothing for a watcher that is already as wanted, so this costs no system call. */
static void watch(struct ev_loop *loop, ev_io *watcher, bool wanted)
{
    if (wanted) {
        ev_io_start(loop, watcher);
    } else {
        ev_io_stop(loop, watcher);
    }
}

static void update_watchers(struct connection *connection)
{
    struct ev_loop *loop = connection->pool->loop;
    bool paused = is_paused(connection);
    watch(loop, &connection->reader, !paused && !connection->input_ended);
    watch(loop, &connection->writer, buffer_size(&connection->output) > 0);
    if (connection->backlogged && !paused) {
        ev_timer_start(loop, &connection->next_turn);
    }
}

static void note_progress(struct connection *connection, bool progressed)
{
    if (connection_buffered(connection) + connection->loose_streams == 0) {
        connection->stalled_since = NEVER;
    } else if (progressed || connection->stalled_since == NEVER) {
        connection->stalled_since = clock_now();
    }
}

static bool has_nothing_left(const struct connection *connection)
{
    return connection->input_ended && list_empty(&connection->calls) &&
           buffer_size(&connection->output) == 0;
}

void connection_flush(struct connection *connection)
{
    if (connection->protocol && connection->protocol->flush) {
        connection->protocol->flush(connection);
    }
    note_progress(connection, write_output(connection));
    buffers_count(connection);
    if (!connection_is_open(connection) || has_nothing_left(connection)) {
        destroy(connection, RPC_END_DROPPED);
    } else {
        update_watchers(connection);
    }
}

static void on_writable(struct ev_loop *loop, ev_io *writer, int events)
{
    (void)events;
    struct connection *connection = writer->data;
    later_schedule(loop, &connection->flusher);
}

static void on_end_of_turn(struct ev_loop *loop, ev_idle *flusher, int events)
{
    (void)loop;
    (void)events;
    connection_flush(flusher->data);
}

struct connection *connection_new(struct pool *pool, int fd, enum socket_kind kind)
{
    struct connection *connection = must_allocate(calloc(1, sizeof *connection));
    connection->pool = pool;
    connection->kind = kind;
    connection->stalled_since = NEVER;
    list_init(&connection->calls);
    ev_io_init(&connection->reader, on_readable, fd, EV_READ);
    ev_io_init(&connection->writer, on_writable, fd, EV_WRITE);
    ev_timer_init(&connection->next_turn, on_next_turn, 0, 0);
    connection->reader.data = connection->writer.data = connection->next_turn.data = connection;
    later_init(&connection->flusher, on_end_of_turn, connection);
    ev_io_start(pool->loop, &connection->reader);
    return connection;
}
