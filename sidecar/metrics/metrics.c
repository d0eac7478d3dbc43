#include "sidecar/metrics/metrics.h"

#include <inttypes.h>

#include "sidecar/history/words.h"
#include "sidecar/metrics/http.h"
#include "sidecar/process/must.h"

struct metrics {
    struct metrics_sources sources;
    struct http_server *server;
    double start_time;
};

/* One series for each value of a label. No label ever carries a client's text. */
struct label {
    const char *name;
    const char *const *values;
    size_t count;
};

static const char *const state_names[STORE_STATES] = {
    [STORE_READY] = "ready",
    [STORE_CONNECTING] = "connecting",
    [STORE_SETTLING] = "settling",
    [STORE_UNAVAILABLE] = "unavailable",
};

static void write_heading(FILE *out, const char *name, const char *type, const char *help)
{
    fprintf(out, "# HELP sidelock_%s %s\n# TYPE sidelock_%s %s\n", name, help, name, type);
}

static void write_gauge(FILE *out, const char *name, double value, const char *help)
{
    write_heading(out, name, "gauge", help);
    fprintf(out, "sidelock_%s %.15g\n", name, value);
}

static void write_counter(FILE *out, const char *name, uint64_t value, const char *help)
{
    write_heading(out, name, "counter", help);
    fprintf(out, "sidelock_%s %" PRIu64 "\n", name, value);
}

static void write_labelled(FILE *out, const char *name, const char *type, struct label label,
                           const uint64_t *values, const char *help)
{
    write_heading(out, name, type, help);
    for (size_t i = 0; i < label.count; i++) {
        if (label.values[i]) {
            fprintf(out, "sidelock_%s{%s=\"%s\"} %" PRIu64 "\n", name, label.name, label.values[i],
                    values[i]);
        }
    }
}

/* `label` is empty, or a whole name="value". */
static void write_series(FILE *out, const char *name, const char *label,
                         const struct histogram *histogram)
{
    const char *comma = *label ? "," : "", *open = *label ? "{" : "", *close = *label ? "}" : "";
    uint64_t total = 0;
    for (int bucket = 0; bucket < HISTOGRAM_BOUNDS; bucket++) {
        total += histogram->counts[bucket];
        fprintf(out, "sidelock_%s_bucket{%s%sle=\"%g\"} %" PRIu64 "\n", name, label, comma,
                clock_seconds(histogram_bound(bucket)), total);
    }
    total += histogram->counts[HISTOGRAM_BOUNDS];
    fprintf(out, "sidelock_%s_bucket{%s%sle=\"+Inf\"} %" PRIu64 "\n", name, label, comma, total);
    fprintf(out, "sidelock_%s_sum%s%s%s %.15g\n", name, open, label, close, histogram->seconds);
    fprintf(out, "sidelock_%s_count%s%s%s %" PRIu64 "\n", name, open, label, close, total);
}

/* Without any group, there is no label. */
static void write_by_group(FILE *out, const char *name, const struct group_list *list,
                           const struct histogram *histograms, const char *help)
{
    write_heading(out, name, "histogram", help);
    for (size_t group = 0; group < list->count; group++) {
        char label[sizeof "group=\"*\"" + GROUP_PREFIX_SIZE_MAX];
        snprintf(label, sizeof label, "group=\"%.*s*\"", TEXT_ARGS(list->prefixes[group]));
        write_series(out, name, label, &histograms[group]);
    }
    write_series(out, name, list->count > 0 ? "group=\"other\"" : "", &histograms[list->count]);
}

static void write_locks(FILE *out, const struct core_stats *stats, const struct groups *groups)
{
    write_gauge(out, "sessions", stats->sessions, "Open sessions.");
    write_gauge(out, "leases_held", stats->held, "Leases that are held.");
    write_gauge(out, "waiters", stats->waiting, "Acquires that are waiting.");
    write_gauge(out, "deadlocked_holders", stats->deadlocked,
                "Holders of a lock whose owners are in a deadlock.");
    write_gauge(out, "releases_pending", stats->releasing,
                "Releases that Redis has not confirmed yet.");
    write_gauge(out, "closed_locks", stats->closed,
                "Closed locks and successes of jobs that it would write back.");
    write_labelled(out, "acquires_total", "counter",
                   (struct label){"result", words_results, CORE_RESULTS}, stats->acquires,
                   "Acquires that have ended, by result.");
    write_labelled(out, "losses_total", "counter",
                   (struct label){"reason", words_losses, CORE_LOSSES}, stats->losses,
                   "Leases that were taken from their holders, by reason.");
    write_counter(out, "hand_overs_total", stats->hand_overs,
                  "Locks passed to a local waiter without a round trip to Redis.");
    write_counter(out, "renewals_total", stats->renewals, "Renewals that Redis confirmed.");
    write_counter(out, "renewal_failures_total", stats->renewal_failures,
                  "Attempts to renew that failed.");
    write_by_group(out, "wait_seconds", groups->list, groups->waits,
                   "Time that an acquire took, however it ended.");
    write_by_group(out, "hold_seconds", groups->list, groups->holds,
                   "Time from a grant to the lease's end.");
}

static void write_redis(FILE *out, const struct store_status *status)
{
    const struct label by_state = {"state", state_names, STORE_STATES};
    uint64_t states[STORE_STATES];
    uint64_t primaries[STORE_STATES];
    for (enum store_state state = 0; state < STORE_STATES; state++) {
        states[state] = state == status->state;
        primaries[state] = status->primaries[state];
    }
    write_labelled(out, "redis_state", "gauge", by_state, states,
                   "1 for the state that Redis is in, and 0 for the others.");
    write_gauge(out, "redis_refusing", status->is_refusing,
                "1 while Redis answers, but no lock can be granted on it or on one of its shards.");
    write_labelled(out, "redis_servers", "gauge", by_state, primaries,
                   "A Cluster's primaries, or Redlock's servers, that are in each state.");
    write_gauge(out, "redis_settling_seconds", clock_seconds(status->settling_for),
                "The longest that the present pause in grants can still last.");
    write_counter(out, "redis_epochs_total", status->epochs,
                  "Times that Redis may have forgotten locks, as after a restart or failover.");
    write_gauge(out, "roll_call_awaited_pods", status->awaited,
                "Pods whose answer to a roll call grants are waiting for.");
    write_counter(out, "redis_reconnects_total", status->reconnects,
                  "Connections to Redis that were made again.");
    write_gauge(out, "redis_password_time_seconds", status->password.since,
                "When the password file was first read, or Redis accepted its last change.");
    write_gauge(out, "redis_password_refused", status->password.is_refused,
                "1 while Redis refuses the password that the file has changed to.");
    write_heading(out, "redis_latency_seconds", "histogram",
                  "Time that Redis took to answer a batch of operations.");
    write_series(out, "redis_latency_seconds", "", &status->latency);
}

static void write_page(void *context, FILE *out)
{
    const struct metrics *metrics = context;
    const struct metrics_sources *sources = &metrics->sources;
    write_heading(out, "build_info", "gauge", "The sidecar's version.");
    fputs("sidelock_build_info{version=\"" SIDELOCK_VERSION "\"} 1\n", out);
    write_gauge(out, "start_time_seconds", metrics->start_time, "When the sidecar started.");
    write_gauge(out, "connections", (double)rpc_server_connections(sources->server),
                "Clients connected to the socket.");
    write_counter(out, "calls_refused_total", rpc_server_refusals(sources->server),
                  "Calls refused at the limits on memory, connections and open calls.");
    write_locks(out, core_stats(sources->core), sources->groups);
    struct store_status status;
    store_status(sources->store, &status);
    write_redis(out, &status);
}

struct metrics *metrics_new(struct ev_loop *loop, const struct listen_address *address,
                            const struct metrics_sources *sources)
{
    struct metrics *metrics = must_allocate(calloc(1, sizeof *metrics));
    metrics->sources = *sources;
    metrics->start_time = ev_time();
    const struct http_page page = {.path = "/metrics",
                                   .content_type = "text/plain; version=0.0.4; charset=utf-8",
                                   .write = write_page,
                                   .context = metrics};
    metrics->server = http_server_new(loop, address, &page);
    if (!metrics->server) {
        free(metrics);
        return NULL;
    }
    return metrics;
}

void metrics_free(struct metrics *metrics)
{
    if (metrics) {
        http_server_free(metrics->server);
        free(metrics);
    }
}
