#include "tests/simulation/wire.h"

#include "common/ttrpc.h"
#include "sidecar/process/must.h"
#include "sidecar/service/messages.h"

static struct schedule *schedule_of(const struct connection *connection)
{
    return &connection->app->fleet->schedule;
}

/* It lasts for the run. */
static void *unpack(struct schedule *schedule, const ProtobufCMessageDescriptor *type,
                    struct text payload)
{
    return must_allocate(protobuf_c_message_unpack(type, &schedule->memory.allocator, payload.size,
                                                   (const uint8_t *)payload.data));
}

static struct message *send_acquire(struct connection *connection, struct text payload)
{
    static const struct store_config config;
    struct schedule *schedule = schedule_of(connection);
    const Sidelock__V1__AcquireRequest *request =
        unpack(schedule, &sidelock__v1__acquire_request__descriptor, payload);
    struct message *message =
        connection_send(connection, request->resume ? MESSAGE_RESUME : MESSAGE_ACQUIRE, NULL);
    struct text *names = schedule_allocate(schedule, request->n_names * sizeof *names);
    MUST(!message_read_request(&config, request, &message->request, names));
    return message;
}

static struct message *send_release(struct connection *connection, struct text payload)
{
    const Sidelock__V1__ReleaseRequest *request =
        unpack(schedule_of(connection), &sidelock__v1__release_request__descriptor, payload);
    struct message *message = connection_send(connection, MESSAGE_RELEASE, NULL);
    message->request.lease_id = request->lease_id;
    message->never_received = request->never_received;
    message->keep_closed = request->keep_closed;
    message->succeeded = request->succeeded;
    if (request->successor) {
        message->successor = message_read_successor(request->successor);
    }
    return message;
}

struct message *wire_send_request(struct connection *connection, struct buffer *bytes)
{
    struct ttrpc_header header = ttrpc_read_header(buffer_data(bytes));
    struct ttrpc_request request;
    MUST(ttrpc_read_request(
        (struct text){(const char *)buffer_data(bytes) + TTRPC_HEADER_SIZE, header.size},
        &request));
    struct message *message;
    if (text_equal(request.method, text_of("Acquire"))) {
        message = send_acquire(connection, request.payload);
    } else if (text_equal(request.method, text_of("Release"))) {
        message = send_release(connection, request.payload);
    } else if (text_equal(request.method, text_of("Downgrade"))) {
        const Sidelock__V1__DowngradeRequest *downgrade = unpack(
            schedule_of(connection), &sidelock__v1__downgrade_request__descriptor, request.payload);
        message = connection_send(connection, MESSAGE_DOWNGRADE, NULL);
        message->request.lease_id = downgrade->lease_id;
    } else {
        message = connection_send(connection, MESSAGE_OPEN, NULL);
    }
    message->stream = header.stream;
    buffer_consume(bytes, TTRPC_HEADER_SIZE + header.size);
    return message;
}

static void send_bytes(struct connection *connection, struct buffer *bytes)
{
    connection_send(connection, MESSAGE_BYTES, NULL)->bytes =
        schedule_keep(schedule_of(connection),
                      (struct text){(const char *)buffer_data(bytes), buffer_size(bytes)});
    buffer_free(bytes);
}

void wire_send_answer(const struct message *call, const struct core_answer *answer)
{
    Sidelock__V1__ReleaseResponse released;
    Sidelock__V1__DowngradeResponse downgraded = SIDELOCK__V1__DOWNGRADE_RESPONSE__INIT;
    const ProtobufCMessage *response = answer->result == CORE_OK ? &downgraded.base : NULL;
    if (call->kind == MESSAGE_RELEASE) {
        response = message_released(&released, answer);
    } else if (call->kind != MESSAGE_DOWNGRADE) {
        response =
            message_acquired(&schedule_of(call->connection)->memory, answer, 0, call->arrived_at);
    }
    struct buffer bytes = {0};
    MUST(response ? ttrpc_write_response(&bytes, call->stream, response)
                  : ttrpc_write_error(&bytes, call->stream, message_code(answer->result),
                                      text_of(answer->message)));
    send_bytes(call->connection, &bytes);
}

static void send_event(struct connection *connection,
                       const Sidelock__V1__OpenSessionResponse *event)
{
    struct buffer bytes = {0};
    MUST(ttrpc_write_data(&bytes, 1, 0, &event->base));
    send_bytes(connection, &bytes);
}

void wire_send_opening(struct connection *connection)
{
    Sidelock__V1__Session session = SIDELOCK__V1__SESSION__INIT;
    session.asked_at_boottime_nanos = schedule_of(connection)->now;
    session.api_level = WIRE_API_LEVEL;
    Sidelock__V1__OpenSessionResponse event = SIDELOCK__V1__OPEN_SESSION_RESPONSE__INIT;
    event.event_case = SIDELOCK__V1__OPEN_SESSION_RESPONSE__EVENT_OPENED;
    event.opened = &session;
    send_event(connection, &event);
}

void wire_send_heartbeat(struct connection *connection, struct core_validity validity)
{
    struct validity_message room;
    Sidelock__V1__Heartbeat heartbeat = SIDELOCK__V1__HEARTBEAT__INIT;
    heartbeat.validity = message_validity(&room, validity, schedule_of(connection)->now);
    Sidelock__V1__OpenSessionResponse event = SIDELOCK__V1__OPEN_SESSION_RESPONSE__INIT;
    event.event_case = SIDELOCK__V1__OPEN_SESSION_RESPONSE__EVENT_HEARTBEAT;
    event.heartbeat = &heartbeat;
    send_event(connection, &event);
}

void wire_send_loss(struct connection *connection, uint64_t lease_id, enum core_loss loss,
                    nanos ends_at)
{
    struct loss_message room;
    Sidelock__V1__OpenSessionResponse event = SIDELOCK__V1__OPEN_SESSION_RESPONSE__INIT;
    event.event_case = SIDELOCK__V1__OPEN_SESSION_RESPONSE__EVENT_LOST;
    event.lost = message_loss(&room, lease_id, loss, ends_at);
    send_event(connection, &event);
}

void wire_send_offer(struct connection *connection, const struct core_offer *offer)
{
    Sidelock__V1__Successor room;
    Sidelock__V1__OpenSessionResponse event = SIDELOCK__V1__OPEN_SESSION_RESPONSE__INIT;
    event.event_case = SIDELOCK__V1__OPEN_SESSION_RESPONSE__EVENT_SUCCESSOR;
    event.successor = message_offer(&room, offer);
    send_event(connection, &event);
}
