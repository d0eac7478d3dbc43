/* Receipts, tokens and validities that two sessions ask a core to resume, between answers of the
 * store, releases and the passing of time. */
#include "sidecar/core/core.h"
#include "tests/fuzz/fuzz.h"

enum {
    STEPS_MAX = 64,
    NAMES = 3,
    SESSIONS = 2,
};

enum action {
    RESUME,
    ANSWER,
    WAIT,
    RELEASE,
    RECONNECT,
    ACTIONS,
};

/* The input is a row of these, each followed by its receipt. */
struct step {
    uint8_t action, choice, session, receipt_size;
    uint32_t capacity;
    uint64_t token;
    nanos held_until;
};

struct call {
    struct core_call core;
    const struct step *step;
    bool open;
};

struct run {
    struct store store;
    struct list operations;
    struct core *core;
    struct core_session *sessions[SESSIONS];
    struct step steps[STEPS_MAX];
    struct call calls[STEPS_MAX];
    nanos now;
};

static const struct text names[NAMES] = {{"a", 1}, {"b", 1}, {"c", 1}};
static const struct text clients[SESSIONS] = {{"0", 1}, {"1", 1}};

static void submit(struct store *store, struct store_op *op)
{
    MUST((op->verb == STORE_RENEW || op->verb == STORE_RELEASE) && "resuming takes no new lock");
    MUST(op->ttl >= 0 && op->keep >= 0);
    list_append(&CONTAINER_OF(store, struct run, store)->operations, &op->link);
}

static void heartbeat(void *owner, struct core_validity validity)
{
    (void)owner;
    MUST(validity.grace >= 0);
}

static void lost(void *owner, uint64_t lease_id, enum core_loss loss, nanos ends_at)
{
    (void)owner;
    MUST(lease_id > 0 && loss < CORE_LOSSES && ends_at < NEVER);
}

static void ended(void *owner, uint64_t lease_id, bool released)
{
    (void)owner;
    (void)released;
    MUST(lease_id > 0);
}

static void answered(struct core_call *core_call, const struct core_answer *answer)
{
    struct call *call = CONTAINER_OF(core_call, struct call, core);
    MUST(call->open);
    call->open = false;
    if (answer->result == CORE_OK) {
        MUST(answer->token == call->step->token && answer->token < UINT64_C(1) << 53);
    } else {
        MUST(answer->result != CORE_BUSY && strlen(answer->message) > 0);
    }
}

static void resume(struct run *run, size_t number, struct text receipt)
{
    const struct step *step = &run->steps[number];
    struct text chosen[NAMES];
    struct core_request request = {
        .lease_id = number + 1,
        .names = chosen,
        .owner = text_of(step->choice & 8 ? "owner" : ""),
        .capacity = step->capacity,
        .answer_by = NEVER,
        .crash_delay = step->choice & 16 ? 60 * SECOND : 0,
        .once = step->choice & 32 ? 60 * SECOND : 0,
        .value = text_of(step->choice & 64 ? "value" : ""),
        .resume = true,
        .receipt = receipt,
        .token = step->token,
        .held_until = step->held_until,
    };
    for (size_t i = 0; i < NAMES; i++) {
        if (step->choice & 1U << i) {
            chosen[request.name_count++] = names[i];
        }
    }
    run->calls[number] = (struct call){{answered}, step, true};
    core_acquire(run->sessions[step->session % SESSIONS], &request, &run->calls[number].core,
                 run->now);
}

static void answer_oldest(struct run *run, unsigned choice)
{
    static const enum store_outcome to_renew[] = {STORE_GRANTED, STORE_GONE, STORE_FAILED,
                                                  STORE_REVOKED};
    static const enum store_outcome to_release[] = {STORE_DONE, STORE_GONE, STORE_FAILED,
                                                    STORE_DONE};
    if (!list_empty(&run->operations)) {
        struct store_op *op = CONTAINER_OF(list_pop(&run->operations), struct store_op, link);
        const struct store_result result = {
            .outcome = (op->verb == STORE_RENEW ? to_renew : to_release)[choice % 4],
            .valid_from = op->submitted_at,
            .message = "failed",
        };
        op->done(op, &result, run->now);
    }
}

static void take_step(struct run *run, size_t number, struct text receipt)
{
    const struct step *step = &run->steps[number];
    size_t session = step->session % SESSIONS;
    switch (step->action % ACTIONS) {
    case RESUME:
        resume(run, number, receipt);
        break;
    case ANSWER:
        answer_oldest(run, step->choice);
        break;
    case WAIT:
        run->now += step->choice * (50 * MILLISECOND);
        break;
    case RELEASE:
        if (step->choice & 128) {
            core_note_success(run->sessions[session], step->choice % STEPS_MAX + 1, run->now);
        }
        core_release(run->sessions[session], step->choice % STEPS_MAX + 1, NULL, run->now);
        break;
    default:
        core_session_close(run->sessions[session], step->choice & 1, run->now);
        run->sessions[session] = core_session_open(run->core, clients[session], run);
    }
    while (core_next_deadline(run->core) <= run->now) {
        core_tick(run->core, run->now);
    }
}

/* No receipt lets two sessions hold a name in modes that conflict. */
static void check_exclusion(const struct run *run)
{
    struct {
        bool held;
        uint32_t capacity;
    } holds[NAMES][SESSIONS] = {0};
    struct core_lease_report lease;
    for (uint64_t cursor = 0; core_report_lease(run->core, &cursor, &lease, run->now);) {
        for (size_t i = 0; lease.state == CORE_LEASE_HELD && i < lease.name_count; i++) {
            int name = lease.names[i].data[0] - 'a', session = lease.client.data[0] - '0';
            holds[name][session].held = true;
            holds[name][session].capacity = lease.capacity;
            MUST(!holds[name][!session].held || (lease.capacity != CAPACITY_EXCLUSIVE &&
                                                 lease.capacity == holds[name][!session].capacity));
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct core_events events = {.heartbeat = heartbeat, .lost = lost, .ended = ended};
    const struct core_config config = {
        .ttl = 30 * SECOND, .instance = 9, .identity = text_of("pod")};
    struct run run = {.store.submit = submit, .now = 10 * SECOND};
    list_init(&run.operations);
    run.core = core_new(&config, &run.store, &events);
    for (size_t i = 0; i < SESSIONS; i++) {
        run.sessions[i] = core_session_open(run.core, clients[i], &run);
    }

    const uint8_t *end = data + size;
    for (size_t i = 0; i < STEPS_MAX && (size_t)(end - data) >= sizeof(struct step); i++) {
        memcpy(&run.steps[i], data, sizeof(struct step));
        data += sizeof(struct step);
        size_t receipt_size = (size_t)clock_min(run.steps[i].receipt_size, end - data);
        /* In memory of its own, so that ASan sees a read past the end. */
        char *receipt = memcpy(must_allocate(malloc(receipt_size)), data, receipt_size);
        data += receipt_size;
        take_step(&run, i, (struct text){receipt, receipt_size});
        free(receipt);
        check_exclusion(&run);
    }

    core_stop(run.core, run.now);
    core_free(run.core);
    for (size_t i = 0; i < STEPS_MAX; i++) {
        MUST(!run.calls[i].open);
    }
    return 0;
}
