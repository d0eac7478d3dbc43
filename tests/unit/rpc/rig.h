/* A pool that serves a small service of its own, and clients on the other ends of socket pairs.
 * The unit tests and the fuzzers share it. */
#ifndef SIDELOCK_TESTS_RPC_RIG_H
#define SIDELOCK_TESTS_RPC_RIG_H

#include "common/buffer.h"
#include "sidecar/rpc/pool.h"
#include "sidecar/rpc/reflection.h"

/* Its methods take an InspectRequest:
 *   Echo   answers with the request
 *   Fail   fails, with the request's name as the message
 *   Large  answers with RIG_LARGE_SIZE bytes
 *   Stay   is a stream that stays open, in `staying` */
#define RIG_SERVICE "rig"

enum {
    RIG_LARGE_SIZE = 256 * 1024,
};

struct staying {
    struct list link;
    struct rig *rig;
    struct rpc_call *call;
    bool has_deadline;
};

struct rig {
    struct ev_loop *loop;
    struct reflection *reflection;
    struct rpc_service services[3];
    struct list staying; /* oldest first */
    size_t handled, dropped;
    size_t hung_up, hung_up_without_deadline;
    size_t handled_at_last_end;
    struct budget budget;
    struct pool pool;
};

struct peer {
    struct rig *rig;
    struct buffer sending, received;
    int fd;
    bool ended; /* the server has closed */
};

struct rig *rig_new(void);

/* Drops what is left, and aborts if the pool's counts do not return to zero. */
void rig_stop(struct rig *rig);
void rig_free(struct rig *rig);

void rig_turn(struct rig *rig);

/* Sends a message with about `size` bytes on a stream. */
void rig_send(struct staying *staying, size_t size);
void rig_finish(struct staying *staying, enum rpc_code code);

static inline struct staying *rig_oldest(struct rig *rig)
{
    return CONTAINER_OF(rig->staying.next, struct staying, link);
}

static inline struct staying *rig_newest(struct rig *rig)
{
    return CONTAINER_OF(rig->staying.prev, struct staying, link);
}

struct peer peer_connect(struct rig *rig);

/* These two never block, and return whether any bytes moved. */
bool peer_write(struct peer *peer);
bool peer_read(struct peer *peer);

/* Turns the loop until nothing more happens, writing `sending`, and reading only if asked to. */
void peer_pump(struct peer *peer, bool reading);

void peer_close(struct peer *peer);

#endif
