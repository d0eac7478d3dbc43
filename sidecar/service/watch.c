/* Watch: inspects a name whenever there is news of it, when a holder's time runs out, and often
 * enough to keep Redis announcing changes. */
#include <uthash.h>

#include "common/buffer.h"
#include "sidecar/process/must.h"
#include "sidecar/process/timer.h"
#include "sidecar/service/handlers.h"
#include "sidecar/service/inquiry.h"
#include "sidecar/service/messages.h"

#define RETRY_INTERVAL (250 * MILLISECOND)

struct watch {
    struct store_op op;
    struct service *service;
    struct rpc_call *rpc; /* NULL once it has ended */
    struct store_listener *listener;
    ev_timer timer;     /* the next inspection, or the time limit of this one */
    struct buffer sent; /* what tells the holders last sent from others; empty if unknown */
    size_t promise;
    bool asking, stale, unavailable;
    char name[];
};

static void free_if_idle(struct watch *watch)
{
    if (!watch->asking) {
        watch->service->watches--;
        watch->service->watched_bytes -= watch->op.name.size;
        budget_promise(watch->service->budget, &watch->promise, 0);
        buffer_free(&watch->sent);
        free(watch);
    }
}

static void ended(void *argument, enum rpc_end end)
{
    (void)end;
    struct watch *watch = argument;
    struct store *store = watch->service->store;
    watch->rpc = NULL;
    store->unlisten(store, watch->listener);
    ev_timer_stop(watch->service->loop, &watch->timer);
    free_if_idle(watch);
}

static void ask(struct watch *watch)
{
    struct service *service = watch->service;
    watch->stale = watch->asking;
    if (!watch->asking) {
        watch->asking = true;
        watch->op.submitted_at = clock_now();
        timer_set(service->loop, &watch->timer, ANSWER_TIME_LIMIT);
        service->store->submit(service->store, &watch->op);
    }
}

static void send_unavailable(struct watch *watch, const char *why)
{
    if (watch->unavailable) {
        return;
    }
    watch->unavailable = true;
    buffer_free(&watch->sent);
    struct arena arena;
    arena_init(&arena, SIZE_MAX);
    Sidelock__V1__WatchResponse response = SIDELOCK__V1__WATCH_RESPONSE__INIT;
    response.event_case = SIDELOCK__V1__WATCH_RESPONSE__EVENT_UNAVAILABLE;
    response.unavailable = message_text(&arena, text_of(why));
    rpc_send(watch->rpc, &response.base);
    arena_reset(&arena);
}

static struct buffer fingerprint(const struct store_view *view)
{
    struct buffer print = {0};
    const uint32_t lock[] = {view->holder_count, view->holder_count ? view->capacity : 0};
    MUST(buffer_append(&print, lock, sizeof lock));
    for (size_t i = 0; i < view->holders_shown; i++) {
        const struct store_holder *holder = &view->holders[i];
        unsigned value_hash; /* as the values themselves would take up to 64 KiB */
        HASH_VALUE(holder->value.data, holder->value.size, value_hash);
        const uint64_t marks[] = {holder->token, holder->revoked, holder->gone | holder->done << 1,
                                  value_hash};
        MUST(buffer_append(&print, marks, sizeof marks));
        /* A token names its holder, but a foreign holder has none. */
        MUST(!view->foreign || buffer_append(&print, holder->identity.data, holder->identity.size));
    }
    return print;
}

static void send_if_changed(struct watch *watch, const struct store_view *view)
{
    struct buffer print = fingerprint(view);
    bool same = buffer_size(&print) == buffer_size(&watch->sent) &&
                memcmp(buffer_data(&print), buffer_data(&watch->sent), buffer_size(&print)) == 0;
    buffer_free(&watch->sent);
    watch->sent = print;
    watch->unavailable = false;
    if (same) {
        return;
    }
    struct arena arena;
    arena_init(&arena, SIZE_MAX);
    Sidelock__V1__WatchResponse response = SIDELOCK__V1__WATCH_RESPONSE__INIT;
    response.event_case = SIDELOCK__V1__WATCH_RESPONSE__EVENT_LOCK;
    response.lock = message_lock(&arena, watch->op.name, view);
    rpc_send(watch->rpc, &response.base);
    arena_reset(&arena);
}

/* Expiry is the one change that nobody announces. */
static nanos next_look(const struct watch *watch, const struct store_view *view)
{
    nanos delay = watch->op.ttl / 3;
    for (size_t i = 0; i < view->holders_shown; i++) {
        nanos remaining = view->holders[i].remaining;
        bool may_never_expire = view->foreign && remaining == 0;
        delay = clock_min(delay, may_never_expire ? RETRY_INTERVAL : remaining + 2 * MILLISECOND);
    }
    return delay;
}

static void inspected(struct store_op *op, const struct store_result *result, nanos now)
{
    (void)now;
    struct watch *watch = CONTAINER_OF(op, struct watch, op);
    struct ev_loop *loop = watch->service->loop;
    watch->asking = false;
    if (!watch->rpc) {
        free_if_idle(watch);
    } else if (result->outcome == STORE_INVALID) {
        rpc_finish(watch->rpc, RPC_INVALID_ARGUMENT, result->message);
        ended(watch, RPC_END_DROPPED);
    } else if (result->outcome == STORE_FAILED) {
        send_unavailable(watch, result->message);
        timer_set(loop, &watch->timer, RETRY_INTERVAL);
    } else {
        send_if_changed(watch, result->view);
        timer_set(loop, &watch->timer, next_look(watch, result->view));
        if (watch->stale) {
            ask(watch);
        }
    }
}

static void heard(void *argument, enum store_news news, uint64_t serial,
                  const struct store_result *granted, nanos now)
{
    (void)granted;
    (void)news;
    (void)serial;
    (void)now;
    ask(argument);
}

static void timer_fired(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop;
    (void)events;
    struct watch *watch = timer->data;
    if (watch->asking) {
        send_unavailable(watch, CORE_NO_ANSWER);
    } else {
        ask(watch);
    }
}

void handle_watch(void *context, struct rpc_call *call, const ProtobufCMessage *request)
{
    struct service *service = context;
    struct text name = wire_to_text(((const Sidelock__V1__WatchRequest *)request)->name);
    const char *fault = name_fault(name);
    if (fault) {
        rpc_finish(call, RPC_INVALID_ARGUMENT, fault);
        return;
    }
    if (service->watches >= SERVICE_WATCHES_MAX) {
        rpc_finish(call, RPC_RESOURCE_EXHAUSTED,
                   "the sidecar has reached its limit of 16384 watches; end some");
        return;
    }
    if (!rpc_call_afford(call, INQUIRY_COST_PER_NAME)) {
        return;
    }
    service->watches++;
    service->watched_bytes += name.size;
    struct watch *watch = must_allocate(malloc(sizeof *watch + name.size));
    *watch = (struct watch){
        .op = {STORE_INSPECT,
               {watch->name, name.size},
               .ttl = service->config->ttl,
               .count = STORE_SHOWN_MAX,
               .done = inspected},
        .service = service,
        .rpc = call,
    };
    budget_promise(service->budget, &watch->promise, INQUIRY_COST_PER_NAME);
    memcpy(watch->name, name.data, name.size);
    timer_init(&watch->timer, timer_fired, watch);
    watch->listener = service->store->listen(service->store, name, heard, watch);
    rpc_call_on_end(call, ended, watch);
    ask(watch);
}
