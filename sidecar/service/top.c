/* Top: the names with the most waiting and holding in this sidecar. */
#include "sidecar/process/must.h"
#include "sidecar/service/handlers.h"
#include "sidecar/service/messages.h"

enum {
    TOP_NAMES_DEFAULT = 10,
    TOP_NAME_COST = 4 * NAME_SIZE_MAX, /* in two lists, and then in the answer */
};

struct views {
    struct top_view waited, held;
};

/* A lock that is stuck has ended nothing, so the history alone would miss it. */
static void add_ongoing(const struct core *core, struct views *views, nanos now)
{
    struct core_lease_report lease;
    for (uint64_t cursor = 0; core_report_lease(core, &cursor, &lease, now);) {
        if (lease.state != CORE_LEASE_LOST && !lease.is_resuming) {
            top_view_add_ongoing(lease.state == CORE_LEASE_HELD ? &views->held : &views->waited,
                                 lease.names, lease.name_count, lease.age);
        }
    }
}

static Sidelock__V1__TopName **describe(struct arena *arena, const struct top_view *view,
                                        size_t limit, size_t *count)
{
    *count = view->count < limit ? view->count : limit;
    Sidelock__V1__TopName **messages = message_allocate(arena, *count, sizeof(void *));
    for (size_t i = 0; i < *count; i++) {
        const struct ranked *from = &view->names[i];
        Sidelock__V1__TopName *to = messages[i] = message_allocate(arena, 1, sizeof *to);
        *to = (Sidelock__V1__TopName)SIDELOCK__V1__TOP_NAME__INIT;
        to->name = wire_from_text(from->name);
        to->total = message_duration(arena, from->tally.total);
        to->doubt = message_duration(arena, from->doubt);
        to->longest = message_duration(arena, from->tally.longest);
        to->count = from->tally.count;
        to->failed = from->tally.failed;
        to->ongoing = from->tally.ongoing;
    }
    return messages;
}

void handle_top(void *context, struct rpc_call *call, const ProtobufCMessage *request)
{
    struct service *service = context;
    uint32_t wanted = ((const Sidelock__V1__TopRequest *)request)->limit;
    wanted = wanted < SERVICE_TOP_MAX ? wanted : SERVICE_TOP_MAX;
    size_t limit = service_page_size(service, wanted ? wanted : TOP_NAMES_DEFAULT, TOP_NAME_COST);

    nanos now = clock_now();
    struct views *views = must_allocate(calloc(1, sizeof *views));
    add_ongoing(service->core, views, now);
    top_look(&service->most_waited, &views->waited, now);
    top_look(&service->most_held, &views->held, now);

    struct arena arena;
    arena_init(&arena, SIZE_MAX);
    Sidelock__V1__TopResponse response = SIDELOCK__V1__TOP_RESPONSE__INIT;
    response.period = message_duration(&arena, views->held.period);
    response.waited = describe(&arena, &views->waited, limit, &response.n_waited);
    response.held = describe(&arena, &views->held, limit, &response.n_held);
    rpc_reply(call, &response.base);
    arena_reset(&arena);
    top_view_clear(&views->waited);
    top_view_clear(&views->held);
    free(views);
}
