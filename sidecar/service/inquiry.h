/* A unary call that waits for the store, for ANSWER_TIME_LIMIT at most. It lives until the store
 * has answered everything that it was asked, however early the call ends. */
#ifndef SIDELOCK_SERVICE_INQUIRY_H
#define SIDELOCK_SERVICE_INQUIRY_H

#include "common/arena.h"
#include "sidecar/service/service.h"

/* What Redis may say about one name, as it is kept until the call is answered. */
#define INQUIRY_COST_PER_NAME (4 * KIBIBYTE)

struct inquiry {
    struct service *service;
    struct rpc_call *rpc; /* NULL once it has ended */
    ev_timer limit;
    uint32_t references, weight;
    size_t promise;
    const ProtobufCMessage *answer_so_far; /* if not NULL, it is sent when the time is up */
    struct arena arena;                    /* freed with it */
};

/* Makes a zeroed struct of `size` bytes that begins with the inquiry, with one reference. `weight`
 * is about how many names it will ask about. Returns NULL after refusing the call. */
void *inquiry_new(struct service *service, struct rpc_call *call, size_t size, uint32_t weight);

/* Adds to its weight. Returns false after refusing the call, which must not have ended. */
bool inquiry_grow(struct inquiry *inquiry, uint32_t weight);

/* Frees it with its last reference. The call must have ended by then. */
void inquiry_put(struct inquiry *inquiry);

/* These end the call, unless it has ended. */
void inquiry_reply(struct inquiry *inquiry, const ProtobufCMessage *response);
void inquiry_finish(struct inquiry *inquiry, enum rpc_code code, const char *message);

typedef void inquiry_answer_fn(struct inquiry *inquiry, const struct store_op *op,
                               const struct store_result *result);

/* Submits a copy of `op` and of its name. The inquiry has one more reference until `answered` has
 * returned. */
void inquiry_ask(struct inquiry *inquiry, const struct store_op *op, inquiry_answer_fn *answered);

#endif
