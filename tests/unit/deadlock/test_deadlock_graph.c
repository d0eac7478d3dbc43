/* The cycle search, against a model that plays the waits out. */
#include "sidecar/deadlock/graph.h"
#include "tests/unit/seeded.h"
#include "tests/unit/unit.h"

enum {
    LOCKS = 6,
    HOLDERS_MAX = LOCKS * 4,
    FAR = 1000,
};

struct trial {
    struct graph_holder holders[GRAPH_LOCKS_MAX];
    struct graph graph;
    bool is_done[HOLDERS_MAX];
};

static uint32_t some_capacity(uint64_t *seed, uint32_t mode)
{
    return mode == 0 ? CAPACITY_EXCLUSIVE : mode == 1 ? CAPACITY_SHARED : 1 + seeded_below(seed, 4);
}

static void draw(struct trial *trial, uint64_t seed)
{
    *trial = (struct trial){.graph.holders = trial->holders};
    uint32_t modes[LOCKS];
    for (uint32_t lock = 0; lock < LOCKS; lock++) {
        modes[lock] = seeded_below(&seed, 3);
    }
    for (uint32_t lock = LOCKS; lock-- > 0;) {
        for (uint32_t left = seeded_below(&seed, modes[lock] == 0 ? 2 : 5); left > 0; left--) {
            struct graph_holder *holder = &trial->holders[trial->graph.holder_count++];
            *holder = (struct graph_holder){lock, .capacity = some_capacity(&seed, modes[lock])};
            for (uint32_t waits = seeded_below(&seed, 3); waits > 0; waits--) {
                uint32_t wanted = seeded_below(&seed, LOCKS);
                uint32_t mode = seeded_below(&seed, 3) ? modes[wanted] : seeded_below(&seed, 3);
                holder->waits[holder->wait_count++] =
                    (struct graph_wait){wanted, some_capacity(&seed, mode)};
            }
        }
    }
}

static bool is_permit(uint32_t capacity)
{
    return capacity >= 1 && capacity <= 4;
}

static bool can_enter(const struct trial *trial, struct graph_wait wait)
{
    uint32_t inside = 0;
    uint32_t limit = wait.capacity;
    for (size_t i = 0; i < trial->graph.holder_count; i++) {
        uint32_t held = trial->holders[i].capacity;
        if (trial->holders[i].lock != wait.lock || trial->is_done[i]) {
            continue;
        }
        if (!(is_permit(held) && is_permit(wait.capacity)) &&
            !(held == CAPACITY_SHARED && wait.capacity == CAPACITY_SHARED)) {
            return false;
        }
        inside++;
        limit = held < limit ? held : limit;
    }
    return inside == 0 || inside < limit;
}

/* Each holder that can have all that it waits for does its work, and lets go. */
static void play_out(struct trial *trial)
{
    size_t count = trial->graph.holder_count;
    for (size_t turn = 0; turn < count; turn++) {
        for (size_t at = 0; at < count; at++) {
            bool can_go_on = true;
            for (uint32_t i = 0; i < trial->holders[at].wait_count; i++) {
                can_go_on &= can_enter(trial, trial->holders[at].waits[i]);
            }
            trial->is_done[at] |= can_go_on;
        }
    }
}

static bool is_kept_out_by(const struct trial *trial, size_t waiter, size_t holder)
{
    bool is_kept_out = false;
    for (uint32_t i = 0; i < trial->holders[waiter].wait_count; i++) {
        struct graph_wait wait = trial->holders[waiter].waits[i];
        is_kept_out |= wait.lock == trial->holders[holder].lock && !can_enter(trial, wait);
    }
    return is_kept_out && !trial->is_done[waiter] && !trial->is_done[holder];
}

/* The length of the shortest chain from each holder to each, by Floyd and Warshall. */
static void measure(const struct trial *trial, unsigned steps[HOLDERS_MAX][HOLDERS_MAX])
{
    size_t count = trial->graph.holder_count;
    for (size_t from = 0; from < count; from++) {
        for (size_t to = 0; to < count; to++) {
            steps[from][to] = is_kept_out_by(trial, from, to) ? 1 : FAR;
        }
    }
    for (size_t via = 0; via < count; via++) {
        for (size_t from = 0; from < count; from++) {
            for (size_t to = 0; to < count; to++) {
                unsigned detour = steps[from][via] + steps[via][to];
                steps[from][to] = detour < steps[from][to] ? detour : steps[from][to];
            }
        }
    }
}

static void cycles_are_those_that_remain_when_the_waits_are_played_out(void **state)
{
    (void)state;
    unsigned free_to_go = 0;
    unsigned only_behind = 0;
    unsigned in_long_cycles = 0;
    for (uint64_t seed = 1; seed <= 5000; seed++) {
        struct trial trial;
        unsigned steps[HOLDERS_MAX][HOLDERS_MAX] = {0};
        draw(&trial, seed);
        play_out(&trial);
        measure(&trial, steps);

        graph_find_stuck(&trial.graph);

        for (uint32_t start = 0; start < trial.graph.holder_count; start++) {
            uint32_t cycle[GRAPH_LOCKS_MAX];
            size_t length = graph_find_cycle(&trial.graph, start, cycle);
            assert_int_equal(trial.holders[start].is_stuck, !trial.is_done[start]);
            assert_int_equal(length, steps[start][start] < FAR ? steps[start][start] : 0);
            assert_true(length == 0 || cycle[0] == start);
            for (size_t i = 0; i < length; i++) {
                assert_true(is_kept_out_by(&trial, cycle[i], cycle[(i + 1) % length]));
            }
            free_to_go += trial.is_done[start];
            only_behind += !trial.is_done[start] && length == 0;
            in_long_cycles += length > 2;
        }
    }
    assert_true(free_to_go > 500 && only_behind > 500 && in_long_cycles > 500);
}

static void a_ring_of_all_locks_is_found_until_one_link_is_gone(void **state)
{
    (void)state;
    struct trial trial = {.graph = {trial.holders, .holder_count = GRAPH_LOCKS_MAX}};
    for (uint32_t i = 0; i < GRAPH_LOCKS_MAX; i++) {
        trial.holders[i] = (struct graph_holder){
            .lock = i, .waits = {{(i + 1) % GRAPH_LOCKS_MAX, CAPACITY_EXCLUSIVE}}, .wait_count = 1};
    }
    uint32_t cycle[GRAPH_LOCKS_MAX];
    graph_find_stuck(&trial.graph);
    assert_int_equal(graph_find_cycle(&trial.graph, 7, cycle), GRAPH_LOCKS_MAX);
    assert_int_equal(cycle[GRAPH_LOCKS_MAX - 1], 6);

    trial.graph.holder_count--;

    graph_find_stuck(&trial.graph);
    assert_int_equal(graph_find_cycle(&trial.graph, 7, cycle), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cycles_are_those_that_remain_when_the_waits_are_played_out),
        cmocka_unit_test(a_ring_of_all_locks_is_found_until_one_link_is_gone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
