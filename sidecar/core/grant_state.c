/* Makes a grant, changes its state and ends it, and keeps track of its operation. */
#include "sidecar/core/back_off.h"
#include "sidecar/core/grant_parts.h"
#include "sidecar/core/lock.h"
#include "sidecar/core/queue.h"
#include "sidecar/core/reentry.h"
#include "sidecar/process/must.h"

#define CLOSED_GRANT_SIZE                                                                          \
    (sizeof(struct grant) + sizeof(struct limits) + sizeof(struct lock) + sizeof(struct operation))

static bool owes_release(enum grant_state state)
{
    return state == GRANT_RELEASING || state == GRANT_SPARE;
}

void grant_set_state(struct core *core, struct grant *grant, enum grant_state state)
{
    core->stats.releasing += owes_release(state) - owes_release(grant->state);
    int closing = (state == GRANT_CLOSED) - (grant->state == GRANT_CLOSED);
    core->stats.closed += closing;
    /* The runner's name is in memory twice while the success is being written back. */
    const struct success *success = grant_success(grant);
    core->closed_memory +=
        (size_t)closing * (CLOSED_GRANT_SIZE + grant->lock->name_size +
                           (success ? sizeof *success + 2 * (size_t)success->runner_size : 0));
    bool moves = lock_rank(state) != lock_rank(grant->state);
    grant->state = state;
    if (moves) {
        lock_remove_grant(grant);
        lock_add_grant(grant);
    }
    if (!grant_is_held(grant)) {
        reentry_remove(core, grant->reentry);
        grant->reentry = NULL;
    }
}

void grant_review_leases(struct core *core, struct grant *grant)
{
    LIST_EACH (link, &grant->claims) {
        task_soon(&core->schedule, &CONTAINER_OF(link, struct claim, link)->lease->task);
    }
}

struct grant *grant_unlink_claim(struct claim *claim)
{
    struct grant *grant = claim->grant;
    list_remove(&claim->link);
    claim->grant = NULL;
    return grant;
}

struct grant *grant_make(struct lock *lock, struct grant_id id, uint32_t capacity)
{
    struct grant *grant = must_allocate(malloc(sizeof *grant));
    *grant = (struct grant){
        .lock = lock, .id = id, .place = id.serial, .capacity = capacity, .state = GRANT_NEW};
    task_init(&grant->task, TASK_GRANT);
    list_init(&grant->claims);
    lock_retain(lock);
    lock_add_grant(grant);
    return grant;
}

void grant_free_if_unused(struct core *core, struct grant *grant)
{
    if (!grant->operation && list_empty(&grant->claims)) {
        lock_remove_grant(grant);
        lock_put(core, grant->lock);
        core->successes -= grant_success(grant) != NULL;
        free(grant_success(grant));
        free(grant->limits);
        free(grant);
    }
}

void grant_end(struct core *core, struct grant *grant, enum grant_state state)
{
    grant_review_leases(core, grant);
    if (grant_is_held(grant)) {
        queue_stir(core, grant->lock);
    }
    grant_set_state(core, grant, state);
    task_cancel(&core->schedule, &grant->task);
    grant_free_if_unused(core, grant);
}

void grant_forget(struct core *core, struct grant *grant, bool unanswered)
{
    if (unanswered) {
        free(grant->operation);
        core->operations--;
        grant->operation = NULL;
    }
    grant_end(core, grant, GRANT_ENDED);
}

/* --- Operations --- */

struct operation *grant_operation(struct core *core, struct grant *grant, enum store_verb verb,
                                  struct text note, store_done_fn *done, nanos now)
{
    MUST(!grant->operation);
    grant->operation = must_allocate(malloc(sizeof *grant->operation + note.size));
    core->operations++;
    *grant->operation = (struct operation){
        .op = {.verb = verb,
               .name = lock_name(grant->lock),
               .id = grant->id,
               .place = grant->place,
               .capacity = grant->capacity,
               .note = {grant->operation->note, note.size},
               .submitted_at = now,
               .done = done},
        .core = core,
        .grant = grant,
    };
    memcpy(grant->operation->note, note.data, note.size);
    return grant->operation;
}

void grant_submit(struct operation *operation)
{
    struct store *store = operation->core->store;
    store->submit(store, &operation->op);
}

struct grant *grant_answered(struct operation *operation)
{
    struct core *core = operation->core;
    struct grant *grant = operation->grant;
    bool was_asking = operation->op.verb == STORE_ACQUIRE;
    grant->operation = NULL;
    free(operation);
    core->operations--;
    if (grant_has_ended(grant)) {
        grant_free_if_unused(core, grant);
        return NULL;
    }
    task_soon(&core->schedule, &grant->task);
    return was_asking && !grant_is_asking(grant) ? NULL : grant;
}

struct operation *grant_begin_write(struct core *core, struct grant *grant, enum store_verb verb,
                                    struct text note, store_done_fn *done, nanos now)
{
    bool is_news = !grant_has_written(grant, ~0U);
    grant->unconfirmed |= grant->unsent | UNWRITTEN_CHANGE;
    grant->unsent = 0;
    grant->write_at = NEVER;
    struct operation *operation = grant_operation(core, grant, verb, note, done, now);
    operation->op.is_news = is_news;
    operation->op.token = grant->token;
    return operation;
}

void grant_retry_later(struct core *core, struct grant *grant, nanos now)
{
    grant->failures += grant->failures < UINT8_MAX;
    /* If a write-back was asked for meanwhile, Redis is answering again, so there is no need to
     * back off. */
    nanos wanted_at =
        grant_is_held(grant) && grant->unsent & UNWRITTEN_ALL ? grant->write_at : NEVER;
    grant->write_at = clock_min(wanted_at, now + back_off(core, grant->failures));
}
