#include "sidecar/core/tries.h"

#include "sidecar/core/grant.h"
#include "sidecar/core/lock.h"
#include "sidecar/core/queue.h"
#include "sidecar/core/reentry.h"
#include "sidecar/process/must.h"

enum {
    /* With this many operations under way, a flood of leases must not multiply them. */
    OPERATIONS_MAX = 4096,
};

struct tries {
    struct lease *lease;
    char *failure; /* of the earliest name that had one */
    size_t failed_at;
    struct grant *unanswered[]; /* for each claim, or NULL */
};

static bool is_asking(const struct grant *grant)
{
    return grant && grant->operation && grant->operation->op.verb == STORE_ACQUIRE;
}

static bool may_be_free(struct core *core, struct lock *lock, const struct lease *lease, nanos now)
{
    const struct queue *queue = lock->queue;
    return !(queue && (queue->waiter_count > 0 || now < queue->paused_until)) &&
           lock_admits(lock, lease->wait->terms.capacity) && !reentry_find(core, lock, lease, 0) &&
           !is_asking(lock_previous_grant(lock, NULL));
}

static void answered(struct store_op *op, const struct store_result *result, nanos now)
{
    const struct operation asked = *CONTAINER_OF(op, struct operation, op);
    struct core *core = asked.core;
    struct grant *grant = grant_answered(CONTAINER_OF(op, struct operation, op));
    if (!grant) {
        core_run(core, now);
        return;
    }
    struct lease *lease = asked.claim->lease;
    struct tries *tries = lease->wait->tries;
    size_t index = (size_t)(asked.claim - lease->claims);
    tries->unanswered[index] = NULL;
    grant_note_answer(core, grant, &asked, result, now);
    /* It is held from this moment, so that it is written back if Redis forgets it. */
    if (result->outcome == STORE_GRANTED && lock_admits(grant->lock, grant->capacity)) {
        grant_hold(core, grant, asked.op.submitted_at);
        grant_attach(core, grant, asked.claim, now);
        queue_stir(core, grant->lock);
    } else {
        grant_release(core, grant, now);
    }
    if (result->outcome == STORE_FAILED && index < tries->failed_at) {
        free(tries->failure);
        tries->failure = must_allocate(strdup(result->message));
        tries->failed_at = index;
    }
    task_soon(&core->schedule, &lease->task);
    core_run(core, now);
}

struct tries *tries_begin(struct core *core, struct lease *lease, nanos now)
{
    size_t count = lease->claim_count;
    bool is_worthwhile = count > 1 && core->operations + count <= OPERATIONS_MAX;
    for (size_t i = 0; i < count && is_worthwhile; i++) {
        is_worthwhile = may_be_free(core, lease->claims[i].lock, lease, now);
    }
    if (!is_worthwhile) {
        return NULL;
    }
    struct tries *tries = must_allocate(malloc(sizeof *tries + count * sizeof(struct grant *)));
    *tries = (struct tries){.lease = lease, .failed_at = count};
    for (size_t i = 0; i < count; i++) {
        struct grant *grant = grant_new(core, lease->claims[i].lock, lease->wait->terms.capacity);
        struct operation *operation =
            grant_operation(core, grant, STORE_ACQUIRE, text_of(""), answered, now);
        operation->claim = &lease->claims[i];
        operation->terms = lease->wait->waiter.terms;
        operation->op.ttl = core->config.ttl;
        tries->unanswered[i] = grant;
        grant_submit(operation);
    }
    return tries;
}

static size_t first_lacking(const struct lease *lease)
{
    size_t index = 0;
    while (index < lease->claim_count && lease->claims[index].grant) {
        index++;
    }
    return index;
}

bool tries_are_open(const struct tries *tries)
{
    size_t index = first_lacking(tries->lease);
    return index < tries->lease->claim_count && tries->unanswered[index];
}

char *tries_take_failure(struct tries *tries)
{
    char *failure = tries->failed_at == first_lacking(tries->lease) ? tries->failure : NULL;
    tries->failure = failure ? NULL : tries->failure;
    return failure;
}

size_t tries_end(struct core *core, struct tries *tries, nanos now)
{
    struct lease *lease = tries->lease;
    size_t kept = first_lacking(lease);
    for (size_t i = kept; i < lease->claim_count; i++) {
        if (tries->unanswered[i]) {
            grant_take_back(core, tries->unanswered[i], now);
        } else if (lease->claims[i].grant) {
            grant_detach(core, &lease->claims[i], LEAVING_RELEASED, now);
        }
    }
    free(tries->failure);
    free(tries);
    return kept;
}
