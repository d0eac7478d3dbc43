/* The socket: ttrpc and gRPC, told apart by a connection's first byte, over one table of methods.
 *
 * No callback runs from inside a function of this header, except rpc_server_free. Output is
 * gathered, and written once for each connection at the end of the loop's turn. */
#ifndef SIDELOCK_RPC_RPC_H
#define SIDELOCK_RPC_RPC_H

#include <ev.h>
#include <sys/types.h>

#include "common/socket_path.h"
#include "common/wire.h"
#include "sidecar/memory/budget.h"

enum {
    RPC_REQUEST_SIZE_MAX = 128 * 1024,
    RPC_CONNECTIONS_MAX = 4096, /* fewer if RLIMIT_NOFILE would leave too little for Redis */

    /* Above the core's limit on waiters, so that waits never use up the room for their release. */
    RPC_CONNECTION_CALLS_MAX = 262144,
    RPC_CALLS_MAX = 524288,

    /* Bytes that wait for a client to read them, or to send the rest of a request. Past a limit,
     * the gRPC stream, the connection, or the worst connection of all is dropped. */
    RPC_STREAM_BUFFERED_MAX = 32 * 1024 * 1024,
    RPC_CONNECTION_BUFFERED_MAX = 48 * 1024 * 1024,
    RPC_BUFFERED_MAX = 64 * 1024 * 1024,

    RPC_MESSAGE_SIZE_MAX = 2048, /* an error's text is cut to this */
};

/* One call in progress. It stays valid until its handler ends it with rpc_reply or rpc_finish, or
 * until its rpc_end_fn is called. */
struct rpc_call;

/* `request` is valid only until the handler returns. A handler that returns without ending the call
 * must have called rpc_call_on_end, unless it keeps no pointer to the call. */
typedef void rpc_handler_fn(void *context, struct rpc_call *call, const ProtobufCMessage *request);

enum rpc_kind {
    RPC_UNARY,
    RPC_SERVER_STREAM,
    RPC_BIDIRECTIONAL, /* the handler runs for each request; the call ends with the client's side */
};

/* What a call is for. It decides who is served when memory or connections run short. */
enum rpc_purpose {
    RPC_NEW_WORK, /* refused then; one that is open may be ended to make way for a resume */
    RPC_OPENING,  /* as new work, but a connection's first few get in, and none is ended */
    RPC_UPKEEP,   /* always served, though perhaps a few at a time; it must end soon */
    RPC_RESUME, /* as upkeep, but it brings a lease, which needs memory and a lasting connection */
    /* The same for a lease that may share its lock with its owner's others. To refuse it alone
     * would let their release free that lock, so the whole connection is dropped. */
    RPC_RESUME_OF_OWNER,
};

typedef enum rpc_purpose rpc_purpose_fn(const ProtobufCMessage *request);

/* For methods whose calls are all alike. */
rpc_purpose_fn rpc_is_new_work, rpc_is_opening, rpc_is_upkeep;

struct rpc_method {
    const char *name;
    const ProtobufCMessageDescriptor *request;
    enum rpc_kind kind;
    rpc_handler_fn *handle;
    rpc_purpose_fn *purpose;
};

struct rpc_service {
    const char *name; /* with its package */
    const struct rpc_method *methods;
    size_t method_count;
    void *context;
};

/* Only a client's own act may free its locks, so the two endings must never be confused. */
enum rpc_end {
    /* The client cancelled the call, its deadline passed, or it closed the connection. Everything
     * that it sent before has been handled. Closing only its sending side is no hang-up, except on
     * TCP, where the two look the same. */
    RPC_END_HUNG_UP,
    /* The sidecar ended it, for a limit, a protocol error or shutdown; or the client's HTTP/2
     * library did, with an error code. The application may not know yet. */
    RPC_END_DROPPED,
};

/* The call is over and must not be used, not even inside this function. */
typedef void rpc_end_fn(void *argument, enum rpc_end end);

void rpc_call_on_end(struct rpc_call *call, rpc_end_fn *ended, void *argument);

/* Says whether leases live on this stream. While they do, it never makes way for others, and its
 * connection is the last to be dropped. */
void rpc_call_set_holding(struct rpc_call *call, bool is_holding);

/* Whether `size` more bytes can be promised for new work. If not, it ends the call. */
bool rpc_call_afford(struct rpc_call *call, size_t size);

/* The client's deadline on clock_now's scale, or NEVER. */
nanos rpc_call_deadline(const struct rpc_call *call);

/* Answers a unary call with OK, and ends it. */
void rpc_reply(struct rpc_call *call, const ProtobufCMessage *response);

/* Sends one message of a stream. A client that lets too many pile up is dropped. */
void rpc_send(struct rpc_call *call, const ProtobufCMessage *response);

/* Ends a call with an error, or a stream with RPC_OK. The message may hold any bytes, or be "". */
void rpc_finish(struct rpc_call *call, enum rpc_code code, const char *message);

struct rpc_server;

/* Listens at `path`, and serves `service`, gRPC health and reflection. It makes a missing
 * directory, and replaces a stale socket file but never a live sidecar's, nor any other file.
 * `service` and `budget` must outlive the server. Returns NULL after logging the cause and the
 * remedy. */
struct rpc_server *rpc_server_new(struct ev_loop *loop, const struct socket_path *path, mode_t mode,
                                  const struct rpc_service *service, struct budget *budget);

/* Also serves the clients of a listening, non-blocking TCP socket, which it now owns. At most once.
 */
void rpc_server_add_tcp(struct rpc_server *server, int fd);

size_t rpc_server_connections(const struct rpc_server *server);

/* Calls that it has refused, for want of memory or at its limits on connections and calls. */
uint64_t rpc_server_refusals(const struct rpc_server *server);

/* Writes what it can without blocking, with a GOAWAY for gRPC; ends the open calls with
 * RPC_END_DROPPED; and removes the socket file. */
void rpc_server_free(struct rpc_server *server);

#endif
