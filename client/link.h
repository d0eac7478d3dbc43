/* The handle's connection, and the session on it.
 *
 *   CLOSED --connect--> OPENING --session--> OPEN --malformed frame--> DISTRUSTED
 *
 * Each goes back to CLOSED when the sidecar ends the connection or the session. Hanging up from
 * here would free locks that are in use. So a DISTRUSTED connection, on which a Loss may have been
 * missed, is believed no more but stays open, and carries releases, until its leases are over. */
#ifndef SIDELOCK_CLIENT_LINK_H
#define SIDELOCK_CLIENT_LINK_H

#include "client/transport.h"

enum {
    SESSION_STREAM = 1
};

/* Long enough for a supervisor to start a sidecar again, and short enough for a process to exit. */
#define CLOSE_PATIENCE (3 * SECOND)

enum link_state {
    LINK_CLOSED,
    LINK_OPENING,
    LINK_OPEN,
    LINK_DISTRUSTED,
};

struct link {
    enum link_state state;
    int socket;
    struct transport_fault fault; /* while it is down: why */
    nanos retry_at, back_off, forbidden_since;

    nanos asked_at;    /* for the session */
    uint64_t session;  /* the number of the present session, or 0 */
    uint64_t sessions; /* so far */
    ProtobufCBinaryData session_id;
    uint8_t session_id_bytes[LABEL_SIZE_MAX];
    uint32_t last_stream;

    struct buffer in;
    struct arena arena;
    nanos read_at;

    /* One thread at a time writes `sending`, without the mutex, while others add to `out`. */
    struct buffer out, sending;
    size_t unhurried; /* the bytes of `out` that can wait for other requests to go with them */
    bool writing;
    int retired_socket; /* disconnected under the writer, who closes it */
    bool congested;     /* the keeper writes next, when the socket has room */
    bool release_lost;  /* for lack of memory, so that only hanging up frees that lock */
};

void link_init(struct link *link);
void link_close_descriptors(struct link *link);
void link_free(struct link *link);

static inline bool link_is_down(const struct link *link)
{
    return link->state == LINK_CLOSED || link->state == LINK_DISTRUSTED;
}

/* Makes one attempt if the link is CLOSED. The keeper makes more while there is a need. */
void link_connect(sidelock *sl, nanos now);

/* The sidecar has opened the session. False if that makes no sense now. */
bool link_begin_session(struct link *link, struct text id);

/* For the keeper, at `retry_at`. */
void link_retry(sidelock *sl, nanos now);

/* Has the keeper distrust the connection. */
void link_give_up_soon(sidelock *sl);

/* Has the keeper send what is queued in a moment, as there is no memory for it now. */
void link_send_later(struct link *link);

/* Whether an Acquire may be written now. Other requests never wait, as leases bound them. */
bool link_has_room(const struct link *link);

uint32_t link_next_stream(struct link *link);

/* Adds a request to the output. False without memory. */
bool link_write(sidelock *sl, uint32_t stream, const char *method, const ProtobufCMessage *request);

/* Whether there is output, and little enough that it is worth waiting for more to go with it. */
bool link_output_is_small(const struct link *link);

/* Sends the output without blocking, or leaves that to another thread that will. It lets go of the
 * mutex meanwhile. */
void link_flush(sidelock *sl);

/* Before a close, in the keeper's place: blocks until a sidecar has been told of every release, and
 * knows the leases that the hang-up is to free; or for CLOSE_PATIENCE. */
void link_finish(sidelock *sl);

/* Handles all that has arrived, without blocking. It frees no lease that was granted. */
void link_read(sidelock *sl);

#endif
