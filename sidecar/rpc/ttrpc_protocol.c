/* The server's side of ttrpc. A bad frame fails its own stream; only a length that no frame can
 * have ends the connection, as the next frame can no longer be found. */
#include <uthash.h>

#include "common/ttrpc.h"
#include "sidecar/process/must.h"
#include "sidecar/rpc/call.h"

struct stream {
    struct rpc_call call;
    uint32_t id;
    UT_hash_handle hh;
};

struct framing {
    struct stream *streams;
    size_t to_skip; /* of an oversized frame, which is never buffered */
};

static struct stream *stream_of(struct rpc_call *call)
{
    return CONTAINER_OF(call, struct stream, call);
}

static struct stream *find_stream(const struct connection *connection, uint32_t id)
{
    const struct framing *framing = connection->framing;
    struct stream *stream;
    HASH_FIND(hh, framing->streams, &id, sizeof id, stream);
    return stream;
}

static struct stream *add_stream(struct connection *connection, uint32_t id)
{
    struct framing *framing = connection->framing;
    struct stream *stream = must_allocate(malloc(sizeof *stream));
    stream->id = id;
    HASH_ADD(hh, framing->streams, id, sizeof stream->id, stream);
    return stream;
}

/* The client takes an error as the end of that stream, so a call that is open on it must end. */
static void fail_stream(struct connection *connection, uint32_t id, enum rpc_code code,
                        const char *message)
{
    struct stream *stream = find_stream(connection, id);
    if (stream) {
        call_abort(&stream->call, RPC_END_DROPPED, code, message);
    } else {
        MUST(ttrpc_write_error(&connection->output, id, code, text_of(message)));
    }
}

/* Passes on a message, if there is one, and the end of the client's side, if this is it. */
static void continue_stream(struct stream *stream, const struct text *message, bool last)
{
    struct connection *connection = stream->call.connection;
    uint32_t id = stream->id;
    if (message) {
        call_deliver(&stream->call, *message);
    }
    stream = find_stream(connection, id);
    if (stream && last) {
        call_abort(&stream->call, RPC_END_HUNG_UP, RPC_OK, "");
    }
}

static void receive_request(struct connection *connection, struct ttrpc_header header,
                            struct text data)
{
    struct ttrpc_request request;
    struct route route;
    struct refusal refusal;
    if (header.stream % 2 == 0 || find_stream(connection, header.stream)) {
        fail_stream(connection, header.stream, RPC_INVALID_ARGUMENT,
                    "a request's stream id must be odd, and not in use");
    } else if (!ttrpc_read_request(data, &request)) {
        fail_stream(connection, header.stream, RPC_INVALID_ARGUMENT,
                    "the frame does not hold a ttrpc Request; wrap the message in one");
    } else if (!call_admit(connection, request.service, request.method, &route, &refusal)) {
        fail_stream(connection, header.stream, refusal.code, refusal.message);
    } else {
        struct stream *stream = add_stream(connection, header.stream);
        call_begin(&stream->call, connection, route, request.timeout ? request.timeout : NEVER);
        if (route.method->kind == RPC_BIDIRECTIONAL) {
            continue_stream(stream, request.payload.size > 0 ? &request.payload : NULL,
                            !(header.flags & TTRPC_REMOTE_OPEN));
        } else {
            call_deliver(&stream->call, request.payload);
        }
    }
}

static void receive_data(struct connection *connection, struct ttrpc_header header,
                         struct text data)
{
    struct stream *stream = find_stream(connection, header.stream);
    bool has_message = !(header.flags & TTRPC_NO_DATA);
    if (stream && stream->call.route.method->kind == RPC_BIDIRECTIONAL) {
        continue_stream(stream, has_message ? &data : NULL, header.flags & TTRPC_REMOTE_CLOSED);
    } else if (has_message) { /* to say only that it has finished sending is harmless */
        fail_stream(connection, header.stream, RPC_INVALID_ARGUMENT,
                    "this stream takes no more messages; put the message in the request");
    }
}

static size_t refuse_oversized(struct connection *connection, struct ttrpc_header header)
{
    struct framing *framing = connection->framing;
    framing->to_skip = header.size;
    fail_stream(connection, header.stream, RPC_RESOURCE_EXHAUSTED, CALL_TOO_LARGE);
    if (header.size > TTRPC_DATA_MAX) {
        connection_drop(connection, "it sent a broken ttrpc frame, with a length over 4 MiB");
    }
    return TTRPC_HEADER_SIZE;
}

static size_t receive(struct connection *connection, struct text input)
{
    struct framing *framing = connection->framing;
    if (framing->to_skip > 0) {
        size_t skipped = input.size < framing->to_skip ? input.size : framing->to_skip;
        framing->to_skip -= skipped;
        return skipped;
    }
    if (input.size < TTRPC_HEADER_SIZE) {
        return 0;
    }
    struct ttrpc_header header = ttrpc_read_header((const uint8_t *)input.data);
    if (header.size > RPC_REQUEST_SIZE_MAX) {
        return refuse_oversized(connection, header);
    }
    if (input.size - TTRPC_HEADER_SIZE < header.size) {
        return 0;
    }
    struct text data = {input.data + TTRPC_HEADER_SIZE, header.size};
    if (header.type == TTRPC_REQUEST) {
        receive_request(connection, header, data);
    } else if (header.type == TTRPC_DATA) {
        receive_data(connection, header, data);
    }
    return TTRPC_HEADER_SIZE + data.size;
}

static void send_message(struct rpc_call *call, const ProtobufCMessage *response)
{
    MUST(ttrpc_write_data(&call->connection->output, stream_of(call)->id, 0, response));
}

static bool write_ending(struct buffer *out, uint32_t id, const ProtobufCMessage *response,
                         enum rpc_code code, struct text message)
{
    if (response) {
        return ttrpc_write_response(out, id, response);
    }
    /* Go's client would take an OK Response for one more message of the stream. */
    return code == RPC_OK ? ttrpc_write_data(out, id, TTRPC_REMOTE_CLOSED | TTRPC_NO_DATA, NULL)
                          : ttrpc_write_error(out, id, code, message);
}

static void finish(struct rpc_call *call, const ProtobufCMessage *response, enum rpc_code code,
                   struct text message)
{
    struct connection *connection = call->connection;
    struct framing *framing = connection->framing;
    struct stream *stream = stream_of(call);
    if (connection_is_open(connection)) {
        MUST(write_ending(&connection->output, stream->id, response, code, message));
    }
    HASH_DEL(framing->streams, stream);
    pool_forget_call(connection);
    free(stream);
}

static void open_framing(struct connection *connection)
{
    connection->framing = must_allocate(calloc(1, sizeof(struct framing)));
}

static void close_framing(struct connection *connection)
{
    free(connection->framing);
}

const struct protocol ttrpc_protocol = {
    .cost = 2 * KIBIBYTE,
    .open = open_framing,
    .receive = receive,
    .send = send_message,
    .finish = finish,
    .close = close_framing,
};
