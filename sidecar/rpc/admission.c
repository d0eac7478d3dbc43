#include "sidecar/rpc/admission.h"

#include "sidecar/rpc/buffers.h"

enum {
    ANSWER_COST = 256, /* and the request's size, as an answer may repeat a name */
    /* The most that a handler allocates at once. Short names take far more than their size. */
    HANDLING_COST = 1024,
    HANDLING_COST_PER_BYTE = 16,
    HOLDING_COST = 128, /* a heartbeat or a loss that waits to be written */

    OPENINGS_MAX = 4,
};

#define SHORT_OF_MEMORY                                                                            \
    "the sidecar is near its limit on memory, and takes no new work; release locks or wait for "   \
    "fewer, or raise --max-memory and the container's limit"

enum rpc_purpose rpc_is_new_work(const ProtobufCMessage *request)
{
    (void)request;
    return RPC_NEW_WORK;
}

enum rpc_purpose rpc_is_opening(const ProtobufCMessage *request)
{
    (void)request;
    return RPC_OPENING;
}

enum rpc_purpose rpc_is_upkeep(const ProtobufCMessage *request)
{
    (void)request;
    return RPC_UPKEEP;
}

static void set_standing(struct rpc_call *call, enum call_standing standing)
{
    struct connection *connection = call->connection;
    size_t brief = (size_t)(standing == CALL_BRIEF) - (call->standing == CALL_BRIEF);
    connection->brief_calls += brief;
    connection->pool->brief_cost += brief * call->handling_cost;
    connection->holding_calls +=
        (size_t)(standing == CALL_HOLDING) - (call->standing == CALL_HOLDING);
    call->standing = standing;
}

static const char *refusal_of_new_work(struct connection *connection, size_t cost)
{
    struct pool *pool = connection->pool;
    if (pool_memory(pool, cost) != MEMORY_AMPLE) {
        buffers_shed(pool);
        return SHORT_OF_MEMORY;
    }
    if (!pool_admit(connection)) {
        return pool->admitted_count < pool->admitted_max ? SHORT_OF_MEMORY : TOO_MANY_CONNECTIONS;
    }
    return NULL;
}

/* The newest goes first, as it has waited least. */
static bool end_expendable_call(struct pool *pool)
{
    if (list_empty(&pool->expendable)) {
        return false;
    }
    pool->refusals++;
    call_abort(CONTAINER_OF(pool->expendable.prev, struct rpc_call, expendable), RPC_END_DROPPED,
               RPC_RESOURCE_EXHAUSTED,
               "the sidecar is at its limit on memory, and ended this call to let a holder resume "
               "its lease; call again, or raise --max-memory and the container's limit");
    return true;
}

static const char *refusal_of_resume(struct connection *connection)
{
    struct pool *pool = connection->pool;
    if (!pool_admit_holder(connection)) {
        return TOO_MANY_CONNECTIONS;
    }
    while (pool_memory(pool, 0) == MEMORY_FULL) {
        if (!send_queues_sweep(&pool->send_queues, clock_now()) && !end_expendable_call(pool) &&
            !pool_drop_idle(connection)) {
            return "the sidecar's memory is full of leases, so it cannot resume this one; raise "
                   "--max-memory and the container's limit";
        }
    }
    return NULL;
}

static bool is_resume(enum rpc_purpose purpose)
{
    return purpose == RPC_RESUME || purpose == RPC_RESUME_OF_OWNER;
}

static const char *refusal_of(struct connection *connection, enum rpc_purpose purpose, size_t cost)
{
    if (purpose == RPC_UPKEEP ||
        (purpose == RPC_OPENING && connection->call_count <= OPENINGS_MAX)) {
        return NULL;
    }
    return is_resume(purpose) ? refusal_of_resume(connection)
                              : refusal_of_new_work(connection, cost);
}

const char *admission_begin(struct rpc_call *call, enum rpc_purpose purpose, size_t request_size)
{
    struct connection *connection = call->connection;
    struct pool *pool = connection->pool;
    size_t cost = ANSWER_COST + request_size;
    const char *refusal = refusal_of(connection, purpose, cost);
    pool_note_call(connection, refusal != NULL);
    if (refusal) {
        pool_note_refusal(pool, refusal);
        if (purpose == RPC_RESUME_OF_OWNER) {
            connection_drop_quietly(connection, refusal);
        }
        return refusal;
    }
    call->handling_cost = (uint32_t)(HANDLING_COST + HANDLING_COST_PER_BYTE * request_size);
    budget_spend(pool->budget, call->handling_cost);
    bool is_brief = purpose == RPC_UPKEEP || is_resume(purpose);
    set_standing(call, is_brief ? CALL_BRIEF : CALL_OPEN);
    budget_promise(pool->budget, &call->promise, is_brief ? 0 : cost);
    if (purpose == RPC_NEW_WORK) {
        list_append(&pool->expendable, &call->expendable);
    }
    return NULL;
}

void admission_end(struct rpc_call *call)
{
    set_standing(call, CALL_UNREAD);
    list_remove(&call->expendable);
    budget_promise(call->connection->pool->budget, &call->promise, 0);
}

bool admission_is_pacing(struct pool *pool)
{
    return pool->brief_cost >= pool->budget->passing_max &&
           pool_memory(pool, pool->brief_cost) != MEMORY_AMPLE;
}

bool admission_must_wait(const struct connection *connection)
{
    return connection->brief_calls > 0 && admission_is_pacing(connection->pool);
}

void rpc_call_set_holding(struct rpc_call *call, bool is_holding)
{
    set_standing(call, is_holding ? CALL_HOLDING : CALL_OPEN);
    if (is_holding) {
        list_remove(&call->expendable);
        budget_promise(call->connection->pool->budget, &call->promise, HOLDING_COST);
    }
}

bool rpc_call_afford(struct rpc_call *call, size_t size)
{
    const char *refusal = refusal_of_new_work(call->connection, size);
    if (refusal) {
        pool_note_refusal(call->connection->pool, refusal);
        rpc_finish(call, RPC_RESOURCE_EXHAUSTED, refusal);
    }
    return !refusal;
}
