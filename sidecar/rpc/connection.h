/* One client's socket: reading it fairly, writing it once a turn, and telling how it ended. What
 * the bytes mean is left to a protocol. */
#ifndef SIDELOCK_RPC_CONNECTION_H
#define SIDELOCK_RPC_CONNECTION_H

#include "common/buffer.h"
#include "sidecar/rpc/pool.h"

struct protocol {
    size_t cost; /* about what `open` allocates */
    /* Sets the connection's `framing`. */
    void (*open)(struct connection *connection);
    /* Handles at most one frame. Returns how many bytes it used: 0 if it needs more. */
    size_t (*receive)(struct connection *connection, struct text input);
    /* Queues one message of a stream. Only on an open connection. */
    void (*send)(struct rpc_call *call, const ProtobufCMessage *response);
    /* Queues the end of a call, if the connection is open, and frees the call now or later.
     * `response` is NULL except for a unary call that succeeded. `message` is UTF-8. */
    void (*finish)(struct rpc_call *call, const ProtobufCMessage *response, enum rpc_code code,
                   struct text message);
    /* Moves whatever it has queued to the connection's `output`. May be NULL. */
    void (*flush)(struct connection *connection);
    /* Frees `framing`. Every call has been finished. */
    void (*close)(struct connection *connection);
};

extern const struct protocol ttrpc_protocol, grpc_protocol;

struct connection {
    struct pool *pool;
    enum socket_kind kind;
    const struct protocol *protocol; /* NULL until the first byte */
    void *framing;
    struct list calls; /* those that have not ended, oldest first */

    /* Why it is closing, or NULL. From then on nothing is handled and nothing queued, so what the
     * client does receive has no gaps. */
    const char *closing;
    bool backlogged;  /* `input` may hold whole frames, so the socket is not read */
    bool input_ended; /* the client will send no more, though it may still be listening */

    struct buffer input, output;
    size_t framing_buffered; /* what the protocol holds besides */
    size_t loose_streams;    /* its streams that only the client keeps open, and no handler */
    nanos stalled_since;     /* when a write last made room in the buffers; NEVER while empty */

    ev_io reader, writer;
    ev_timer next_turn;
    ev_idle flusher;

    struct wide_queue *wide_queue;

    /* pool.c's */
    struct list link;
    bool admitted, was_served;
    nanos kept_until; /* if it is surplus */
    size_t call_count, promise;

    size_t brief_calls, holding_calls; /* admission.c's */
    size_t counted, weight;            /* buffers.c's */
};

struct connection *connection_new(struct pool *pool, int fd, enum socket_kind kind);

static inline bool connection_is_open(const struct connection *connection)
{
    return !connection->closing;
}

static inline size_t connection_buffered(const struct connection *connection)
{
    return buffer_size(&connection->input) + buffer_size(&connection->output) +
           connection->framing_buffered;
}

/* A protocol calls this after it queued anything. It may drop the connection. */
void connection_queued(struct connection *connection);

/* Has the connection closed at its next flush, with RPC_END_DROPPED for its calls. Nothing is
 * freed or called back before that. `reason` must be static; the first one given stands. */
void connection_drop_quietly(struct connection *connection, const char *reason);

/* The same, with a line in the log. */
void connection_drop(struct connection *connection, const char *reason);

/* These two may free the connection and call back, so never use them from inside a call. */
void connection_flush(struct connection *connection);
void connection_hung_up(struct connection *connection);

#endif
