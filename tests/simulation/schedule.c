#include "tests/simulation/schedule.h"

#include "sidecar/process/must.h"

#include <stdarg.h>
#include <string.h>

void schedule_init(struct schedule *schedule, uint64_t seed, bool tracing)
{
    *schedule =
        (struct schedule){.seed = seed, .random = seed, .now = SCHEDULE_START, .tracing = tracing};
    arena_init(&schedule->memory, SIZE_MAX);
}

void schedule_free(struct schedule *schedule)
{
    free(schedule->heap);
    arena_reset(&schedule->memory);
}

void *schedule_allocate(struct schedule *schedule, size_t size)
{
    return memset(must_allocate(arena_allocate(&schedule->memory, size)), 0, size);
}

struct text schedule_keep(struct schedule *schedule, struct text text)
{
    char *copy = must_allocate(arena_allocate(&schedule->memory, text.size + 1));
    *(char *)mempcpy(copy, text.data, text.size) = '\0';
    return (struct text){copy, text.size};
}

static bool runs_before(const struct event *a, const struct event *b)
{
    return a->at != b->at ? a->at < b->at : a->order < b->order;
}

void schedule_at(struct schedule *schedule, nanos at, event_fn *run, void *argument)
{
    if (schedule->size == schedule->capacity) {
        schedule->capacity = 2 * schedule->capacity + 64;
        schedule->heap =
            must_allocate(reallocarray(schedule->heap, schedule->capacity, sizeof(struct event)));
    }
    struct event event = {clock_max(at, schedule->now), schedule->scheduled++, run, argument};
    size_t place = schedule->size++;
    while (place > 0 && runs_before(&event, &schedule->heap[(place - 1) / 2])) {
        schedule->heap[place] = schedule->heap[(place - 1) / 2];
        place = (place - 1) / 2;
    }
    schedule->heap[place] = event;
}

void schedule_after(struct schedule *schedule, nanos delay, event_fn *run, void *argument)
{
    schedule_at(schedule, clock_after(schedule->now, delay), run, argument);
}

static struct event take_first(struct schedule *schedule)
{
    struct event *heap = schedule->heap;
    struct event first = heap[0];
    struct event last = heap[--schedule->size];
    size_t place = 0;
    for (size_t child = 1; child < schedule->size; child = 2 * place + 1) {
        if (child + 1 < schedule->size && runs_before(&heap[child + 1], &heap[child])) {
            child++;
        }
        if (!runs_before(&heap[child], &last)) {
            break;
        }
        heap[place] = heap[child];
        place = child;
    }
    heap[place] = last;
    return first;
}

bool schedule_step(struct schedule *schedule, nanos limit)
{
    if (schedule->size == 0 || schedule->heap[0].at > limit) {
        schedule->now = limit;
        return false;
    }
    struct event event = take_first(schedule);
    schedule->now = event.at;
    schedule->steps++;
    event.run(event.argument);
    return true;
}

/* SplitMix64, for which neighbouring seeds give unrelated runs. */
uint64_t random_below(struct schedule *schedule, uint64_t bound)
{
    uint64_t bits = schedule->random += 0x9e3779b97f4a7c15U;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
    return (bits ^ (bits >> 31)) % bound;
}

bool random_percent(struct schedule *schedule, unsigned percent)
{
    return random_below(schedule, 100) < percent;
}

nanos random_duration(struct schedule *schedule, nanos shortest, nanos longest)
{
    MUST(0 < shortest && shortest <= longest);
    int doublings = __builtin_clzll((uint64_t)shortest) - __builtin_clzll((uint64_t)longest);
    nanos low = clock_min(shortest << random_below(schedule, (uint64_t)doublings + 1), longest / 2);
    low = clock_max(low, shortest);
    nanos high = clock_min(2 * low, longest);
    return low + (nanos)random_below(schedule, (uint64_t)(high - low) + 1);
}

double trace_time(nanos moment)
{
    return moment == NEVER ? -1 : clock_seconds(moment - SCHEDULE_START);
}

void trace_line(const struct schedule *schedule, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    printf("%10.6f  ", trace_time(schedule->now));
    vprintf(format, arguments);
    putchar('\n');
    va_end(arguments);
}

static char *kept_rule;

void violation_keep_rule(char place[RULE_SIZE])
{
    kept_rule = place;
}

void violation(const struct schedule *schedule, const char *rule, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    printf("VIOLATION of %s at %.6f: ", rule, trace_time(schedule->now));
    vprintf(format, arguments);
    putchar('\n');
    va_end(arguments);
    fflush(stdout);
    if (kept_rule) {
        snprintf(kept_rule, RULE_SIZE, "%s", rule);
    }
    _Exit(1); /* with no leak report, as the run was cut short */
}
