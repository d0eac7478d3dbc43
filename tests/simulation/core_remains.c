#include "tests/simulation/core_remains.h"

#include "sidecar/core/model.h"

bool core_remains_are_none(const struct core *core)
{
    const struct core_stats *stats = core_stats(core);
    const struct store_load *load = core_load(core);
    return stats->held == 0 && stats->waiting == 0 && stats->releasing == 0 &&
           stats->deadlocked == 0 && RB_EMPTY(&core->locks) && !core->owners &&
           core->successes + core->inquiry_count == 0 && core->note_bytes == 0 &&
           load->operations.count + load->operations.bytes == 0 &&
           load->listeners.count + load->listeners.bytes == 0;
}
