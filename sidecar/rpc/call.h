/* What a call is in either protocol: its method, its deadline, and ending exactly once. */
#ifndef SIDELOCK_RPC_CALL_H
#define SIDELOCK_RPC_CALL_H

#include "sidecar/rpc/connection.h"

#define CALL_TOO_LARGE "the request is over 128 KiB; send fewer or shorter names"

struct route {
    const struct rpc_method *method;
    void *context;
};

enum call_standing {
    CALL_UNREAD,  /* its request has not come yet */
    CALL_OPEN,    /* it may last for as long as its client likes */
    CALL_BRIEF,   /* upkeep or a resume */
    CALL_HOLDING, /* leases live on it */
};

/* A protocol embeds this in its own record of the call. */
struct rpc_call {
    struct connection *connection;
    struct list link; /* in the connection's calls until it ends */
    struct route route;
    rpc_end_fn *ended;
    void *argument;
    nanos deadline;
    ev_timer expiry;

    /* admission.c's */
    struct list expendable; /* in the pool's list, while it is new work that holds nothing */
    size_t promise;
    enum call_standing standing;
    uint32_t handling_cost;
};

/* Why a call never began. */
struct refusal {
    enum rpc_code code;
    char message[320];
};

/* Finds the method and counts the call against the limits, or fills `refusal` and returns false.
 * The protocol owes a pool_forget_call when it frees an admitted call. */
bool call_admit(struct connection *connection, struct text service, struct text method,
                struct route *route, struct refusal *refusal);

/* `timeout` is NEVER for none, and may have passed: the handler still runs, so a release counts. */
void call_begin(struct rpc_call *call, struct connection *connection, struct route route,
                nanos timeout);

static inline bool call_has_ended(const struct rpc_call *call)
{
    return list_empty(&call->link);
}

/* Runs the handler on one packed request. The call may have ended when this returns. */
void call_deliver(struct rpc_call *call, struct text request);

/* Ends a call over its handler's head, and tells both the client and the handler. */
void call_abort(struct rpc_call *call, enum rpc_end end, enum rpc_code code, const char *message);

#endif
