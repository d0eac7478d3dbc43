/* The log's lines about waits and leases that have ended. */
#ifndef SIDELOCK_SERVICE_LEASE_LOG_H
#define SIDELOCK_SERVICE_LEASE_LOG_H

#include <ev.h>

#include "sidecar/history/journal.h"

struct lease_log {
    struct ev_loop *loop;
    struct journal journal;
    ev_timer summary; /* runs while lines have been left out, and that has not been said */
};

void lease_log_start(struct lease_log *log, struct ev_loop *loop, bool takes_all);
void lease_log_add(struct lease_log *log, const struct core_record *record, nanos now);
void lease_log_stop(struct lease_log *log);

#endif
