#include "sidecar/history/groups.h"

static size_t find_group(const struct group_list *list, const struct core_record *record)
{
    size_t found = list->count, longest = 0;
    for (size_t group = 0; group < list->count; group++) {
        struct text prefix = list->prefixes[group];
        for (size_t i = 0; i < record->name_count && prefix.size > longest; i++) {
            if (text_starts_with(record->names[i], prefix)) {
                found = group;
                longest = prefix.size;
            }
        }
    }
    return found;
}

void groups_add(struct groups *groups, const struct core_record *record)
{
    size_t group = find_group(groups->list, record);
    if (record->ending == CORE_ENDING_WAIT) {
        histogram_add(&groups->waits[group], record->waited);
    } else {
        histogram_add(&groups->holds[group], record->held);
    }
}
