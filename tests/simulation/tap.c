#include "tests/simulation/tap.h"

#include "sidecar/process/must.h"
#include "tests/simulation/audit.h"
#include "tests/simulation/probe.h"
#include "tests/simulation/sidecar.h"
#include "tests/simulation/successes.h"

#include <inttypes.h>

struct operation {
    struct store_op copy;
    struct store_op *original;
    struct sidecar *sidecar;
};

struct listening {
    struct store_listener *listener;
    struct sidecar *sidecar;
    struct text name;
    store_news_fn *heard;
    void *argument;
};

static bool is_audited(const struct store_op *op)
{
    return op->verb <= STORE_RELEASE && !probe_owns(op->name);
}

static void done(struct store_op *copy, const struct store_result *result, nanos now)
{
    static const char *const verbs[] = {"acquire", "renew",   "release",  "inspect",
                                        "revoke",  "blocked", "blockages"};
    static const char *const outcomes[] = {"granted", "busy",    "done",  "gone",
                                           "revoked", "invalid", "failed"};
    struct operation *operation = CONTAINER_OF(copy, struct operation, copy);
    struct sidecar *sidecar = operation->sidecar;
    struct store_op *op = operation->original;
    free(operation);
    sidecar->operations--;
    if (sidecar->core) {
        TRACE(&sidecar->fleet->schedule, "pod %u hears of %s %.*s #%" PRIu64 ": %s %s",
              sidecar->pod->number, verbs[op->verb], TEXT_ARGS(op->name), op->id.serial,
              outcomes[result->outcome], result->outcome == STORE_FAILED ? result->message : "");
    }
    if (sidecar->core && is_audited(op)) {
        audit_result(sidecar, op, result);
    }
    if (sidecar->core && !probe_owns(op->name)) {
        successes_note_result(sidecar, op, result);
    }
    op->done(op, result, now);
    sidecar_set_timer(sidecar);
}

static void submit(struct store *tap, struct store_op *op)
{
    struct sidecar *sidecar = CONTAINER_OF(tap, struct sidecar, tap);
    if (is_audited(op)) {
        audit_operation(sidecar, op);
    }
    struct operation *operation = must_allocate(malloc(sizeof *operation));
    *operation = (struct operation){*op, op, sidecar};
    operation->copy.done = done;
    sidecar->operations++;
    sidecar->store->submit(sidecar->store, &operation->copy);
}

static void pass_on_news(void *argument, enum store_news news, uint64_t serial,
                         const struct store_result *granted, nanos now)
{
    const struct listening *listening = argument;
    struct sidecar *sidecar = listening->sidecar;
    if (granted && !probe_owns(listening->name)) {
        TRACE(&sidecar->fleet->schedule, "pod %u hears of a hand-over of %.*s #%" PRIu64,
              sidecar->pod->number, TEXT_ARGS(listening->name), serial);
        audit_hand_over(sidecar, listening->name, serial, granted);
    }
    listening->heard(listening->argument, news, serial, granted, now);
    sidecar_set_timer(listening->sidecar);
}

static struct store_listener *start_listening(struct store *tap, struct text name,
                                              store_news_fn *heard, void *argument)
{
    struct sidecar *sidecar = CONTAINER_OF(tap, struct sidecar, tap);
    struct listening *listening = schedule_allocate(&sidecar->fleet->schedule, sizeof *listening);
    *listening = (struct listening){NULL, sidecar, schedule_keep(&sidecar->fleet->schedule, name),
                                    heard, argument};
    listening->listener = sidecar->store->listen(sidecar->store, name, pass_on_news, listening);
    sidecar->listeners++;
    return (struct store_listener *)listening;
}

static void stop_listening(struct store *tap, struct store_listener *listener)
{
    struct sidecar *sidecar = CONTAINER_OF(tap, struct sidecar, tap);
    sidecar->listeners--;
    sidecar->store->unlisten(sidecar->store, ((struct listening *)listener)->listener);
}

const struct store tap_store = {submit, start_listening, stop_listening};
