/* Scenarios that need threads, fork or many calls. Each runs against $SIDELOCK_SOCKET. */
#ifndef SIDELOCK_TESTS_LIBRARY_SCENARIOS_H
#define SIDELOCK_TESTS_LIBRARY_SCENARIOS_H

#include <sidelock.h>

enum {
    PATIENCE_MS = 15000
};

/* Works on any thread and in a child, unlike cmocka's assertions. */
#define CHECK(condition) ((condition) ? (void)0 : check_failed(#condition, __FILE__, __LINE__))
_Noreturn void check_failed(const char *condition, const char *file, int line);

sidelock_lease take(sidelock *sl, const char *name);

/* Returns once the sidecar has just so many. */
void await_totals(sidelock *sl, uint32_t held, uint32_t waiting);

/* Runs `work` on `count` threads at once, and returns when all have ended. */
struct worker {
    sidelock *sl;
    int index;
    void *shared;
};
void run_threads(sidelock *sl, int count, void (*work)(const struct worker *), void *shared);

void async_calls_complete_once(sidelock *sl);
void async_and_blocking_calls_mix(sidelock *sl);
void a_request_is_sent_when_the_loop_stops_draining(sidelock *sl);
void releases_complete_after_a_close(sidelock *sl);
void many_leases(sidelock *sl);

#endif
