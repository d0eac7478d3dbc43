/* The socket between an application and its sidecar, with one session: in order, and reliable until
 * either end closes it. */
#ifndef SIDELOCK_SIMULATION_CONNECTION_H
#define SIDELOCK_SIMULATION_CONNECTION_H

#include "tests/simulation/fleet.h"

enum message_kind {
    MESSAGE_OPEN,
    MESSAGE_ACQUIRE,
    MESSAGE_RESUME,
    MESSAGE_RELEASE,
    MESSAGE_DOWNGRADE,
    MESSAGE_HANG_UP,

    MESSAGE_ANSWER,
    MESSAGE_HEARTBEAT,
    MESSAGE_LOSS,
    MESSAGE_CLOSED,
};

struct message {
    struct list link;
    struct connection *connection;
    enum message_kind kind;
    struct job *job;
    union {
        struct {
            struct core_call call;
            struct core_request request;
            nanos arrived_at;
            bool answered;
            bool was_known, was_held; /* the lease of a release */
        };
        struct {
            enum message_kind asked;
            struct core_answer answer;
        };
        struct core_validity validity; /* a loss has no grace, and is held until its end */
    };
};

struct connection {
    struct list link;
    struct app *app;
    struct sidecar *sidecar;
    struct core_session *session; /* NULL before it is open, and after */
    bool closed;                  /* at the sidecar's end */
    struct list to_sidecar, to_app;
};

struct connection *connection_open(struct app *app, struct sidecar *sidecar);

/* Sends to the end that the kind is meant for. The caller fills in the rest at once. */
struct message *connection_send(struct connection *connection, enum message_kind kind,
                                struct job *job);

#endif
