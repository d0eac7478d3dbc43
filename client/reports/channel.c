#include "client/reports/channel.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <sys/socket.h>

sidelock_result channel_check_name(const char *name)
{
    const char *fault = name_fault(text_of(name ? name : ""));
    return fault ? FAIL(SIDELOCK_INVALID, "%s", fault) : SIDELOCK_OK;
}

void channel_init(struct channel *channel, const struct socket_path *path)
{
    *channel = (struct channel){.path = path, .socket = -1};
    arena_init(&channel->arena, FRAME_UNPACKED_SIZE_MAX);
}

void channel_close(struct channel *channel)
{
    descriptor_close(&channel->socket);
    buffer_free(&channel->in);
    arena_reset(&channel->arena);
}

static sidelock_result break_off(struct channel *channel, struct outcome outcome)
{
    channel_close(channel);
    return sidelock_internal_publish(outcome);
}

static sidelock_result unavailable(struct channel *channel, const char *cause)
{
    (void)break_off(channel, outcome_of(SIDELOCK_UNAVAILABLE, "%s", cause));
    return SIDELOCK_UNAVAILABLE;
}

sidelock_result channel_send(struct channel *channel, const char *method, uint8_t flags,
                             const ProtobufCMessage *request)
{
    if (channel->socket >= 0) {
        channel->stream += 2;
    } else {
        struct socket_fault fault;
        channel->socket = socket_connect(channel->path, &fault);
        channel->stream = 1;
        if (channel->socket < 0) {
            return unavailable(channel, fault.message);
        }
    }
    struct buffer out = {0};
    if (!ttrpc_write_request(&out, channel->stream, flags, WIRE_SERVICE, method, request)) {
        return unavailable(channel, OUT_OF_MEMORY);
    }
    /* A request is small and alone in the socket, so it is taken whole or not at all. */
    ssize_t size = (ssize_t)buffer_size(&out);
    bool sent = send(channel->socket, buffer_data(&out), (size_t)size, MSG_NOSIGNAL) == size;
    buffer_free(&out);
    return sent ? SIDELOCK_OK : unavailable(channel, SIDECAR_GONE);
}

/* False at the deadline, or when interrupted. What has arrived counts, however late it is seen. */
static bool await_input(const struct channel *channel, nanos deadline, int interrupt)
{
    for (;;) {
        nanos now = clock_now();
        int64_t left = deadline > now ? milliseconds_until(deadline, now) + 1 : 0;
        struct pollfd watched[] = {{.fd = channel->socket, .events = POLLIN},
                                   {.fd = interrupt, .events = POLLIN}};
        if (poll(watched, 2, left < INT_MAX ? (int)left : INT_MAX) > 0) {
            return watched[1].revents == 0;
        }
        if (left == 0) {
            return false;
        }
    }
}

static sidelock_result take_frame(struct channel *channel, const struct frame *frame,
                                  const ProtobufCMessageDescriptor *type, void **message)
{
    if (frame->kind == FRAME_MALFORMED) {
        return unavailable(channel, SIDECAR_GARBLED);
    }
    if (frame->kind != FRAME_UNKNOWN && frame->stream == channel->stream) {
        if (frame->response.code != RPC_OK) {
            channel->method_unknown = frame->response.code == RPC_UNIMPLEMENTED;
            return break_off(channel, outcome_of_refusal(&frame->response));
        }
        errno = 0;
        *message = frame_unpack(&channel->arena, type, frame);
        if (!*message) {
            return unavailable(channel, errno == ENOMEM ? OUT_OF_MEMORY : SIDECAR_GARBLED);
        }
    }
    buffer_consume(&channel->in, frame->size);
    return SIDELOCK_OK;
}

sidelock_result channel_receive(struct channel *channel, const ProtobufCMessageDescriptor *type,
                                nanos deadline, int interrupt, void **message)
{
    *message = NULL;
    sidelock_result result = SIDELOCK_OK;
    while (result == SIDELOCK_OK && !*message) {
        struct frame frame = frame_peek(&channel->in);
        if (frame.kind != FRAME_INCOMPLETE) {
            result = take_frame(channel, &frame, type, message);
            continue;
        }
        if (!await_input(channel, deadline, interrupt)) {
            break;
        }
        enum socket_input input = socket_read(channel->socket, &channel->in);
        if (input == SOCKET_CLOSED || input == SOCKET_NO_MEMORY) {
            result = unavailable(channel, input == SOCKET_CLOSED ? SIDECAR_GONE : OUT_OF_MEMORY);
        }
    }
    return result;
}

sidelock_result channel_ask(struct channel *channel, const char *method,
                            const ProtobufCMessage *request, nanos patience, void **response)
{
    const ProtobufCMessageDescriptor *type =
        protobuf_c_service_descriptor_get_method_by_name(&sidelock__v1__locks__descriptor, method)
            ->output;
    sidelock_result result = channel_send(channel, method, 0, request);
    if (result == SIDELOCK_OK) {
        result = channel_receive(channel, type, clock_now() + patience, -1, response);
    }
    return result == SIDELOCK_OK && !*response ? unavailable(channel, SIDECAR_SILENT) : result;
}
