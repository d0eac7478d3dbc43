#include "tests/simulation/schedule.h"

#include "sidecar/process/must.h"

#include <stdarg.h>
#include <string.h>

struct event {
    struct place place; /* first, so that it stands for the event; its key is the time */
    event_fn *run;
    void *argument;
};

void schedule_init(struct schedule *schedule, uint64_t seed, bool tracing)
{
    *schedule =
        (struct schedule){.seed = seed, .random = seed, .now = SCHEDULE_START, .tracing = tracing};
    arena_init(&schedule->memory, SIZE_MAX);
}

void schedule_free(struct schedule *schedule)
{
    for (struct place *first; (first = order_from(&schedule->events, 0));) {
        order_set(&schedule->events, first, 0);
        free(first);
    }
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

void schedule_at(struct schedule *schedule, nanos at, event_fn *run, void *argument)
{
    struct event *event = must_allocate(malloc(sizeof *event));
    *event = (struct event){.run = run, .argument = argument};
    order_set(&schedule->events, &event->place, (uint64_t)clock_max(at, schedule->now));
}

void schedule_after(struct schedule *schedule, nanos delay, event_fn *run, void *argument)
{
    schedule_at(schedule, clock_after(schedule->now, delay), run, argument);
}

bool schedule_step(struct schedule *schedule, nanos limit)
{
    struct place *first = order_from(&schedule->events, 0);
    if (!first || (nanos)first->key > limit) {
        schedule->now = limit;
        return false;
    }
    struct event event = *(struct event *)first;
    schedule->now = (nanos)first->key;
    order_set(&schedule->events, first, 0);
    free(first);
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
