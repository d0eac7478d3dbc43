/* The session's objects. Its files are layers, and each calls only those before it:
 *
 *   lease.c     what this process holds, and until when
 *   requests.c  from leases to bytes
 *   link.c      what the start and the end of a connection mean for them
 *   answers.c   from bytes to leases
 *   session.c   the application's calls, and the passing of time */
#ifndef SIDELOCK_CLIENT_SESSION_MODEL_H
#define SIDELOCK_CLIENT_SESSION_MODEL_H

#include "client/session/frame.h"
#include "client/session/order.h"
#include "client/session/terms.h"
#include "client/session/validity.h"
#include "common/list.h"

enum {
    SESSION_STREAM = 1,
};

/* A wire id is the lease's id with a count of its repeats in the bits above. */
#define WIRE_ID_STEP ((uint64_t)1 << 52)

/* The pause before something that has failed is tried again. */
#define REST (50 * MILLISECOND)

/* Part of a call or, for a loss, of a lease, so that queueing it cannot fail. */
struct notice {
    struct list link;
    sidelock_event_type type;
};

/* A call of the application's. The session frees an `async` one once its event is read. */
struct call {
    struct notice event;
    bool async;
    void *context;
    sidelock_lease lease;
    struct outcome outcome;
};

enum request_kind {
    REQUEST_ACQUIRE, /* a resume, once the lease has a token */
    REQUEST_RELEASE,
    REQUEST_DOWNGRADE,
    REQUEST_KINDS,
};

/* It is due while it is in a list, sent while it has a stream, and otherwise idle. */
struct request {
    struct list due;
    struct place stream;
    struct call *call; /* that ends with its answer, or NULL */
    nanos give_up_at;  /* on that call */
    enum request_kind kind;
    bool owns_call; /* after a fork, a blocking call is on the stack of a thread that is gone */
};

enum lease_state {
    LEASE_WAITING,
    LEASE_HELD,
    LEASE_LOST,      /* the application is stopping */
    LEASE_SPENT,     /* its grace is over; it is kept so that its unlock says LOST */
    LEASE_RELEASING, /* the application is done with it, and the sidecar has yet to say so */
    LEASE_STATES,
};

/* What the sidecar's present session has of a lease. */
enum standing {
    STANDING_UNKNOWN,   /* nothing: it was never sent, or has been released */
    STANDING_ASKED,     /* perhaps something, as its Acquire was sent */
    STANDING_CONFIRMED, /* its grant, which heartbeats therefore extend */
};

/* The waiter to which a lease may pass its lock. */
struct successor {
    uint64_t wire_id, token;
    nanos until;
};

struct lease {
    struct place id, timer;
    struct list new_timer; /* while it is in this list, `timer` is in no order */
    nanos due;
    uint64_t wire_id;
    enum lease_state state;
    enum standing standing;
    struct list link;
    struct request requests[REQUEST_KINDS];
    struct terms *terms;
    void *context;
    nanos wait_ends_at, asked_at;
    nanos ask_at; /* when a refused Acquire is sent again, or NEVER */

    uint64_t token, heartbeats_at_grant;
    ProtobufCBinaryData receipt;
    struct validity validity, limit;
    nanos hand_over_until; /* a release that is sent by then may pass its grant to another client */
    struct successor successor;
    bool is_given;   /* the application has been told of its grant */
    bool is_shared;  /* as far as the application knows; the sidecar may not have heard */
    bool is_done;    /* its job has succeeded */
    bool may_repeat; /* its release, at the next sidecar */

    sidelock_loss loss;
    char *loss_message; /* NULL for the usual words */
    struct notice loss_event;

    /* One for each name, if it has an owner. */
    struct holding {
        struct place place;
        const struct lease *lease;
    } holdings[];
};

/* Each goes back to CLOSED when the sidecar ends the connection or the session. Hanging up from
 * here would free locks that are in use. So a DISTRUSTED connection, on which a Loss may have been
 * missed, is believed no more but stays open, and carries releases, until its leases are over. */
enum link_state {
    LINK_CLOSED,
    LINK_OPENING,
    LINK_OPEN,
    LINK_DISTRUSTED,
};

/* Must not be moved once initialised. Its user touches only the first group of fields. */
struct session {
    struct buffer in, out; /* from the sidecar, and for it */
    struct list finished;  /* the events of blocking calls that are complete */
    struct list events;    /* only to see whether there are any */
    enum link_state link;  /* only to see whether the connection is to be closed */

    char fault[OUTCOME_MESSAGE_SIZE]; /* while the link is down: why */
    nanos retry_at, back_off, forbidden_since, opened_at;
    ProtobufCBinaryData id;
    uint8_t id_bytes[LABEL_SIZE_MAX];
    uint32_t api_level, last_stream;
    struct sidecar_clock clock;
    struct validity heartbeat; /* the latest */
    uint64_t heartbeats;
    bool leaves_out; /* a lease was lost before this session could be sent it */
    struct arena arena;

    /* Most leases are over before the next tick, so only a tick puts their timers in order. */
    struct order timers;
    struct list new_timers;
    nanos new_timers_from; /* none of those is due before this */
    struct index ids, streams;
    struct index holdings;            /* by a hash of the owner and the name */
    struct list leases[LEASE_STATES]; /* each in the order in which they came to that state */
    size_t counts[LEASE_STATES];
    struct list urgent, waits; /* requests that are due; new waits go last */
};

static inline bool link_is_down(const struct session *session)
{
    return session->link == LINK_CLOSED || session->link == LINK_DISTRUSTED;
}

static inline struct lease *lease_of(struct list *link)
{
    return CONTAINER_OF(link, struct lease, link);
}

static inline struct lease *request_lease(struct request *request)
{
    return CONTAINER_OF(request - request->kind, struct lease, requests);
}

static inline bool lease_is_exclusive(const struct lease *lease)
{
    return !lease->is_shared && lease->terms->permits == 0;
}

#endif
