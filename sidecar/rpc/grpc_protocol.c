/* An HTTP/2 connection, through nghttp2. Its streams are gRPC calls. */
#include "sidecar/process/must.h"
#include "sidecar/rpc/grpc_stream.h"

enum {
    FRAME_HEADER_SIZE = 9,
    FRAME_TYPE_AT = 3,
    FRAME_SIZE_MAX = 16384, /* HTTP/2's default, which we never raise */
    CONNECTION_WINDOW = 16 * 1024 * 1024,
};

struct framing {
    nghttp2_session *session; /* NULL after an error that it cannot go on from */
    struct list streams;
    size_t preface_left;
    bool said_goodbye;
    struct grpc_request request; /* one is enough: blocks of headers never interleave */
};

static struct framing *framing_of(void *connection)
{
    return ((struct connection *)connection)->framing;
}

static bool is_request(const nghttp2_frame *frame)
{
    return frame->hd.type == NGHTTP2_HEADERS && frame->headers.cat == NGHTTP2_HCAT_REQUEST;
}

static bool ends_stream(const nghttp2_frame *frame)
{
    return (frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA) &&
           (frame->hd.flags & NGHTTP2_FLAG_END_STREAM);
}

static int on_begin_headers(nghttp2_session *session, const nghttp2_frame *frame, void *connection)
{
    (void)session;
    (void)frame;
    framing_of(connection)->request = (struct grpc_request){0};
    return 0;
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_size, const uint8_t *value, size_t value_size, uint8_t flags,
                     void *connection)
{
    (void)session;
    (void)frame;
    (void)flags;
    grpc_request_add(&framing_of(connection)->request, (struct text){(const char *)name, name_size},
                     (struct text){(const char *)value, value_size});
    return 0;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t id, const uint8_t *data,
                   size_t size, void *connection)
{
    (void)flags;
    (void)connection;
    struct grpc_stream *stream = nghttp2_session_get_stream_user_data(session, id);
    if (stream) {
        grpc_stream_receive(stream, (struct text){(const char *)data, size});
    }
    return 0;
}

static void begin_stream(struct connection *connection, int32_t id)
{
    struct framing *framing = connection->framing;
    struct grpc_stream *stream =
        grpc_stream_new(connection, framing->session, id, &framing->request);
    if (stream) {
        list_append(&framing->streams, &stream->link);
        MUST(nghttp2_session_set_stream_user_data(framing->session, id, stream) == 0);
    }
}

/* Any other code is the client's library giving up by itself, while its application, which has
 * not been told yet, may still be working under the lock. */
static bool is_deliberate(uint32_t error_code)
{
    return error_code == NGHTTP2_CANCEL || error_code == NGHTTP2_NO_ERROR;
}

static int on_frame_received(nghttp2_session *session, const nghttp2_frame *frame, void *connection)
{
    if (is_request(frame)) {
        begin_stream(connection, frame->hd.stream_id);
    }
    struct grpc_stream *stream = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
    if (stream && ends_stream(frame)) {
        grpc_stream_receive_end(stream);
    } else if (stream && frame->hd.type == NGHTTP2_RST_STREAM) {
        bool hung_up = is_deliberate(frame->rst_stream.error_code) && !stream->reset;
        grpc_stream_abandon(stream, hung_up ? RPC_END_HUNG_UP : RPC_END_DROPPED);
    } else if (frame->hd.type == NGHTTP2_GOAWAY && !is_deliberate(frame->goaway.error_code)) {
        connection_drop(connection, "its HTTP/2 library reported an error");
    }
    return 0;
}

static int on_frame_sent(nghttp2_session *session, const nghttp2_frame *frame, void *connection)
{
    int32_t id = frame->hd.stream_id;
    if (frame->hd.type == NGHTTP2_GOAWAY) {
        /* The client will close in answer, and that must not pass for a hang-up. */
        framing_of(connection)->said_goodbye = true;
        connection_drop(connection, "it sent malformed HTTP/2");
    } else if (ends_stream(frame) && nghttp2_session_get_stream_remote_close(session, id) == 0) {
        /* The answer is complete, so the client may stop sending. */
        MUST(nghttp2_submit_rst_stream(session, NGHTTP2_FLAG_NONE, id, NGHTTP2_NO_ERROR) == 0);
    }
    return 0;
}

/* A client's own reset has ended the call already, so one that is still open was dropped. */
static int on_stream_closed(nghttp2_session *session, int32_t id, uint32_t error_code,
                            void *connection)
{
    (void)error_code;
    (void)connection;
    struct grpc_stream *stream = nghttp2_session_get_stream_user_data(session, id);
    if (stream) {
        grpc_stream_abandon(stream, RPC_END_DROPPED);
        grpc_stream_free(stream);
    }
    return 0;
}

static nghttp2_session *new_session(struct connection *connection)
{
    nghttp2_session_callbacks *callbacks;
    MUST(nghttp2_session_callbacks_new(&callbacks) == 0);
    nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin_headers);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame_received);
    nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_frame_sent);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_closed);

    nghttp2_option *option;
    MUST(nghttp2_option_new(&option) == 0);
    /* Java sends the socket's path as :authority, which HTTP's rules forbid. */
    nghttp2_option_set_no_http_messaging(option, 1);
    /* Cancelling is how a Hold ends. By default the 1,001st would take the connection with it. */
    nghttp2_option_set_stream_reset_rate_limit(option, UINT32_MAX, UINT32_MAX);

    nghttp2_session *session;
    MUST(nghttp2_session_server_new2(&session, callbacks, connection, option) == 0);
    nghttp2_option_del(option);
    nghttp2_session_callbacks_del(callbacks);
    return session;
}

static void open_framing(struct connection *connection)
{
    static const nghttp2_settings_entry settings[] = {
        /* At this limit a client queues its calls, and waits would hold up their own release. The
         * pool's limit refuses instead. */
        {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, INT32_MAX},
        /* No tree of priorities to keep, and so no closed streams either. */
        {NGHTTP2_SETTINGS_NO_RFC7540_PRIORITIES, 1},
    };
    struct framing *framing = must_allocate(calloc(1, sizeof *framing));
    connection->framing = framing;
    list_init(&framing->streams);
    framing->preface_left = NGHTTP2_CLIENT_MAGIC_LEN;
    framing->session = new_session(connection);
    MUST(nghttp2_submit_settings(framing->session, NGHTTP2_FLAG_NONE, settings,
                                 sizeof settings / sizeof *settings) == 0);
    MUST(nghttp2_session_set_local_window_size(framing->session, NGHTTP2_FLAG_NONE, 0,
                                               CONNECTION_WINDOW) == 0);
}

static void fail_session(struct connection *connection)
{
    struct framing *framing = connection->framing;
    connection_drop(connection,
                    "it sent something other than HTTP/2, or a flood of control frames");
    nghttp2_session_del(framing->session);
    framing->session = NULL;
}

/* nghttp2 would take any amount, but given one frame at a time it can be stopped when the
 * connection's turn is over. A frame that is too long is passed at once, for it to refuse. */
static size_t next_piece(struct framing *framing, struct text input)
{
    if (framing->preface_left > 0) {
        size_t size = input.size < framing->preface_left ? input.size : framing->preface_left;
        framing->preface_left -= size;
        return size;
    }
    if (input.size < FRAME_HEADER_SIZE) {
        return 0;
    }
    const uint8_t *header = (const uint8_t *)input.data;
    size_t length = (size_t)header[0] << 16 | (size_t)header[1] << 8 | header[2];
    if (length > FRAME_SIZE_MAX) {
        return FRAME_HEADER_SIZE;
    }
    return input.size < FRAME_HEADER_SIZE + length ? 0 : FRAME_HEADER_SIZE + length;
}

static bool feed(nghttp2_session *session, const char *data, size_t size)
{
    return nghttp2_session_mem_recv(session, (const uint8_t *)data, size) >= 0;
}

/* A client's GOAWAY names the last stream that the server began, and we begin none. grpc-go names
 * a stream of its own there. nghttp2 would call that malformed, and an orderly close would then
 * free no lock. So the number is read as 0. */
static bool feed_frame(nghttp2_session *session, struct text frame)
{
    static const char no_stream[4];
    const size_t rest = FRAME_HEADER_SIZE + sizeof no_stream;
    if (frame.size < rest || frame.data[FRAME_TYPE_AT] != NGHTTP2_GOAWAY) {
        return feed(session, frame.data, frame.size);
    }
    return feed(session, frame.data, FRAME_HEADER_SIZE) &&
           feed(session, no_stream, sizeof no_stream) &&
           feed(session, frame.data + rest, frame.size - rest);
}

static size_t receive(struct connection *connection, struct text input)
{
    struct framing *framing = connection->framing;
    size_t size = next_piece(framing, input);
    if (size > 0 && !feed_frame(framing->session, (struct text){input.data, size})) {
        fail_session(connection);
    }
    return size;
}

static void move_output(struct connection *connection)
{
    struct framing *framing = connection->framing;
    const uint8_t *data;
    ssize_t size;
    while (framing->session && (size = nghttp2_session_mem_send(framing->session, &data)) != 0) {
        if (size < 0) {
            fail_session(connection);
        } else {
            MUST(buffer_append(&connection->output, data, (size_t)size));
        }
    }
}

static void flush(struct connection *connection)
{
    struct framing *framing = connection->framing;
    move_output(connection);
    if (connection->closing && framing->session && !framing->said_goodbye) {
        /* It names the last stream handled, so the client knows which calls are safe to retry. */
        MUST(nghttp2_submit_goaway(framing->session, NGHTTP2_FLAG_NONE,
                                   nghttp2_session_get_last_proc_stream_id(framing->session),
                                   NGHTTP2_NO_ERROR, (const uint8_t *)connection->closing,
                                   strlen(connection->closing)) == 0);
        move_output(connection);
    }
}

static void close_framing(struct connection *connection)
{
    struct framing *framing = connection->framing;
    nghttp2_session_del(framing->session);
    LIST_EACH (link, &framing->streams) {
        grpc_stream_free(CONTAINER_OF(link, struct grpc_stream, link));
    }
    free(framing);
}

const struct protocol grpc_protocol = {
    .cost = 32 * KIBIBYTE,
    .open = open_framing,
    .receive = receive,
    .send = grpc_stream_send,
    .finish = grpc_stream_finish,
    .flush = flush,
    .close = close_framing,
};
