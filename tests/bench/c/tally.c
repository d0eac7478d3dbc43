#include "tally.h"

#include <inttypes.h>
#include <stdio.h>

#include "fatal.h"

static void add_wait(struct tally *tally, nanos wait)
{
    if (tally->grants == tally->room) {
        tally->room = 2 * tally->room + 1;
        nanos *waits = reallocarray(tally->waits, tally->room, sizeof *waits);
        if (!waits) {
            fatal("out of memory");
        }
        tally->waits = waits;
    }
    tally->waits[tally->grants++] = wait;
}

bool tally_ask(struct tally *tally)
{
    tally->since = clock_now();
    return tally->since < tally->end || tally->grants == 0;
}

void tally_granted(struct tally *tally)
{
    add_wait(tally, clock_max(clock_min(clock_now(), tally->end) - tally->since, 0));
}

void tally_released(struct tally *tally)
{
    tally->pairs += clock_now() < tally->end;
}

void tally_merge(struct tally *sum, struct tally *from)
{
    for (size_t i = 0; i < from->grants; i++) {
        add_wait(sum, from->waits[i]);
    }
    sum->pairs += from->pairs;
    free(from->waits);
    *from = (struct tally){0};
}

static int compare(const void *left, const void *right)
{
    nanos a = *(const nanos *)left, b = *(const nanos *)right;
    return (a > b) - (a < b);
}

void tally_report(struct tally *sum, long overlaps)
{
    qsort(sum->waits, sum->grants, sizeof *sum->waits, compare);
    printf("{\"pairs\": %ld, \"grants\": %zu, \"overlaps\": %ld, \"p50_ns\": %" PRId64
           ", \"p99_ns\": %" PRId64 ", \"worst_ns\": %" PRId64 "}\n",
           sum->pairs, sum->grants, overlaps, sum->waits[sum->grants / 2],
           sum->waits[sum->grants * 99 / 100], sum->waits[sum->grants - 1]);
    free(sum->waits);
}
