/* One gRPC call on an HTTP/2 stream: its messages in each direction, and its status. */
#ifndef SIDELOCK_RPC_GRPC_STREAM_H
#define SIDELOCK_RPC_GRPC_STREAM_H

#include <nghttp2/nghttp2.h>

#include "sidecar/rpc/call.h"
#include "sidecar/rpc/grpc_headers.h"

/* It lives until HTTP/2 closes the stream, which may be long after the call has ended. */
struct grpc_stream {
    struct rpc_call call;
    struct list link; /* in its connection's streams */
    nghttp2_session *session;
    int32_t id;
    bool names_compression;
    bool answering; /* the response's headers are queued */
    bool is_loose;  /* counted in the connection's `loose_streams` */
    bool reset;     /* nothing more is received or sent */
    struct buffer input, output;

    /* The status, while it waits behind `output`. */
    bool status_due;
    enum rpc_code code;
    struct buffer message;
};

/* Begins a call whose headers are complete, or queues its refusal and returns NULL. */
struct grpc_stream *grpc_stream_new(struct connection *connection, nghttp2_session *session,
                                    int32_t id, const struct grpc_request *request);

void grpc_stream_receive(struct grpc_stream *stream, struct text data);

/* The client has sent all of its requests. That is how every call starts, and is no hang-up. */
void grpc_stream_receive_end(struct grpc_stream *stream);

/* The stream is gone: ends the call if it is still open, and sends nothing. */
void grpc_stream_abandon(struct grpc_stream *stream, enum rpc_end end);

/* The call must have ended. */
void grpc_stream_free(struct grpc_stream *stream);

/* As `send` and `finish` of struct protocol. */
void grpc_stream_send(struct rpc_call *call, const ProtobufCMessage *response);
void grpc_stream_finish(struct rpc_call *call, const ProtobufCMessage *response, enum rpc_code code,
                        struct text message);

#endif
