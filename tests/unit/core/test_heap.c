#include "sidecar/core/heap.h"
#include "tests/unit/seeded.h"
#include "tests/unit/unit.h"

enum {
    NODES = 700
};

static void the_first_is_always_the_earliest(void **state)
{
    (void)state;
    struct heap heap = {0};
    struct heap_node nodes[NODES] = {0};
    nanos times[NODES];
    for (size_t i = 0; i < NODES; i++) {
        times[i] = NEVER;
    }
    uint64_t seed = 4;
    for (int step = 0; step < 30000; step++) {
        /* It fills and empties in turns, so that it also grows and shrinks. */
        bool removes = seeded_below(&seed, 20) < (step / 5000 % 2 ? 19U : 2U);
        size_t chosen = seeded_below(&seed, NODES);
        times[chosen] = removes ? NEVER : (nanos)seeded_below(&seed, 1000);
        heap_set(&heap, &nodes[chosen], times[chosen]);
        nanos earliest = NEVER;
        for (size_t i = 0; i < NODES; i++) {
            earliest = clock_min(earliest, times[i]);
        }
        struct heap_entry first = heap_first(&heap);
        assert_int_equal(first.at, earliest);
        assert_true(first.node ? times[first.node - nodes] == earliest : earliest == NEVER);
        assert_int_equal(heap_time(&heap, &nodes[chosen]), times[chosen]);
    }
    heap_free(&heap);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_first_is_always_the_earliest)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
