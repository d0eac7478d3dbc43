/* The socket between an application and its sidecar: in order, and reliable until either end closes
 * it. Requests are decoded as they are sent, so that the audit knows whose they are. */
#ifndef SIDELOCK_SIMULATION_CONNECTION_H
#define SIDELOCK_SIMULATION_CONNECTION_H

#include "common/buffer.h"
#include "tests/simulation/fleet.h"

enum message_kind {
    MESSAGE_OPEN,
    MESSAGE_ACQUIRE,
    MESSAGE_RESUME,
    MESSAGE_RELEASE,
    MESSAGE_DOWNGRADE,
    MESSAGE_HANG_UP,

    MESSAGE_BYTES,
    MESSAGE_CLOSED,
};

struct message {
    struct list link;
    struct connection *connection;
    enum message_kind kind;
    struct text bytes; /* for the application */

    /* A request. */
    uint32_t stream; /* 0 if nobody is to hear its answer */
    struct job *job;
    struct core_request request;
    bool never_received, succeeded, keep_closed;
    struct core_successor successor;
    struct job *heir; /* of a release with a successor */
    struct core_call call;
    nanos arrived_at;
    bool answered;
    bool was_known, was_held; /* the lease of a release */
};

struct connection {
    struct list link;
    struct app *app;
    struct sidecar *sidecar;
    struct core_session *session; /* NULL before it is open, and after */
    int unrecorded_leases;        /* granted, and with no record of their end yet */
    bool closed;                  /* at the sidecar's end */
    struct list to_sidecar, to_app;
};

struct connection *connection_open(struct app *app, struct sidecar *sidecar);

/* Sends to the end that the kind is meant for. The caller fills in the rest at once. */
struct message *connection_send(struct connection *connection, enum message_kind kind,
                                struct job *job);

#endif
