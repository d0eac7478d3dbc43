#include "sidecar/rpc/grpc_stream.h"

#include <endian.h>

#include "sidecar/process/must.h"
#include "sidecar/rpc/buffers.h"

enum {
    PREFIX_SIZE = 5, /* a flag for compression, and a length */
    OPENING_HEADERS = 3,
    STATUS_HEADERS = 2,
};

/* A header whose name and value are string literals, which nghttp2 then need not copy. */
#define FIXED_HEADER(name, value)                                                                  \
    ((nghttp2_nv){(uint8_t *)(name), (uint8_t *)(value), sizeof(name) - 1, sizeof(value) - 1,      \
                  NGHTTP2_NV_FLAG_NO_COPY_NAME | NGHTTP2_NV_FLAG_NO_COPY_VALUE})

struct headers {
    nghttp2_nv list[OPENING_HEADERS + STATUS_HEADERS];
    size_t count;
    char code[4];
    char message[3 * RPC_MESSAGE_SIZE_MAX];
};

static void add_header(struct headers *headers, const char *name, struct text value)
{
    headers->list[headers->count++] =
        (nghttp2_nv){(uint8_t *)name, (uint8_t *)value.data, strlen(name), value.size,
                     NGHTTP2_NV_FLAG_NO_COPY_NAME};
}

static void begin_headers(struct headers *headers, const char *http_status)
{
    headers->count = 0;
    add_header(headers, ":status", text_of(http_status));
    headers->list[headers->count++] = FIXED_HEADER("content-type", "application/grpc");
    headers->list[headers->count++] = FIXED_HEADER("grpc-accept-encoding", "identity");
}

static void add_status(struct headers *headers, enum rpc_code code, struct text message)
{
    if (code == RPC_OK) {
        headers->list[headers->count++] = FIXED_HEADER("grpc-status", "0");
        return;
    }
    snprintf(headers->code, sizeof headers->code, "%d", code);
    add_header(headers, "grpc-status", text_of(headers->code));
    add_header(headers, "grpc-message",
               (struct text){headers->message, grpc_message_encode(message, headers->message)});
}

/* A whole response in one frame, which gRPC calls Trailers-Only. */
static void answer_with_status(nghttp2_session *session, int32_t id, const char *http_status,
                               enum rpc_code code, struct text message)
{
    struct headers headers;
    begin_headers(&headers, http_status);
    add_status(&headers, code, message);
    MUST(nghttp2_submit_response(session, id, headers.list, headers.count, NULL) == 0);
}

static struct text contents(const struct buffer *buffer)
{
    return (struct text){buffer->memory ? (const char *)buffer_data(buffer) : "",
                         buffer_size(buffer)};
}

static void set_loose(struct grpc_stream *stream, bool is_loose)
{
    stream->call.connection->loose_streams += (size_t)is_loose - stream->is_loose;
    stream->is_loose = is_loose;
}

static void keep(struct grpc_stream *stream, struct buffer *buffer, struct text bytes)
{
    MUST(buffer_append(buffer, bytes.data, bytes.size));
    stream->call.connection->framing_buffered += bytes.size;
}

/* An empty buffer keeps no memory, as a connection may have 100,000 quiet streams. */
static void discard(struct grpc_stream *stream, struct buffer *buffer, size_t size)
{
    stream->call.connection->framing_buffered -= size;
    buffers_consume(buffer, size);
    if (buffer_size(buffer) == 0) {
        buffer_free(buffer);
    }
}

static void discard_all(struct grpc_stream *stream, struct buffer *buffer)
{
    discard(stream, buffer, buffer_size(buffer));
}

static ssize_t read_output(nghttp2_session *session, int32_t id, uint8_t *out, size_t room,
                           uint32_t *flags, nghttp2_data_source *source, void *connection)
{
    (void)connection;
    struct grpc_stream *stream = source->ptr;
    struct text output = contents(&stream->output);
    size_t size = output.size < room ? output.size : room;
    memcpy(out, output.data, size);
    discard(stream, &stream->output, size);

    if (size == output.size && stream->status_due && !stream->reset) {
        struct headers trailers;
        trailers.count = 0;
        add_status(&trailers, stream->code, contents(&stream->message));
        MUST(nghttp2_submit_trailer(session, id, trailers.list, trailers.count) == 0);
        *flags |= NGHTTP2_DATA_FLAG_EOF | NGHTTP2_DATA_FLAG_NO_END_STREAM;
        return (ssize_t)size;
    }
    return size > 0 ? (ssize_t)size : NGHTTP2_ERR_DEFERRED;
}

static void wake_output(struct grpc_stream *stream)
{
    if (stream->answering) {
        /* It objects if the stream was not waiting for us, which is just as good. */
        MUST(!nghttp2_is_fatal(nghttp2_session_resume_data(stream->session, stream->id)));
        return;
    }
    stream->answering = true;
    struct headers headers;
    begin_headers(&headers, "200");
    nghttp2_data_provider provider = {.source.ptr = stream, .read_callback = read_output};
    MUST(nghttp2_submit_response(stream->session, stream->id, headers.list, headers.count,
                                 &provider) == 0);
}

/* Only this stream pays, not the locks that share its connection. The call ends as dropped when
 * the reset has been sent. */
static void reset_unread(struct grpc_stream *stream)
{
    pool_warn(stream->call.connection->pool, "dropped a stream",
              "over 32 MiB is buffered for it; a client must read its streams");
    stream->reset = true;
    discard_all(stream, &stream->output);
    MUST(nghttp2_submit_rst_stream(stream->session, NGHTTP2_FLAG_NONE, stream->id,
                                   NGHTTP2_ENHANCE_YOUR_CALM) == 0);
}

void grpc_stream_send(struct rpc_call *call, const ProtobufCMessage *response)
{
    struct grpc_stream *stream = CONTAINER_OF(call, struct grpc_stream, call);
    if (stream->reset) {
        return;
    }
    size_t size = protobuf_c_message_get_packed_size(response);
    if (buffer_size(&stream->output) + size > RPC_STREAM_BUFFERED_MAX) {
        reset_unread(stream);
        return;
    }
    uint8_t *at = must_allocate(buffer_reserve(&stream->output, PREFIX_SIZE + size));
    uint32_t length = htobe32((uint32_t)size);
    at[0] = 0;
    memcpy(at + 1, &length, sizeof length);
    protobuf_c_message_pack(response, at + PREFIX_SIZE);
    buffer_commit(&stream->output, PREFIX_SIZE + size);
    call->connection->framing_buffered += PREFIX_SIZE + size;
    wake_output(stream);
}

void grpc_stream_finish(struct rpc_call *call, const ProtobufCMessage *response, enum rpc_code code,
                        struct text message)
{
    struct grpc_stream *stream = CONTAINER_OF(call, struct grpc_stream, call);
    set_loose(stream, true);
    if (stream->reset || !connection_is_open(call->connection)) {
        return;
    }
    if (!response && !stream->answering) {
        answer_with_status(stream->session, stream->id, "200", code, message);
        return;
    }
    stream->status_due = true;
    stream->code = code;
    keep(stream, &stream->message, message);
    if (response) {
        grpc_stream_send(call, response);
    } else {
        wake_output(stream);
    }
}

static bool is_listening(const struct grpc_stream *stream)
{
    return !stream->reset && !call_has_ended(&stream->call) &&
           connection_is_open(stream->call.connection);
}

static void fail(struct grpc_stream *stream, enum rpc_code code, const char *message)
{
    call_abort(&stream->call, RPC_END_DROPPED, code, message);
}

/* The size, with its prefix, of the message that `input` begins with. 0 if it is not all there,
 * or if it is refused, which ends the call. */
static size_t measure_message(struct grpc_stream *stream)
{
    struct text input = contents(&stream->input);
    if (input.size < PREFIX_SIZE) {
        return 0;
    }
    uint32_t length;
    memcpy(&length, input.data + 1, sizeof length);
    size_t size = be32toh(length);
    if (input.data[0] != 0) {
        fail(stream, stream->names_compression ? RPC_UNIMPLEMENTED : RPC_INTERNAL,
             "the request is marked as compressed; turn compression off");
        return 0;
    }
    if (size > RPC_REQUEST_SIZE_MAX) {
        fail(stream, RPC_RESOURCE_EXHAUSTED, CALL_TOO_LARGE);
        return 0;
    }
    return input.size - PREFIX_SIZE < size ? 0 : PREFIX_SIZE + size;
}

static void deliver_message(struct grpc_stream *stream, size_t size)
{
    const char *message = contents(&stream->input).data + PREFIX_SIZE;
    set_loose(stream, false);
    call_deliver(&stream->call, (struct text){message, size - PREFIX_SIZE});
    discard(stream, &stream->input, size);
}

static bool takes_many_requests(const struct grpc_stream *stream)
{
    return stream->call.route.method->kind == RPC_BIDIRECTIONAL;
}

void grpc_stream_receive(struct grpc_stream *stream, struct text data)
{
    if (!is_listening(stream)) {
        return;
    }
    keep(stream, &stream->input, data);
    size_t size = measure_message(stream);
    while (size > 0 && takes_many_requests(stream)) {
        deliver_message(stream, size);
        size = is_listening(stream) ? measure_message(stream) : 0;
    }
    if (size > 0 && buffer_size(&stream->input) > size) {
        fail(stream, RPC_UNIMPLEMENTED, "this method takes exactly one request, and got more");
    }
    if (!is_listening(stream)) {
        discard_all(stream, &stream->input);
    }
}

void grpc_stream_receive_end(struct grpc_stream *stream)
{
    if (!is_listening(stream)) {
        return;
    }
    size_t size = measure_message(stream);
    if (size > 0) {
        deliver_message(stream, size);
    } else if (buffer_size(&stream->input) > 0) {
        fail(stream, RPC_INTERNAL, "the stream ended in the middle of a request");
    } else if (takes_many_requests(stream)) {
        call_abort(&stream->call, RPC_END_HUNG_UP, RPC_OK, "");
    } else {
        fail(stream, RPC_UNIMPLEMENTED, "this method takes exactly one request, and got none");
    }
}

void grpc_stream_abandon(struct grpc_stream *stream, enum rpc_end end)
{
    stream->reset = true;
    if (!call_has_ended(&stream->call)) {
        call_abort(&stream->call, end, RPC_CANCELLED, "");
    }
}

static bool admit(struct connection *connection, nghttp2_session *session, int32_t id,
                  const struct grpc_request *request, struct route *route)
{
    struct text service;
    struct text method;
    struct refusal refusal;
    grpc_request_route(request, &service, &method);
    if (!request->is_post || !request->is_grpc) {
        answer_with_status(session, id, request->is_grpc ? "405" : "415", RPC_INTERNAL,
                           text_of("this is gRPC; send POST with content-type application/grpc"));
    } else if (request->fault) {
        answer_with_status(session, id, "200", RPC_INTERNAL, text_of(request->fault));
    } else if (!call_admit(connection, service, method, route, &refusal)) {
        answer_with_status(session, id, "200", refusal.code, text_of(refusal.message));
    } else {
        return true;
    }
    return false;
}

struct grpc_stream *grpc_stream_new(struct connection *connection, nghttp2_session *session,
                                    int32_t id, const struct grpc_request *request)
{
    struct route route;
    if (!admit(connection, session, id, request, &route)) {
        return NULL;
    }
    struct grpc_stream *stream = must_allocate(malloc(sizeof *stream));
    *stream = (struct grpc_stream){
        .session = session, .id = id, .names_compression = request->names_compression};
    list_init(&stream->link);
    call_begin(&stream->call, connection, route, request->has_timeout ? request->timeout : NEVER);
    set_loose(stream, true);
    return stream;
}

void grpc_stream_free(struct grpc_stream *stream)
{
    discard_all(stream, &stream->input);
    discard_all(stream, &stream->output);
    discard_all(stream, &stream->message);
    set_loose(stream, false);
    list_remove(&stream->link);
    pool_forget_call(stream->call.connection);
    free(stream);
}
