/* Pods: the roster of the sidecars that use this Redis. */
#include <stdlib.h>

#include "sidecar/process/log.h"
#include "sidecar/process/timer.h"
#include "sidecar/service/handlers.h"
#include "sidecar/service/inquiry.h"
#include "sidecar/service/messages.h"

#define ROSTER_TIME_LIMIT (5 * SECOND)

enum {
    ROSTER_WEIGHT = SERVICE_QUESTIONS_MAX / 16,
    /* With this, SERVICE_PODS_MAX pods fit the 4 MiB that gRPC and ttrpc allow a message. */
    VERSION_SIZE_MAX = 64,
};

struct roster_inquiry {
    struct inquiry inquiry;
    bool forgets;
};

static struct text cut(struct text text, size_t size)
{
    return (struct text){text.data, text.size < size ? text.size : size};
}

static Sidelock__V1__Pod *describe_pod(struct arena *arena, const struct store_pod *pod)
{
    static const Sidelock__V1__PodState states[] = {
        [STORE_POD_MEMBER] = SIDELOCK__V1__POD_STATE__POD_STATE_MEMBER,
        [STORE_POD_JOINING] = SIDELOCK__V1__POD_STATE__POD_STATE_JOINING,
        [STORE_POD_AWAITED] = SIDELOCK__V1__POD_STATE__POD_STATE_AWAITED,
        [STORE_POD_GONE] = SIDELOCK__V1__POD_STATE__POD_STATE_GONE,
    };
    Sidelock__V1__Pod *message = message_allocate(arena, 1, sizeof *message);
    *message = (Sidelock__V1__Pod)SIDELOCK__V1__POD__INIT;
    message->identity = message_text(arena, cut(pod->identity, STORE_IDENTITY_SIZE_MAX));
    /* With --settle 0 it grants without waiting to be admitted. */
    bool never_waits = pod->state == STORE_POD_JOINING && pod->ttl > 0 && pod->settle == 0;
    message->state = states[never_waits ? STORE_POD_MEMBER : pod->state];
    message->version = message_text(arena, cut(pod->version, VERSION_SIZE_MAX));
    if (pod->ttl > 0) {
        message->ttl = message_duration(arena, pod->ttl);
        message->settle = message_duration(arena, pod->settle);
    }
    if (pod->heard_ago >= 0) {
        message->heard_ago = message_duration(arena, pod->heard_ago);
    }
    message->allow_eviction = pod->allow_eviction;
    message->trust_provider = pod->trust_provider;
    message->redisson = pod->redisson;
    message->is_self = pod->is_self;
    message->is_old_version = pod->is_old_version;
    return message;
}

/* Those that are awaited come first, so that the limit never hides them. */
static int compare_pods(const void *left, const void *right)
{
    const struct store_pod *a = *(const struct store_pod *const *)left;
    const struct store_pod *b = *(const struct store_pod *const *)right;
    int order = (b->state == STORE_POD_AWAITED) - (a->state == STORE_POD_AWAITED);
    return order != 0 ? order : text_compare(a->identity, b->identity);
}

static void reply(struct inquiry *inquiry, const struct store_roster *roster)
{
    struct arena *arena = &inquiry->arena;
    const struct store_pod **sorted = message_allocate(arena, roster->count, sizeof(void *));
    for (size_t i = 0; i < roster->count; i++) {
        sorted[i] = &roster->pods[i];
    }
    qsort(sorted, roster->count, sizeof(void *), compare_pods);
    Sidelock__V1__PodsResponse response = SIDELOCK__V1__PODS_RESPONSE__INIT;
    response.pod_count = (uint32_t)roster->count;
    response.n_pods = roster->count < SERVICE_PODS_MAX ? roster->count : SERVICE_PODS_MAX;
    response.pods = message_allocate(arena, response.n_pods, sizeof(void *));
    for (size_t i = 0; i < response.n_pods; i++) {
        response.pods[i] = describe_pod(arena, sorted[i]);
    }
    inquiry_reply(inquiry, &response.base);
}

static void roster_read(void *argument, const struct store_roster *roster)
{
    struct roster_inquiry *asked = argument;
    if (roster->error) {
        inquiry_finish(&asked->inquiry, RPC_UNAVAILABLE, roster->error);
    } else {
        if (asked->forgets) {
            log_info("told Redis that the last sidecar of version 0.1 has gone");
        }
        reply(&asked->inquiry, roster);
    }
    inquiry_put(&asked->inquiry);
}

void handle_pods(void *context, struct rpc_call *call, const ProtobufCMessage *request)
{
    struct service *service = context;
    struct roster_inquiry *asked = inquiry_new(service, call, sizeof *asked, ROSTER_WEIGHT);
    if (asked) {
        asked->forgets = ((const Sidelock__V1__PodsRequest *)request)->forget_old_version;
        timer_set(service->loop, &asked->inquiry.limit, ROSTER_TIME_LIMIT);
        store_pods(service->store, asked->forgets, roster_read, asked);
    }
}
