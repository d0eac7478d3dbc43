#include "sidecar/store/quorum.h"

#include <stdio.h>

#include "sidecar/process/must.h"
#include "sidecar/store/poll.h"

struct listeners {
    struct store_listener *each[STORE_REDLOCK_SERVERS_MAX];
};

static struct store_listener *listen(struct store *store, struct text name, store_news_fn *heard,
                                     void *argument)
{
    const struct quorum *quorum = CONTAINER_OF(store, struct quorum, store);
    struct listeners *listeners = must_allocate(malloc(sizeof *listeners));
    for (unsigned i = 0; i < quorum->count; i++) {
        struct store *server = &quorum->servers[i]->store;
        listeners->each[i] = server->listen(server, name, heard, argument);
    }
    return (struct store_listener *)listeners;
}

static void unlisten(struct store *store, struct store_listener *listener)
{
    const struct quorum *quorum = CONTAINER_OF(store, struct quorum, store);
    struct listeners *listeners = (struct listeners *)listener;
    for (unsigned i = 0; i < quorum->count; i++) {
        struct store *server = &quorum->servers[i]->store;
        server->unlisten(server, listeners->each[i]);
    }
    free(listeners);
}

static void submit(struct store *store, struct store_op *op)
{
    poll_begin(CONTAINER_OF(store, struct quorum, store), op);
}

void quorum_init(struct quorum *quorum)
{
    quorum->store = (struct store){submit, listen, unlisten};
    list_init(&quorum->renewals.waiting);
    list_init(&quorum->others.waiting);
    quorum->majority = quorum->count / 2 + 1;
}

bool quorum_has_duplicate(struct quorum *quorum)
{
    for (unsigned i = 0; i < quorum->count && !quorum->has_duplicate; i++) {
        const char *run_id = server_run_id(quorum->servers[i]);
        const char *address = redis_describe(quorum->servers[i]->redis);
        for (unsigned j = 0; j < i && !quorum->has_duplicate; j++) {
            const char *other = redis_describe(quorum->servers[j]->redis);
            if (strcmp(address, other) == 0 ||
                (run_id[0] != '\0' && strcmp(run_id, server_run_id(quorum->servers[j])) == 0)) {
                snprintf(quorum->duplicate_message, sizeof quorum->duplicate_message,
                         "%s and %s are the same server, which would vote twice; --redlock needs "
                         "independent servers",
                         other, address);
                quorum->has_duplicate = true;
            }
        }
    }
    return quorum->has_duplicate;
}

static int compare_statuses(const void *a, const void *b)
{
    const struct store_status *left = a;
    const struct store_status *right = b;
    if (left->state != right->state) {
        return left->state < right->state ? -1 : 1;
    }
    return (left->settling_for > right->settling_for) - (left->settling_for < right->settling_for);
}

void quorum_status(struct quorum *quorum, struct store_status *status)
{
    struct store_status each[STORE_REDLOCK_SERVERS_MAX];
    struct store_status total = {.topology = "redlock"};
    for (unsigned i = 0; i < quorum->count; i++) {
        server_status(quorum->servers[i], &each[i]);
        size_t used = strlen(total.address);
        snprintf(total.address + used, sizeof total.address - used, "%s%s", i ? " " : "",
                 each[i].address);
        total.epochs += each[i].epochs;
        total.awaited = each[i].awaited > total.awaited ? each[i].awaited : total.awaited;
        total.is_refusing |= each[i].is_refusing;
        for (int state = 0; state < STORE_STATES; state++) {
            total.primaries[state] += each[i].primaries[state];
        }
        total.password.is_refused |= each[i].password.is_refused;
        if (i == 0 || each[i].password.since < total.password.since) {
            total.password.since = each[i].password.since;
        }
        total.reconnects += each[i].reconnects;
        total.latency.seconds += each[i].latency.seconds;
        for (int bucket = 0; bucket <= HISTOGRAM_BOUNDS; bucket++) {
            total.latency.counts[bucket] += each[i].latency.counts[bucket];
        }
    }
    qsort(each, quorum->count, sizeof *each, compare_statuses);
    const struct store_status *deciding = &each[quorum->majority - 1];
    total.state = deciding->state;
    total.is_refusing &= total.state == STORE_UNAVAILABLE;
    total.settling_for = deciding->settling_for;
    memcpy(total.message, deciding->message, sizeof total.message);
    *status = total;
}
