/* Releases a grant, retries the release, and remembers a lock that stays closed afterwards. */
#include <stdlib.h>

#include "sidecar/core/grant_parts.h"
#include "sidecar/core/queue.h"
#include "sidecar/core/terms.h"

static bool keeps_closed(const struct grant *grant, nanos now)
{
    return (grant->state == GRANT_RELEASING || grant->state == GRANT_CLOSED) && grant->limits &&
           grant->limits->closed_until > now;
}

bool grant_needs_its_key(const struct grant *grant, nanos now)
{
    return grant_is_held(grant) || grant->state == GRANT_SPARE || keeps_closed(grant, now);
}

bool grant_can_remember_closed(const struct core *core)
{
    size_t most = core->config.closed_memory_max;
    return core->stats.closed < CORE_CLOSED_MAX && (most == 0 || core->closed_memory < most);
}

void grant_release_again(struct core *core, struct grant *grant, nanos at)
{
    grant_set_state(core, grant, GRANT_RELEASING);
    grant->write_at = at;
    task_soon(&core->schedule, &grant->task);
}

/* The grant is remembered for as long as its lock is closed, so that it can be written back if
 * Redis forgets it. */
static void close_lock(struct core *core, struct grant *grant, nanos now)
{
    /* The leases have their answer, whatever becomes of a later write-back. */
    grant_review_leases(core, grant);
    LIST_EACH (link, &grant->claims) {
        grant_unlink_claim(CONTAINER_OF(link, struct claim, link));
    }
    grant_set_state(core, grant, GRANT_CLOSED);
    grant->unconfirmed = grant->failures = 0;
    if (grant_success(grant)) {
        grant_success(grant)->is_confirmed = true;
    }
    if (grant->unsent) {
        grant_release_again(core, grant, now);
    }
}

static void released(struct store_op *op, const struct store_result *result, nanos now)
{
    struct operation *operation = CONTAINER_OF(op, struct operation, op);
    struct core *core = operation->core;
    struct grant *grant = grant_answered(operation);
    if (grant) {
        queue_note_released(core, grant->lock,
                            result->outcome == STORE_DONE ? result->retry_after : 0, now);
    }
    if (grant && result->outcome == STORE_FAILED) {
        grant_retry_later(core, grant, now);
    } else if (grant && result->outcome == STORE_DONE && keeps_closed(grant, now) &&
               grant_can_remember_closed(core)) {
        close_lock(core, grant, now);
    } else if (grant) {
        /* After a failure, GONE proves nothing, as our own earlier attempt may have removed the
         * grant. */
        grant_end(core, grant,
                  result->outcome == STORE_GONE && grant->failures == 0 ? GRANT_MISSED
                                                                        : GRANT_ENDED);
    }
    core_run(core, now);
}

static void send_release(struct core *core, struct grant *grant, nanos now)
{
    const struct success *success = keeps_closed(grant, now) ? grant_success(grant) : NULL;
    struct text runner =
        success ? (struct text){success->runner, success->runner_size} : text_of("");
    struct operation *operation =
        grant_begin_write(core, grant, STORE_RELEASE, runner, released, now);
    operation->op.succeeded_at = success ? success->at : 0;
    operation->op.restore = success && !success->is_confirmed;
    operation->op.count = grant->custody != CUSTODY_NOBODY;
    operation->op.keep = keeps_closed(grant, now) ? grant->limits->closed_until - now : 0;
    grant_submit(operation);
    if (grant->token != 0) {
        queue_note_releasing(core, grant, now);
    }
}

void grant_begin_release(struct core *core, struct grant *grant, bool has_crashed, nanos now)
{
    bool was_revoked = grant->state == GRANT_LOST && grant->loss == CORE_LOSS_REVOKED;
    grant_set_state(core, grant, GRANT_RELEASING);
    grant->failures = 0;
    grant->write_at = now;
    grant->retry_until = clock_max(grant->end, now + core->config.ttl);
    struct limits *limits = grant->limits;
    if (limits) {
        grant->retry_until =
            clock_max(grant->retry_until + limits->crash_delay, limits->closed_until);
        if (grant->custody == CUSTODY_NOBODY || was_revoked) {
            limits->closed_until = 0;
        } else if (has_crashed) {
            limits->closed_until = clock_max(limits->closed_until, now + limits->crash_delay);
        }
    }
    task_soon(&core->schedule, &grant->task);
}

void grant_release(struct core *core, struct grant *grant, nanos now)
{
    if (grant->state == GRANT_NEW && !grant->operation) {
        grant_end(core, grant, GRANT_ENDED);
    } else {
        grant_begin_release(core, grant, false, now);
    }
}

void grant_take_back(struct core *core, struct grant *grant, nanos now)
{
    struct grant *copy = grant_make(grant->lock, grant->id, grant->capacity);
    copy->place = grant->place;
    grant_begin_release(core, copy, false, now);
    grant_begin_release(core, grant, false, now);
}

void grant_note_success(struct core *core, struct grant *grant, struct success *success,
                        nanos until)
{
    if (grant_success(grant)) {
        free(success);
        return;
    }
    grant->limits = grant->limits ? grant->limits : limits_copy(&(struct limits){.end = NEVER});
    grant->limits->success = success;
    grant->limits->closed_until = clock_max(grant->limits->closed_until, until);
    core->successes++;
}

void grant_adopt_success(struct core *core, struct lock *lock, const struct store_holder *runner,
                         struct success *success, nanos until)
{
    struct grant *grant = grant_make(lock, runner->id, CAPACITY_EXCLUSIVE);
    grant->token = runner->token;
    grant->retry_until = until;
    grant_note_success(core, grant, success, until);
    grant_set_state(core, grant, GRANT_CLOSED);
    task_soon(&core->schedule, &grant->task);
}

static void review_release(struct core *core, struct grant *grant, nanos now)
{
    if (grant->failures > 0 && now >= grant->retry_until) {
        grant_end(core, grant, GRANT_ENDED);
    } else if (now >= grant->write_at) {
        task_at(&core->schedule, &grant->task, NEVER);
        send_release(core, grant, now);
    } else {
        task_at(&core->schedule, &grant->task, grant->write_at);
    }
}

void grant_review_ending(struct core *core, struct grant *grant, nanos now)
{
    if (grant->state == GRANT_CLOSED && keeps_closed(grant, now)) {
        task_at(&core->schedule, &grant->task, grant->limits->closed_until);
    } else if (grant->state == GRANT_CLOSED) {
        grant_end(core, grant, GRANT_ENDED);
    } else if (grant->state == GRANT_SPARE && now < grant->write_at) {
        task_at(&core->schedule, &grant->task, grant->write_at);
    } else if (grant->state == GRANT_SPARE) {
        grant_release(core, grant, now);
    } else if (grant->state == GRANT_RELEASING && !grant->operation) {
        review_release(core, grant, now);
    } else {
        task_at(&core->schedule, &grant->task, NEVER);
    }
}
