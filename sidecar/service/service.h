/* The handlers of sidelock.v1.Locks: protobuf in, calls to the core or the store, protobuf out. It
 * owns the core, and gives it the time. */
#ifndef SIDELOCK_SERVICE_SERVICE_H
#define SIDELOCK_SERVICE_SERVICE_H

#include "sidecar/core/core.h"
#include "sidecar/process/alarm.h"
#include "sidecar/rpc/rpc.h"
#include "sidecar/store/store.h"

enum {
    SERVICE_PAGE_MAX = 500,              /* leases of Status, or keys of List */
    SERVICE_SMALL_PAGE = 32,             /* the same, while memory is short */
    SERVICE_PAGE_BYTES_MAX = 256 * 1024, /* of names and values in a page of Status */
    SERVICE_QUESTIONS_MAX = 32768,       /* names that Inspect, List and Revoke have out at once */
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
    struct budget *budget;
    struct session *sessions; /* by id */
    ev_prepare before_sleep;
    struct alarm alarm;
    uint32_t questions, watches;
    size_t watched_bytes; /* of their names */
    ev_timer loss_log;
    unsigned unconfirmed, gone, overlong; /* losses that are not logged yet */
};

/* `config`, `store` and `budget` must outlive it. */
struct service *service_new(struct ev_loop *loop, const struct store_config *config,
                            struct store *store, struct budget *budget);

static inline bool service_has_memory(struct service *service, size_t wanted)
{
    return budget_level(service->budget, wanted, clock_now()) == MEMORY_AMPLE;
}

/* How many entries a page gets, if each may need `entry_cost` bytes. */
unsigned service_page_size(struct service *service, uint32_t wanted, size_t entry_cost);

/* Losses that nobody asked for are logged, a second's worth in one line. */
void service_note_loss(struct service *service, enum core_loss loss);

/* After rpc_server_free, and before store_free. Keys stay in Redis. */
void service_stop(struct service *service);

/* After store_free. */
void service_free(struct service *service);

#endif
