/* The handlers of sidelock.v1.Locks: protobuf in, calls to the core or the store, protobuf out. It
 * owns the core, and gives it the time. */
#ifndef SIDELOCK_SERVICE_SERVICE_H
#define SIDELOCK_SERVICE_SERVICE_H

#include "sidecar/core/core.h"
#include "sidecar/rpc/rpc.h"
#include "sidecar/store/store.h"

enum {
    SERVICE_PAGE_MAX = 500,               /* leases of Status, or keys of List */
    SERVICE_PAGE_BYTES_MAX = 1024 * 1024, /* of names in a page of Status */
    SERVICE_QUESTIONS_MAX = 32768,        /* names that Inspect, List and Revoke have out at once */
    SERVICE_WATCHES_MAX = 16384,
    SERVICE_PODS_MAX = 10000, /* in an answer to Pods */
};

struct service {
    struct rpc_service rpc;
    struct core *core;

    /* The rest is private to sidecar/service. */
    struct ev_loop *loop;
    const struct store_config *config;
    struct store *store;
    struct session *sessions; /* by id */
    ev_prepare before_sleep;
    ev_timer timer;
    nanos timer_at;
    uint32_t questions, watches;
    ev_timer loss_log;
    unsigned unconfirmed, gone, overlong; /* losses that are not logged yet */
};

/* `config` and `store` must outlive it. */
struct service *service_new(struct ev_loop *loop, const struct store_config *config,
                            struct store *store);

/* Losses that nobody asked for are logged, a second's worth in one line. */
void service_note_loss(struct service *service, enum core_loss loss);

/* After rpc_server_free, and before store_free. Keys stay in Redis. */
void service_stop(struct service *service);

/* After store_free. */
void service_free(struct service *service);

#endif
