#include "sidecar/trust/trust.h"

#include "sidecar/trust/steps.h"

void trust_init(struct trust *trust, const struct trust_config *config, struct memory *memory,
                uint64_t seed)
{
    *trust = (struct trust){
        .config = config,
        .memory = memory,
        .source = memory_add_source(memory),
        .random = seed,
        .place = memory->slot_count > 1 ? PLACE_UNKNOWN : 0,
        .former_place = PLACE_NONE,
    };
}

void trust_end(struct trust *trust)
{
    trust->source->scope.end = 0;
    memory_release_source(trust->source);
}

void trust_connected(struct trust *trust, enum trust_identity identity, nanos now)
{
    if (trust->state == TRUST_LEFT) {
        return;
    }
    trust->state = TRUST_UNCHECKED;
    trust_set_serving(trust, true, now);
    trust->identity = identity;
    trust->check_at = trust->waiting_since = now;
    bool was_seen = trust->epoch != 0;
    if (was_seen && (trust->is_anonymous || identity != TRUST_IDENTITY_SHOWN)) {
        trust->doubt = CAUSE_CONNECTION;
    }
}

void trust_disconnected(struct trust *trust)
{
    trust->state = trust->state == TRUST_LEFT ? TRUST_LEFT : TRUST_AWAY;
    trust->doubt = trust->doubt == CAUSE_MOVED ? CAUSE_NONE : trust->doubt;
    trust->is_checking = false;
    trust->look = LOOK_NONE;
    trust->checked_from = trust->watching_since = trust->look_failed_at = 0;
    trust->failures = trust->stale_count = 0;
}

void trust_set_serving(struct trust *trust, bool is_serving, nanos now)
{
    if (is_serving != trust->is_serving) {
        /* If all locks share the record's slot, the record leaves this primary and returns together
         * with them. It shows nothing of what happened to them meanwhile, so the return counts as a
         * break. */
        bool has_returned = is_serving && trust->epoch != 0 && trust->memory->slot_count == 1 &&
                            trust->config->is_cluster;
        distrust(trust, has_returned ? CAUSE_SLOTS : CAUSE_NONE, now);
    }
    /* This primary serves again, and its former slots are known through other primaries by now. Its
     * old roster is dropped, as that may name pods that have left since. */
    if (is_serving && !trust->is_serving && trust->source->references == 1) {
        copy_free(&trust->source->copy);
    }
    trust->is_serving = is_serving;
    trust->source->scope.end = is_serving ? trust->source->scope.end : 0;
}

void trust_check_soon(struct trust *trust, nanos now)
{
    check_by(trust, now);
}

void trust_batch_refused(struct trust *trust, uint64_t epoch, bool is_older, nanos sent_at,
                         nanos now)
{
    if (epoch == trust->epoch && (is_older || sent_at >= trust->checked_from)) {
        distrust(trust, is_older ? CAUSE_OLDER : CAUSE_NONE, now);
    }
}

bool trust_batch_answered(struct trust *trust, uint64_t epoch, unsigned slot, nanos reading,
                          uint64_t counter, nanos sent_at, nanos now)
{
    struct cover *cover = &trust->memory->covers[slot];
    cover->counter = epoch == trust->epoch && counter > cover->counter ? counter : cover->counter;
    memory_raise_token(trust->memory, counter);
    return reading == 0 || observe_clock(trust, reading, sent_at, now);
}

void trust_written_back(struct trust *trust, nanos now)
{
    trust->roll = ROLL_READY;
    if (trust->looked_at != 0) {
        check_by(trust, now);
    }
}

void trust_leave(struct trust *trust, nanos now)
{
    trust->is_leaving = true;
    check_by(trust, now);
}
