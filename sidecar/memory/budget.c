#include "sidecar/memory/budget.h"

/* For `sidelock status`, a probe, and the runtime's process that starts them. */
#define COMMANDS_ROOM (8 * MEBIBYTE)

#define UNMEASURED_MAX (256 * KIBIBYTE)
#define UNMEASURED_MAX_NEAR_LIMIT (32 * KIBIBYTE)
#define MEASURING_INTERVAL (5 * MILLISECOND)
#define GIVING_BACK_INTERVAL (50 * MILLISECOND)

static void measure(struct budget *budget, nanos now)
{
    budget->resident = budget->gauge->resident();
    budget->unmeasured = 0;
    budget->measured_at = now;
}

void budget_init(struct budget *budget, size_t limit, const struct memory_gauge *gauge)
{
    size_t own = limit - (limit / 8 < COMMANDS_ROOM ? limit / 8 : COMMANDS_ROOM);
    /* One margin is for resumes: a successor must fit all that was granted below it, and the work
     * of taking that in. The other is for what nobody asks for first, such as a table that doubles
     * or a reply from Redis. */
    size_t margin = limit / 24;
    *budget = (struct budget){.limit = limit,
                              .passing_max = margin / 6,
                              .gauge = gauge,
                              .short_from = own - 2 * margin,
                              .full_from = own - margin};
    measure(budget, 0);
}

static enum memory_level level_with(const struct budget *budget, size_t promised)
{
    size_t total = budget->resident + budget->unmeasured + promised;
    if (total < budget->short_from) {
        return MEMORY_AMPLE;
    }
    return total < budget->full_from ? MEMORY_SHORT : MEMORY_FULL;
}

enum memory_level budget_level(struct budget *budget, size_t wanted, nanos now)
{
    size_t promised = budget->promised + (budget->owed ? budget->owed(budget->context) : 0);
    bool is_near = level_with(budget, promised + wanted) != MEMORY_AMPLE;
    if (budget->unmeasured >= (is_near ? UNMEASURED_MAX_NEAR_LIMIT : UNMEASURED_MAX) ||
        (is_near && now - budget->measured_at >= MEASURING_INTERVAL)) {
        measure(budget, now);
    }
    /* Memory that is merely not given back yet must never be what makes it full. */
    bool has_filled = !budget->was_full && level_with(budget, promised) == MEMORY_FULL;
    if (has_filled || (level_with(budget, promised + wanted) != MEMORY_AMPLE &&
                       now - budget->given_back_at >= GIVING_BACK_INTERVAL)) {
        budget->given_back_at = now;
        budget->gauge->give_back();
        measure(budget, now);
        budget->was_full = level_with(budget, promised) == MEMORY_FULL;
    }
    return level_with(budget, promised + wanted);
}
