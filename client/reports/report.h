/* The public reports, made from the sidecar's messages. A report owns all that it points to. */
#ifndef SIDELOCK_CLIENT_REPORTS_REPORT_H
#define SIDELOCK_CLIENT_REPORTS_REPORT_H

#include "client/sidelock.h"
#include "common/arena.h"
#include "common/buffer.h"
#include "common/wire.h"

struct report {
    union {
        sidelock_status_report status;
        sidelock_lock_report lock;
        sidelock_list_report list;
        sidelock_top_report top;
        sidelock_pods_report pods;
        sidelock_diagnosis diagnosis;
    } as;                /* first, because its address is what sidelock_free gets */
    struct buffer items; /* the pointers of the array that grows with each page */
    bool incomplete;     /* memory ran out, or the limit was reached */
    struct arena arena;
};

/* NULL without memory. */
struct report *report_new(void);

/* About how many bytes it holds. */
static inline size_t report_size(const struct report *report)
{
    return report->arena.allocated;
}

void report_set_totals(struct report *report, const Sidelock__V1__StatusResponse *page);
void report_add_leases(struct report *report, const Sidelock__V1__StatusResponse *page);
void report_set_lock(struct report *report, const Sidelock__V1__Lock *lock);
void report_add_locks(struct report *report, const Sidelock__V1__ListResponse *page);
void report_sort_locks(struct report *report);
void report_set_top(struct report *report, const Sidelock__V1__TopResponse *response);
void report_set_pods(struct report *report, const Sidelock__V1__PodsResponse *response);
void report_set_findings(struct report *report, const Sidelock__V1__DiagnoseResponse *response);

/* Returns the report's public part if `*result` is OK and it is complete. Otherwise it frees the
 * report, which may be NULL, makes sure that `*result` is a failure, and returns NULL. */
void *report_finish(struct report *report, sidelock_result *result);

#endif
