#include "sidecar/deadlock/graph.h"

#include <string.h>

#define NOBODY UINT32_MAX

static void count_stuck(struct graph *graph)
{
    memset(graph->locks, 0, sizeof graph->locks);
    for (uint32_t i = 0; i < graph->holder_count; i++) {
        const struct graph_holder *holder = &graph->holders[i];
        struct graph_lock *lock = &graph->locks[holder->lock];
        if (!holder->is_stuck) {
            continue;
        }
        if (lock->count++ == 0) {
            lock->first = i;
            lock->capacity = holder->capacity;
        } else if (holder->capacity < lock->capacity) {
            lock->capacity = holder->capacity;
        }
    }
}

static bool is_hopeless(const struct graph *graph, struct graph_wait wait)
{
    const struct graph_lock *lock = &graph->locks[wait.lock];
    return lock->count > 0 && (!capacities_overlap(lock->capacity, wait.capacity) ||
                               lock->count >= lock->capacity || lock->count >= wait.capacity);
}

static bool has_hopeless_wait(const struct graph *graph, const struct graph_holder *holder)
{
    for (uint32_t i = 0; i < holder->wait_count; i++) {
        if (is_hopeless(graph, holder->waits[i])) {
            return true;
        }
    }
    return false;
}

/* All count as stuck at first. Each that could go on is taken out, which may free others. */
void graph_find_stuck(struct graph *graph)
{
    for (size_t i = 0; i < graph->holder_count; i++) {
        graph->holders[i].is_stuck = true;
    }
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        count_stuck(graph);
        for (size_t i = 0; i < graph->holder_count; i++) {
            struct graph_holder *holder = &graph->holders[i];
            if (holder->is_stuck && !has_hopeless_wait(graph, holder)) {
                holder->is_stuck = false;
                has_changed = true;
            }
        }
    }
}

/* A search by breadth, over locks. */
struct walk {
    uint32_t reached_by[GRAPH_LOCKS_MAX]; /* the holder that waits for each, or NOBODY */
    uint32_t pending[GRAPH_LOCKS_MAX];
    size_t reached;
};

static void follow(const struct graph *graph, struct walk *walk, uint32_t from)
{
    const struct graph_holder *holder = &graph->holders[from];
    for (uint32_t i = 0; i < holder->wait_count; i++) {
        struct graph_wait wait = holder->waits[i];
        if (walk->reached_by[wait.lock] == NOBODY && is_hopeless(graph, wait)) {
            walk->reached_by[wait.lock] = from;
            walk->pending[walk->reached++] = wait.lock;
        }
    }
}

static size_t trace_back(const struct graph *graph, const struct walk *walk, uint32_t start,
                         uint32_t cycle[GRAPH_LOCKS_MAX])
{
    uint32_t *first = cycle + GRAPH_LOCKS_MAX;
    uint32_t holder = start;
    do {
        holder = walk->reached_by[graph->holders[holder].lock];
        *--first = holder;
    } while (holder != start);
    size_t length = (size_t)(cycle + GRAPH_LOCKS_MAX - first);
    memmove(cycle, first, length * sizeof *cycle);
    return length;
}

size_t graph_find_cycle(const struct graph *graph, uint32_t start, uint32_t cycle[GRAPH_LOCKS_MAX])
{
    uint32_t goal = graph->holders[start].lock;
    struct walk walk = {.reached = 0};
    memset(walk.reached_by, 0xff, sizeof walk.reached_by);
    follow(graph, &walk, start);
    for (size_t next = 0; next < walk.reached && walk.reached_by[goal] == NOBODY; next++) {
        uint32_t lock = walk.pending[next];
        for (uint32_t i = graph->locks[lock].first;
             i < graph->holder_count && graph->holders[i].lock == lock; i++) {
            follow(graph, &walk, i);
        }
    }
    return walk.reached_by[goal] == NOBODY ? 0 : trace_back(graph, &walk, start, cycle);
}
