/* The public calls that ask the sidecar a question. */
#include "client/driver.h"
#include "client/reports/channel.h"
#include "client/reports/report.h"
#include "client/thread.h"

#define DIAGNOSE_PATIENCE (15 * SECOND)
#define PODS_PATIENCE (5 * SECOND + ANSWER_PATIENCE)

enum {
    /* A report in parts is passed on once it has this many bytes, so a small one comes whole. */
    PART_SIZE = 512 * 1024,
    /* Keys in a page of List. Each may come with ten holders and ten waiting pods. */
    PART_PAGE_SIZE = 200,
};

/* One public call. After a failure, its further steps do nothing. */
struct query {
    sidelock_result result;
    struct channel channel;
    struct report *report;
    int cancellation;
};

static void begin(struct query *query, sidelock *sl, bool has_place_for_report)
{
    query->cancellation = thread_suspend_cancellation();
    channel_init(&query->channel, sl ? &sl->path : NULL);
    query->report = report_new();
    query->result = driver_check(sl);
    if (query->result == SIDELOCK_OK && !has_place_for_report) {
        query->result = FAIL(SIDELOCK_INVALID, "the place for the report is NULL");
    }
}

static struct text checked_name(struct query *query, const char *name)
{
    if (query->result == SIDELOCK_OK) {
        query->result = channel_check_name(name);
    }
    return text_of(name ? name : "");
}

/* The answer, valid until the next question; or NULL. */
static void *ask_within(struct query *query, const char *method, const ProtobufCMessage *request,
                        nanos patience)
{
    void *response = NULL;
    if (query->result == SIDELOCK_OK && query->report && !query->report->incomplete) {
        query->result = channel_ask(&query->channel, method, request, patience, &response);
    }
    return response;
}

static void *ask(struct query *query, const char *method, const ProtobufCMessage *request)
{
    return ask_within(query, method, request, ANSWER_PATIENCE);
}

/* The report, or NULL. */
static void *end(struct query *query)
{
    channel_close(&query->channel);
    thread_restore_cancellation(query->cancellation);
    return report_finish(query->report, &query->result);
}

/* Adds pages to the report until it has `size` bytes. Returns whether more follow. */
static bool gather_leases(struct query *query, Sidelock__V1__StatusRequest *request, size_t size)
{
    const Sidelock__V1__StatusResponse *page = ask(query, "Status", &request->base);
    if (page) {
        report_set_totals(query->report, page);
    }
    for (; page; page = ask(query, "Status", &request->base)) {
        report_add_leases(query->report, page);
        request->page_token = page->next_page_token;
        if (request->page_token.len == 0 || report_size(query->report) >= size) {
            return request->page_token.len > 0;
        }
    }
    return false;
}

/* The report so far, or NULL after a failure. The query goes on with a new one. */
static void *take_part(struct query *query)
{
    void *part = report_finish(query->report, &query->result);
    query->report = report_new();
    return part;
}

sidelock_result sidelock_status(sidelock *handle, sidelock_status_report **report)
{
    struct query query;
    begin(&query, handle, report != NULL);
    Sidelock__V1__StatusRequest request = SIDELOCK__V1__STATUS_REQUEST__INIT;
    gather_leases(&query, &request, SIZE_MAX);
    sidelock_status_report *status = end(&query);
    if (report) {
        *report = status;
    }
    return query.result;
}

sidelock_result sidelock_status_each(sidelock *handle, sidelock_status_fn *each, void *context)
{
    struct query query;
    begin(&query, handle, each != NULL);
    Sidelock__V1__StatusRequest request = SIDELOCK__V1__STATUS_REQUEST__INIT;
    for (bool goes_on = true; goes_on;) {
        bool has_more = gather_leases(&query, &request, PART_SIZE);
        sidelock_status_report *part = take_part(&query);
        goes_on = part && each && each(context, part) && has_more;
        sidelock_free(part);
    }
    sidelock_free(end(&query));
    return query.result;
}

sidelock_result sidelock_ping(sidelock *handle, sidelock_status_report **report)
{
    struct query query;
    begin(&query, handle, true);
    Sidelock__V1__StatusRequest request = SIDELOCK__V1__STATUS_REQUEST__INIT;
    request.page_size = 1;
    const Sidelock__V1__StatusResponse *page = ask(&query, "Status", &request.base);
    if (page) {
        report_set_totals(query.report, page);
    }
    sidelock_status_report *status = end(&query);
    if (report) {
        *report = status;
    } else {
        sidelock_free(status);
    }
    return query.result;
}

sidelock_result sidelock_inspect(sidelock *handle, const char *name, sidelock_lock_report **report)
{
    struct query query;
    begin(&query, handle, report != NULL);
    Sidelock__V1__InspectRequest request = SIDELOCK__V1__INSPECT_REQUEST__INIT;
    request.name = wire_from_text(checked_name(&query, name));
    const Sidelock__V1__InspectResponse *response = ask(&query, "Inspect", &request.base);
    if (response && response->lock) {
        report_set_lock(query.report, response->lock);
    } else if (response) {
        query.result = FAIL(SIDELOCK_UNAVAILABLE, SIDECAR_GARBLED);
    }
    sidelock_lock_report *lock = end(&query);
    if (report) {
        *report = lock;
    }
    return query.result;
}

static Sidelock__V1__ListRequest list_request(struct query *query, const char *prefix)
{
    Sidelock__V1__ListRequest request = SIDELOCK__V1__LIST_REQUEST__INIT;
    request.prefix = wire_from_text(text_of(prefix ? prefix : ""));
    if (request.prefix.len > NAME_SIZE_MAX) {
        query->result = FAIL(SIDELOCK_INVALID, "the prefix is longer than any name; shorten it");
    }
    return request;
}

/* As gather_leases. */
static bool gather_locks(struct query *query, Sidelock__V1__ListRequest *request, size_t size)
{
    for (const Sidelock__V1__ListResponse *page; (page = ask(query, "List", &request->base));) {
        report_add_locks(query->report, page);
        request->page_token = page->next_page_token;
        if (request->page_token.len == 0 || report_size(query->report) >= size) {
            report_sort_locks(query->report);
            return request->page_token.len > 0;
        }
    }
    return false;
}

sidelock_result sidelock_list(sidelock *handle, const char *prefix, sidelock_list_report **report)
{
    struct query query;
    begin(&query, handle, report != NULL);
    Sidelock__V1__ListRequest request = list_request(&query, prefix);
    gather_locks(&query, &request, SIZE_MAX);
    sidelock_list_report *list = end(&query);
    if (report) {
        *report = list;
    }
    return query.result;
}

sidelock_result sidelock_list_each(sidelock *handle, const char *prefix, sidelock_list_fn *each,
                                   void *context)
{
    struct query query;
    begin(&query, handle, each != NULL);
    Sidelock__V1__ListRequest request = list_request(&query, prefix);
    request.page_size = PART_PAGE_SIZE;
    for (bool goes_on = true; goes_on;) {
        bool has_more = gather_locks(&query, &request, PART_SIZE);
        sidelock_list_report *part = take_part(&query);
        goes_on = part && each && each(context, part) && has_more;
        sidelock_free(part);
    }
    sidelock_free(end(&query));
    return query.result;
}

sidelock_result sidelock_revoke(sidelock *handle, const char *name, uint64_t if_token,
                                uint32_t *revoked)
{
    struct query query;
    begin(&query, handle, true);
    Sidelock__V1__RevokeRequest request = SIDELOCK__V1__REVOKE_REQUEST__INIT;
    request.name = wire_from_text(checked_name(&query, name));
    request.if_token = if_token;
    const Sidelock__V1__RevokeResponse *response = ask(&query, "Revoke", &request.base);
    if (revoked) {
        *revoked = response ? response->revoked : 0;
    }
    sidelock_free(end(&query));
    return query.result;
}

sidelock_result sidelock_top(sidelock *handle, uint32_t limit, sidelock_top_report **report)
{
    struct query query;
    begin(&query, handle, report != NULL);
    Sidelock__V1__TopRequest request = SIDELOCK__V1__TOP_REQUEST__INIT;
    request.limit = limit;
    const Sidelock__V1__TopResponse *response = ask(&query, "Top", &request.base);
    if (response) {
        report_set_top(query.report, response);
    } else if (query.channel.method_unknown) {
        query.result =
            FAIL(SIDELOCK_UNAVAILABLE,
                 "this pod's sidecar is of version 0.1, which keeps no history of locks; "
                 "upgrade it");
    }
    sidelock_top_report *top = end(&query);
    if (report) {
        *report = top;
    }
    return query.result;
}

static sidelock_result ask_for_pods(sidelock *handle, bool forget, sidelock_pods_report **report)
{
    struct query query;
    begin(&query, handle, forget || report != NULL);
    Sidelock__V1__PodsRequest request = SIDELOCK__V1__PODS_REQUEST__INIT;
    request.forget_old_version = forget;
    const Sidelock__V1__PodsResponse *response =
        ask_within(&query, "Pods", &request.base, PODS_PATIENCE);
    if (response) {
        report_set_pods(query.report, response);
    } else if (query.channel.method_unknown) {
        query.result = FAIL(SIDELOCK_UNAVAILABLE,
                            "this pod's sidecar is of version 0.1, which keeps no roster of pods; "
                            "upgrade it, or ask in a pod that has 0.2 or later");
    }
    sidelock_pods_report *pods = end(&query);
    if (report) {
        *report = pods;
    } else {
        sidelock_free(pods);
    }
    return query.result;
}

sidelock_result sidelock_pods(sidelock *handle, sidelock_pods_report **report)
{
    return ask_for_pods(handle, false, report);
}

sidelock_result sidelock_forget_old_version(sidelock *handle, sidelock_pods_report **report)
{
    return ask_for_pods(handle, true, report);
}

sidelock_result sidelock_diagnose(sidelock *handle, sidelock_diagnosis **report)
{
    struct query query;
    begin(&query, handle, report != NULL);
    Sidelock__V1__DiagnoseRequest request = SIDELOCK__V1__DIAGNOSE_REQUEST__INIT;
    const Sidelock__V1__DiagnoseResponse *response =
        ask_within(&query, "Diagnose", &request.base, DIAGNOSE_PATIENCE);
    if (response) {
        report_set_findings(query.report, response);
    }
    sidelock_diagnosis *diagnosis = end(&query);
    if (report) {
        *report = diagnosis;
    }
    return query.result;
}
