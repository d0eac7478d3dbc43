#include "sidecar/service/inquiry.h"

#include "sidecar/process/must.h"
#include "sidecar/process/timer.h"
#include "sidecar/service/messages.h"

struct question {
    struct store_op op;
    struct inquiry *inquiry;
    inquiry_answer_fn *answered;
};

static void caller_left(void *argument, enum rpc_end end)
{
    (void)end;
    ((struct inquiry *)argument)->rpc = NULL;
}

static void time_is_up(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop;
    (void)events;
    struct inquiry *inquiry = timer->data;
    if (inquiry->answer_so_far) {
        inquiry_reply(inquiry, inquiry->answer_so_far);
    }
    inquiry_finish(inquiry, RPC_UNAVAILABLE, CORE_NO_ANSWER);
}

bool inquiry_grow(struct inquiry *inquiry, uint32_t weight)
{
    struct service *service = inquiry->service;
    if (service->questions + weight > SERVICE_QUESTIONS_MAX) {
        inquiry_finish(inquiry, RPC_RESOURCE_EXHAUSTED,
                       "the sidecar has reached its limit of 32768 names that are being "
                       "inspected, listed or revoked; ask about fewer at once");
        return false;
    }
    if (!rpc_call_afford(inquiry->rpc, weight * INQUIRY_COST_PER_NAME)) {
        inquiry->rpc = NULL;
        return false;
    }
    service->questions += weight;
    inquiry->weight += weight;
    budget_promise(service->budget, &inquiry->promise, inquiry->weight * INQUIRY_COST_PER_NAME);
    budget_spend(service->budget, weight * INQUIRY_COST_PER_NAME);
    return true;
}

void *inquiry_new(struct service *service, struct rpc_call *call, size_t size, uint32_t weight)
{
    struct inquiry *inquiry = must_allocate(calloc(1, size));
    inquiry->service = service;
    inquiry->rpc = call;
    inquiry->references = 1;
    if (!inquiry_grow(inquiry, weight)) {
        free(inquiry);
        return NULL;
    }
    arena_init(&inquiry->arena, SIZE_MAX);
    timer_init(&inquiry->limit, time_is_up, inquiry);
    timer_set(service->loop, &inquiry->limit, ANSWER_TIME_LIMIT);
    rpc_call_on_end(call, caller_left, inquiry);
    return inquiry;
}

void inquiry_put(struct inquiry *inquiry)
{
    if (--inquiry->references > 0) {
        return;
    }
    MUST(!inquiry->rpc);
    budget_promise(inquiry->service->budget, &inquiry->promise, 0);
    inquiry->service->questions -= inquiry->weight;
    ev_timer_stop(inquiry->service->loop, &inquiry->limit);
    arena_reset(&inquiry->arena);
    free(inquiry);
}

void inquiry_reply(struct inquiry *inquiry, const ProtobufCMessage *response)
{
    if (inquiry->rpc) {
        rpc_reply(inquiry->rpc, response);
        inquiry->rpc = NULL;
    }
}

void inquiry_finish(struct inquiry *inquiry, enum rpc_code code, const char *message)
{
    if (inquiry->rpc) {
        rpc_finish(inquiry->rpc, code, message);
        inquiry->rpc = NULL;
    }
}

static void done(struct store_op *op, const struct store_result *result, nanos now)
{
    (void)now;
    const struct question *question = CONTAINER_OF(op, struct question, op);
    question->answered(question->inquiry, op, result);
    inquiry_put(question->inquiry);
}

void inquiry_ask(struct inquiry *inquiry, const struct store_op *op, inquiry_answer_fn *answered)
{
    struct question *question = message_allocate(&inquiry->arena, 1, sizeof *question);
    *question = (struct question){*op, inquiry, answered};
    question->op.name = wire_to_text(message_text(&inquiry->arena, op->name));
    question->op.submitted_at = clock_now();
    question->op.done = done;
    inquiry->references++;
    struct store *store = inquiry->service->store;
    store->submit(store, &question->op);
}
