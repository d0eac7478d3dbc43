/* Virtual time, chance and the trace of one simulated run. Everything follows from the seed. */
#ifndef SIDELOCK_SIMULATION_SCHEDULE_H
#define SIDELOCK_SIMULATION_SCHEDULE_H

#include "client/session/order.h"
#include "common/arena.h"
#include "common/clock.h"
#include "common/text.h"

#include <stdbool.h>

typedef void event_fn(void *argument);

struct schedule {
    uint64_t seed, random, steps;
    nanos now;
    bool tracing;
    struct order events; /* by time; those of one time run in the order of their scheduling */
    struct arena memory;
};

/* Virtual time starts here, so that "long ago" is not negative. */
#define SCHEDULE_START (1000 * SECOND)

void schedule_init(struct schedule *schedule, uint64_t seed, bool tracing);
void schedule_free(struct schedule *schedule);

/* Zeroed memory that lasts for the run, so that an event may outlive what it is about. */
void *schedule_allocate(struct schedule *schedule, size_t size);
/* A copy in such memory, which ends with a NUL. */
struct text schedule_keep(struct schedule *schedule, struct text text);

/* An event cannot be cancelled: it must find out for itself whether it still matters. */
void schedule_at(struct schedule *schedule, nanos at, event_fn *run, void *argument);
void schedule_after(struct schedule *schedule, nanos delay, event_fn *run, void *argument);

/* Runs the next event if it is due by `limit`. Otherwise moves the time there, and returns false.
 */
bool schedule_step(struct schedule *schedule, nanos limit);

uint64_t random_below(struct schedule *schedule, uint64_t bound);
bool random_percent(struct schedule *schedule, unsigned percent);
/* Every order of magnitude between the bounds is about as likely, as races live at all of them. */
nanos random_duration(struct schedule *schedule, nanos shortest, nanos longest);

/* A moment as the trace shows it. */
double trace_time(nanos moment);
void trace_line(const struct schedule *schedule, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
#define TRACE(schedule, ...) ((schedule)->tracing ? trace_line(schedule, __VA_ARGS__) : (void)0)

enum {
    RULE_SIZE = 32,
};

/* A violation also writes the name of its rule there. */
void violation_keep_rule(char place[RULE_SIZE]);

/* Prints the broken rule, and exits with status 1. */
_Noreturn void violation(const struct schedule *schedule, const char *rule, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
#define REQUIRE(schedule, condition, rule, ...)                                                    \
    ((condition) ? (void)0 : violation(schedule, rule, __VA_ARGS__))

#endif
