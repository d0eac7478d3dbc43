/* Inspect, Revoke and List: the fleet's view, from Redis. */
#include <inttypes.h>

#include "sidecar/process/log.h"
#include "sidecar/service/deadlocks.h"
#include "sidecar/service/handlers.h"
#include "sidecar/service/inquiry.h"
#include "sidecar/service/messages.h"

enum {
    LISTED_HOLDERS_MAX = 10
};

static void ask_about_name(struct service *service, struct rpc_call *call,
                           const struct store_op *op, inquiry_answer_fn *answered)
{
    const char *fault = name_fault(op->name);
    if (fault) {
        rpc_finish(call, RPC_INVALID_ARGUMENT, fault);
        return;
    }
    struct inquiry *inquiry = inquiry_new(service, call, sizeof(struct inspection), 1);
    if (inquiry) {
        inquiry_ask(inquiry, op, answered);
        inquiry_put(inquiry);
    }
}

static void pass_on_refusal(struct inquiry *inquiry, const struct store_result *result)
{
    inquiry_finish(inquiry,
                   result->outcome == STORE_INVALID ? RPC_INVALID_ARGUMENT : RPC_UNAVAILABLE,
                   result->message);
}

static void inspected(struct inquiry *inquiry, const struct store_op *op,
                      const struct store_result *result)
{
    if (result->outcome != STORE_DONE) {
        pass_on_refusal(inquiry, result);
        return;
    }
    struct inspection *inspection = CONTAINER_OF(inquiry, struct inspection, inquiry);
    inspection->response = (Sidelock__V1__InspectResponse)SIDELOCK__V1__INSPECT_RESPONSE__INIT;
    inspection->response.lock = message_lock(&inquiry->arena, op->name, result->view);
    if (result->view->may_have_blockages) {
        deadlocks_inspect(inspection, op->name);
    } else {
        inquiry_reply(inquiry, &inspection->response.base);
    }
}

void handle_inspect(void *context, struct rpc_call *call, const ProtobufCMessage *request)
{
    struct text name = wire_to_text(((const Sidelock__V1__InspectRequest *)request)->name);
    ask_about_name(context, call, &(struct store_op){STORE_INSPECT, name, .count = STORE_SHOWN_MAX},
                   inspected);
}

static void revoked(struct inquiry *inquiry, const struct store_op *op,
                    const struct store_result *result)
{
    if (result->outcome == STORE_FAILED && !result->unsent) {
        log_warning("the lock %.*s may have been revoked: %s", TEXT_ARGS(op->name),
                    result->message);
    }
    if (result->outcome != STORE_DONE) {
        pass_on_refusal(inquiry, result);
        return;
    }
    if (result->count > 0) {
        log_warning("revoked the lock %.*s from %" PRIu32 " %s", TEXT_ARGS(op->name), result->count,
                    result->count == 1 ? "holder" : "holders");
    }
    Sidelock__V1__RevokeResponse response = SIDELOCK__V1__REVOKE_RESPONSE__INIT;
    response.revoked = result->count;
    inquiry_reply(inquiry, &response.base);
}

void handle_revoke(void *context, struct rpc_call *call, const ProtobufCMessage *request)
{
    const Sidelock__V1__RevokeRequest *message = (const Sidelock__V1__RevokeRequest *)request;
    ask_about_name(
        context, call,
        &(struct store_op){STORE_REVOKE, wire_to_text(message->name), .token = message->if_token},
        revoked);
}

/* --- List --- */

struct listing {
    struct inquiry inquiry;
    Sidelock__V1__ListResponse response;
    size_t unanswered;
    unsigned server;
};

static void reply_if_complete(struct listing *listing)
{
    if (listing->unanswered == 0) {
        inquiry_reply(&listing->inquiry, &listing->response.base);
    }
}

static void listed(struct inquiry *inquiry, const struct store_op *op,
                   const struct store_result *result)
{
    struct listing *listing = CONTAINER_OF(inquiry, struct listing, inquiry);
    Sidelock__V1__ListResponse *response = &listing->response;
    if (result->outcome == STORE_FAILED) {
        pass_on_refusal(inquiry, result);
    }
    /* Under Redlock a name is on several servers, and is listed with the first. */
    if (result->outcome == STORE_DONE && result->view->holder_count > 0 &&
        result->view->server >= listing->server) {
        response->locks[response->n_locks++] =
            message_lock(&inquiry->arena, op->name, result->view);
    }
    listing->unanswered--;
    reply_if_complete(listing);
}

static void scanned(void *argument, const struct store_page *page)
{
    struct listing *listing = argument;
    struct inquiry *inquiry = &listing->inquiry;
    if (page->error) {
        inquiry_finish(inquiry, page->bad_cursor ? RPC_INVALID_ARGUMENT : RPC_UNAVAILABLE,
                       page->error);
    } else if (inquiry->rpc) {
        listing->server = page->server;
        listing->unanswered = page->name_count;
        listing->response.next_page_token = message_text(&inquiry->arena, text_of(page->cursor));
        listing->response.locks =
            message_allocate(&inquiry->arena, page->name_count, sizeof(Sidelock__V1__Lock *));
        for (size_t i = 0; i < page->name_count; i++) {
            inquiry_ask(
                inquiry,
                &(struct store_op){STORE_INSPECT, page->names[i], .count = LISTED_HOLDERS_MAX},
                listed);
        }
        reply_if_complete(listing);
    }
    inquiry_put(inquiry);
}

void handle_list(void *context, struct rpc_call *call, const ProtobufCMessage *request)
{
    struct service *service = context;
    const Sidelock__V1__ListRequest *message = (const Sidelock__V1__ListRequest *)request;
    if (message->prefix.len > NAME_SIZE_MAX) {
        rpc_finish(call, RPC_INVALID_ARGUMENT,
                   "the prefix is longer than any name; shorten it to 1024 bytes");
        return;
    }
    unsigned page_size = service_page_size(service, message->page_size, INQUIRY_COST_PER_NAME);
    struct listing *listing = inquiry_new(service, call, sizeof *listing, page_size);
    if (listing) {
        listing->response = (Sidelock__V1__ListResponse)SIDELOCK__V1__LIST_RESPONSE__INIT;
        store_scan(service->store, wire_to_text(message->prefix), wire_to_text(message->page_token),
                   page_size, scanned, listing);
    }
}
