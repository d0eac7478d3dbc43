/* The core's part in a roll call: it writes its grants to Redis again, and says when that is
 * done. */
#include "sidecar/core/grant.h"
#include "sidecar/core/lock.h"
#include "sidecar/core/queue.h"

/* The writes are sent a little faster than Redis can run them. Redis is thus never idle, and no
 * long backlog builds up. */
#define WRITE_BACK_SPACING (5 * MICROSECOND)

static bool has_name(const struct store_names *names, const struct lock *lock)
{
    return !names || names->has(names->argument, lock_name(lock));
}

void core_write_back(struct core *core, const struct store_names *names, nanos now)
{
    nanos at = now;
    for (struct lock *lock = NULL; (lock = lock_next(core, lock));) {
        if (!has_name(names, lock)) {
            continue;
        }
        for (struct grant *grant = NULL; (grant = lock_next_grant(lock, grant));) {
            if (grant_needs_its_key(grant, now)) {
                grant_rewrite(core, grant, UNWRITTEN_ALL,
                              clock_min(at, now + core->config.ttl / 6));
                at += WRITE_BACK_SPACING;
            }
        }
        queue_stir(core, lock);
    }
    core_run(core, now);
}

/* Whether a holder may be at work under this lock without Redis knowing. A lost grant is not
 * written back, so it is at risk until its holder has stopped. */
static bool is_at_risk(struct lock *lock, const struct store_names *names, bool counts_all_held,
                       nanos now)
{
    for (struct grant *grant = NULL; (grant = lock_next_grant(lock, grant));) {
        bool is_unconfirmed = counts_all_held ? grant_is_held(grant)
                                              : grant_needs_its_key(grant, now) &&
                                                    !grant_has_written(grant, UNWRITTEN_ALL);
        if (is_unconfirmed || grant->state == GRANT_LOST) {
            return has_name(names, lock);
        }
    }
    return false;
}

/* This is called repeatedly while the write-back works through the names. So each search begins
 * where the last search ended, and wraps round. */
static bool has_grant_at_risk(struct core *core, const struct store_names *names,
                              bool counts_all_held, nanos now)
{
    if (now < core->abandoned_until) {
        return true;
    }
    struct lock *start = lock_from(core, (struct text){core->at_risk.name, core->at_risk.size});
    struct lock *lock = start;
    do {
        if (lock && is_at_risk(lock, names, counts_all_held, now)) {
            core->at_risk.size = lock->name_size;
            memcpy(core->at_risk.name, lock->name, lock->name_size);
            return true;
        }
        lock = lock_next(core, lock);
    } while (lock != start);
    return false;
}

bool core_is_written_back(struct core *core, const struct store_names *names, nanos now)
{
    return !has_grant_at_risk(core, names, false, now);
}

bool core_leaves_nothing(struct core *core, nanos now)
{
    return !has_grant_at_risk(core, NULL, true, now);
}
