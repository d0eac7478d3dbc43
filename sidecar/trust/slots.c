#include "sidecar/trust/slots.h"

static unsigned read_number(const char **at, const char *end)
{
    unsigned number = 0;
    for (; *at < end && **at >= '0' && **at <= '9'; (*at)++) {
        number = number < SLOTS_MAX ? number * 10 + (unsigned)(**at - '0') : SLOTS_MAX;
    }
    return number;
}

static void add_range(struct slots *slots, unsigned first, unsigned end)
{
    for (unsigned slot = first, count; slot < end; slot += count) {
        count = end - slot < 64 - slot % 64 ? end - slot : 64 - slot % 64;
        slots->words[slot / 64] |= UINT64_MAX >> (64 - count) << slot % 64;
        slots->end = end > slots->end ? end : slots->end;
    }
}

void slots_read(struct slots *slots, struct text ranges, unsigned limit)
{
    slots->end = 0;
    memset(slots->words, 0, (limit + 63) / 64 * sizeof *slots->words);
    for (const char *at = ranges.data, *end = at + ranges.size; at < end; at += at < end) {
        const char *start = at;
        unsigned first = read_number(&at, end);
        unsigned last = first;
        if (at < end && *at == '-') {
            at++;
            last = read_number(&at, end);
        }
        if (at > start) {
            add_range(slots, first, last < limit ? last + 1 : limit);
        }
    }
}

bool slots_overlap(const struct slots *a, const struct slots *b)
{
    for (unsigned slot = 0; slot < a->end && slot < b->end; slot += 64) {
        if (a->words[slot / 64] & b->words[slot / 64]) {
            return true;
        }
    }
    return false;
}
