/* A session of the core, its id, and the stream that carries its events. */
#ifndef SIDELOCK_SERVICE_SESSION_H
#define SIDELOCK_SERVICE_SESSION_H

#include <uthash.h>

#include "sidecar/service/service.h"

enum {
    SESSION_ID_SIZE = 32, /* hex digits */
};

struct session;

/* What OpenSession and Hold do differently. Any may be called when the stream has ended. */
struct session_kind {
    size_t size; /* of the struct that begins with the session */
    void (*heartbeat)(struct session *session, Sidelock__V1__Heartbeat *heartbeat);
    void (*lost)(struct session *session, Sidelock__V1__Loss *loss);
    /* These two may be NULL. */
    void (*lease_ended)(struct session *session, bool released);
    void (*closed)(struct session *session);
};

struct session {
    UT_hash_handle hh;
    const struct session_kind *kind;
    struct service *service;
    struct core_session *core; /* NULL once it is closing */
    struct rpc_call *stream;   /* NULL once it has ended */
    uint64_t heartbeats;
    uint32_t calls; /* that the core has yet to answer */
    bool retired;
    ev_idle closer;
    char id[SESSION_ID_SIZE];
};

extern const struct core_events session_events;
extern const struct session_kind session_kind_plain;

/* The rest of `kind->size` is zeroed. Returns NULL after ending `stream` with the reason. */
struct session *session_open(struct service *service, const struct session_kind *kind,
                             struct rpc_call *stream, ProtobufCBinaryData client);

/* Returns NULL after ending `call` with NOT_FOUND. */
struct session *session_find(struct service *service, ProtobufCBinaryData id,
                             struct rpc_call *call);

void session_send(struct session *session, const ProtobufCMessage *message);

/* Tells the socket's server whether the session holds leases, after that may have changed. */
void session_note_holding(struct session *session);

/* Ends its stream, if that is still open, and leaves its leases as they are. */
void session_finish(struct session *session, enum rpc_code code, const char *message);

/* Closes a session that holds nothing any more, once its calls are answered. Unlike the core's
 * functions, these two may be called from the core's events. */
void session_retire(struct session *session);
void session_call_answered(struct session *session);

/* Leaves their keys in place. Their streams must have ended. */
void session_close_all(struct service *service);

#endif
