/* Handles the notices that a record publishes. */
#include "sidecar/trust/steps.h"

enum {
    FIRST_WITNESSES = 2
};

static void take_change(struct trust *trust, const struct notice *notice, nanos now)
{
    struct copy *copy = &trust->source->copy;
    memory_raise_token(trust->memory, notice->highest_token);
    if (copy->base != notice->base || notice->number <= copy->changes) {
        return;
    }
    if (notice->number > copy->changes + 1) {
        trust->changes_known = notice->number;
        check_by(trust, now);
        return;
    }
    copy->changes = notice->number;
    if (notice->kind == NOTICE_JOIN) {
        copy_add(copy, notice->entry);
    } else {
        copy_remove(copy, notice->instance);
    }
}

bool trust_heard(struct trust *trust, const struct notice *notice, nanos now)
{
    if (notice->base != trust->base) {
        return false;
    }
    bool is_wanted = false;
    if (notice->kind == NOTICE_JOIN || notice->kind == NOTICE_GONE) {
        take_change(trust, notice, now);
    }
    if (notice->kind == NOTICE_JOIN || notice->kind == NOTICE_CALL) {
        /* The members that follow the newcomer in the roster's order are its witnesses. */
        size_t distance =
            copy_distance(&trust->source->copy, notice->instance, trust->config->instance);
        is_wanted = trust->is_admitted &&
                    distance < (notice->kind == NOTICE_CALL ? notice->number : FIRST_WITNESSES);
    } else if (notice->kind != NOTICE_GONE) {
        is_wanted = notice->number != trust->epoch ||
                    (notice->kind == NOTICE_OPEN && trust->closure != CLOSURE_NONE);
    }
    if (is_wanted) {
        check_by(trust, now);
    }
    return true;
}
