#include "sidecar/service/deadlocks.h"

#include <stdio.h>

#include "sidecar/deadlock/search.h"
#include "sidecar/process/log.h"
#include "sidecar/process/must.h"

enum {
    LOGGED_STEPS_MAX = 8
};

static Sidelock__V1__DeadlockStep *message_step(struct arena *arena,
                                                const struct deadlock_step *step)
{
    Sidelock__V1__DeadlockStep *message = message_allocate(arena, 1, sizeof *message);
    *message = (Sidelock__V1__DeadlockStep)SIDELOCK__V1__DEADLOCK_STEP__INIT;
    message->identity = message_text(arena, step->identity);
    message->client = message_text(arena, step->client);
    message->owner = message_text(arena, step->owner);
    message->holds = message_text(arena, step->holds);
    message->waits_for = message_text(arena, step->waits_for);
    return message;
}

static void searched(void *argument, struct search *search, nanos now)
{
    (void)now;
    struct inspection *inspection = argument;
    struct inquiry *inquiry = &inspection->inquiry;
    Sidelock__V1__Lock *lock = inspection->response.lock;
    struct deadlock_step steps[GRAPH_LOCKS_MAX];
    lock->n_deadlock = search_first_deadlock(search, steps);
    lock->deadlock =
        message_allocate(&inquiry->arena, lock->n_deadlock, sizeof(Sidelock__V1__DeadlockStep *));
    for (size_t i = 0; i < lock->n_deadlock; i++) {
        lock->deadlock[i] = message_step(&inquiry->arena, &steps[i]);
    }
    search_free(search);
    inquiry_reply(inquiry, &inspection->response.base);
    inquiry_put(inquiry);
}

void deadlocks_inspect(struct inspection *inspection, struct text name)
{
    struct inquiry *inquiry = &inspection->inquiry;
    if (inquiry->rpc && inquiry_grow(inquiry, SEARCH_MEMORY_MAX / INQUIRY_COST_PER_NAME)) {
        inquiry->answer_so_far = &inspection->response.base;
        inquiry->references++;
        search_start(inquiry->service->store, &name, 1, searched, inspection, clock_now());
    }
}

void deadlocks_log(void *context, const struct deadlock_step *steps, size_t count)
{
    (void)context;
    char *cycle = NULL;
    size_t size;
    FILE *out = must_allocate(open_memstream(&cycle, &size));
    for (size_t i = 0; i < count && i < LOGGED_STEPS_MAX; i++) {
        const struct deadlock_step *step = &steps[i];
        fprintf(out, "%s%.*s (client '%.*s', owner '%.*s') holds '%.*s' and waits for '%.*s'",
                i > 0 ? "; " : "", TEXT_ARGS(step->identity), TEXT_ARGS(step->client),
                TEXT_ARGS(step->owner), TEXT_ARGS(step->holds), TEXT_ARGS(step->waits_for));
    }
    fputs(count > LOGGED_STEPS_MAX ? "; and so on" : "", out);
    fclose(out);
    log_warning("deadlock of %zu owners, which `sidelock revoke` on one of its names breaks: %s",
                count, (char *)must_allocate(cycle));
    free(cycle);
}
