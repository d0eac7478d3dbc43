#include "sidecar/history/journal.h"

static bool draw(struct ration *ration, nanos now)
{
    if (now >= ration->ends_at) {
        ration->ends_at = now + JOURNAL_PERIOD;
        ration->used = 0;
    }
    bool has_room = ration->used < JOURNAL_LINES_PER_PERIOD;
    ration->used += has_room;
    ration->left_out += !has_room;
    return has_room;
}

bool journal_takes(struct journal *journal, const struct core_record *record, nanos now)
{
    if (record->ending == CORE_ENDING_WAIT && record->result == CORE_OK) {
        return false;
    }
    if (journal->takes_all) {
        return true;
    }
    if (journal_is_loss(record)) {
        return draw(&journal->lost, now);
    }
    bool is_slow = record->waited >= JOURNAL_LONG_WAIT || record->held >= JOURNAL_LONG_HOLD;
    return is_slow && draw(&journal->slow, now);
}
