#include "sidecar/core/hand_over.h"

#include "sidecar/core/grant.h"
#include "sidecar/core/lock.h"
#include "sidecar/core/queue.h"
#include "sidecar/core/wait.h"

static bool may_keep(const struct grant *grant, nanos now)
{
    const struct queue *queue = grant->lock->queue;
    return !(queue && queue_first(queue)) && grant_may_be_spare(grant, now);
}

static void give(struct core *core, struct grant *grant, struct waiter *successor, nanos now)
{
    grant_hand_over(core, grant, grant->token + 1);
    queue_note_hand_over(grant, now);
    wait_take(core, successor->lease, grant, now);
}

bool hand_over_released(struct core *core, struct claim *claim, nanos now)
{
    struct grant *grant = claim->grant;
    struct waiter *successor = queue_successor(claim->lock, grant->capacity);
    if (!grant_may_hand_over(core, grant, now) || !(successor || may_keep(grant, now))) {
        return false;
    }
    grant_vacate(core, claim);
    if (successor) {
        give(core, grant, successor, now);
    } else {
        grant_make_spare(core, grant, now);
    }
    return true;
}

void hand_over_unwanted(struct core *core, struct grant *grant, nanos now)
{
    (may_keep(grant, now) ? grant_make_spare : grant_release)(core, grant, now);
}

bool hand_over_spares(struct core *core, struct queue *queue, nanos now)
{
    bool releases = false;
    for (struct grant *spare; queue_first(queue) && (spare = lock_spare(queue->lock));) {
        struct waiter *successor = queue_successor(queue->lock, spare->capacity);
        if (successor && grant_may_be_spare(spare, now) &&
            lock_admits(queue->lock, spare->capacity)) {
            give(core, spare, successor, now);
        } else {
            grant_release(core, spare, now);
            releases = true;
        }
    }
    return releases;
}
