/* The handlers of sidelock.v1.Locks: protobuf in, calls to the core or the store, protobuf out. It
 * owns the core, and gives it the time. */
#ifndef SIDELOCK_SERVICE_SERVICE_H
#define SIDELOCK_SERVICE_SERVICE_H

#include "sidecar/core/core.h"
#include "sidecar/history/top.h"
#include "sidecar/process/alarm.h"
#include "sidecar/process/config.h"
#include "sidecar/rpc/rpc.h"
#include "sidecar/service/lease_log.h"
#include "sidecar/store/store.h"

enum {
    SERVICE_PAGE_MAX = 500,              /* leases of Status, or keys of List */
    SERVICE_SMALL_PAGE = 32,             /* the same, while memory is short */
    SERVICE_PAGE_BYTES_MAX = 256 * 1024, /* of names and values in a page of Status */
    SERVICE_QUESTIONS_MAX = 32768,       /* names that Inspect, List and Revoke have out at once */
    SERVICE_WATCHES_MAX = 16384,
    SERVICE_PODS_MAX = 10000, /* in an answer to Pods */
    SERVICE_TOP_MAX = 100,    /* names in each list of Top */
};

struct service {
    struct rpc_service rpc;
    struct core *core;
    struct groups groups;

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
    struct lease_log lease_log;
    struct top most_waited, most_held;
};

/* `settings`, `store` and `budget` must outlive it. */
struct service *service_new(struct ev_loop *loop, const struct config *settings,
                            struct store *store, struct budget *budget);

static inline bool service_has_memory(struct service *service, size_t wanted)
{
    return budget_level(service->budget, wanted, clock_now()) == MEMORY_AMPLE;
}

/* How many entries a page gets, if each may need `entry_cost` bytes. */
unsigned service_page_size(struct service *service, uint32_t wanted, size_t entry_cost);

/* Gives it to the log, the metrics and Top. */
void service_record(struct service *service, const struct core_record *record, nanos now);

/* After rpc_server_free, and before store_free. Keys stay in Redis. */
void service_stop(struct service *service);

/* After store_free. */
void service_free(struct service *service);

#endif
