#include "sidecar/history/words.h"

const char *const words_results[CORE_RESULTS] = {
    [CORE_OK] = "ok",           [CORE_BUSY] = "busy",           [CORE_UNAVAILABLE] = "unavailable",
    [CORE_LOST] = "lost",       [CORE_NOT_HELD] = NULL, /* only a release ends so */
    [CORE_INVALID] = "invalid", [CORE_CANCELLED] = "cancelled", [CORE_EXHAUSTED] = "exhausted",
    [CORE_DONE] = "done",
};

const char *const words_losses[CORE_LOSSES] = {
    [CORE_LOSS_UNCONFIRMED] = "unconfirmed",
    [CORE_LOSS_GONE] = "gone",
    [CORE_LOSS_MAX_HOLD] = "max_hold",
    [CORE_LOSS_REVOKED] = "revoked",
};

const char *words_ending(const struct core_record *record)
{
    switch (record->ending) {
    case CORE_ENDING_WAIT:
        return words_results[record->result];
    case CORE_ENDING_RELEASED:
        return "released";
    case CORE_ENDING_HUNG_UP:
        return "hung_up";
    case CORE_ENDING_DROPPED:
        return "dropped";
    case CORE_ENDING_LOST:
        return words_losses[record->loss];
    case CORE_ENDING_NOT_RESUMED:
        break;
    }
    return "not_resumed";
}
