#include "sidecar/deadlock/search.h"

#include "common/arena.h"
#include "common/buffer.h"
#include "sidecar/process/must.h"

enum {
    READINGS_MAX = 8, /* at once */
};

struct reading {
    struct store_op op;
    struct search *search; /* NULL while it is not out */
    uint32_t lock;
};

struct search {
    struct store *store;
    search_done_fn *done;
    void *argument;
    nanos ends_at;

    struct text names[GRAPH_LOCKS_MAX];
    uint32_t name_count, names_asked;
    struct reading readings[READINGS_MAX];

    struct graph graph;
    struct buffer holders; /* of the graph */
    struct buffer steps;   /* a deadlock_step for each of those, without `waits_for` */
    size_t text_size;
    struct arena arena;
};

static struct text keep(struct search *search, struct text text)
{
    char *copy = must_allocate(arena_allocate(&search->arena, text.size + 1));
    return (struct text){memcpy(copy, text.data, text.size), text.size};
}

/* The lock's number in the graph, or GRAPH_LOCKS_MAX if there is no room. */
static uint32_t number_of(struct search *search, struct text name)
{
    uint32_t lock = 0;
    while (lock < search->name_count && !text_equal(search->names[lock], name)) {
        lock++;
    }
    if (lock == search->name_count && lock < GRAPH_LOCKS_MAX) {
        search->names[search->name_count++] = keep(search, name);
    }
    return lock;
}

static void add_holder(struct search *search, uint32_t lock, const struct blockage *blockage)
{
    struct graph_holder holder = {.lock = lock, .capacity = blockage->capacity};
    for (uint32_t i = 0; i < blockage->wait_count; i++) {
        struct graph_wait wait = {number_of(search, blockage->waits[i].name),
                                  blockage->waits[i].capacity};
        if (wait.lock < GRAPH_LOCKS_MAX) {
            holder.waits[holder.wait_count++] = wait;
        }
    }
    const struct deadlock_step step = {blockage->key, keep(search, blockage->identity),
                                       keep(search, blockage->client),
                                       keep(search, blockage->owner), .holds = search->names[lock]};
    MUST(buffer_append(&search->holders, &holder, sizeof holder) &&
         buffer_append(&search->steps, &step, sizeof step));
    search->graph.holders = (void *)buffer_data(&search->holders);
    search->graph.holder_count++;
}

static void take_in(struct search *search, uint32_t lock, struct text text)
{
    search->text_size += text.size;
    struct blockage blockage;
    while (search->text_size <= SEARCH_TEXT_MAX &&
           search->graph.holder_count < SEARCH_HOLDERS_MAX && blockage_read(&blockage, &text)) {
        add_holder(search, lock, &blockage);
    }
}

static void answered(struct store_op *op, const struct store_result *result, nanos now);

/* Returns whether any reading is out. */
static bool read_on(struct search *search, nanos now)
{
    bool is_reading = false;
    for (size_t i = 0; i < READINGS_MAX; i++) {
        struct reading *reading = &search->readings[i];
        if (!reading->search && search->names_asked < search->name_count && now < search->ends_at) {
            uint32_t lock = search->names_asked++;
            *reading = (struct reading){
                {STORE_BLOCKAGES, search->names[lock], .submitted_at = now, .done = answered},
                search,
                lock};
            search->store->submit(search->store, &reading->op);
        }
        is_reading |= reading->search != NULL;
    }
    return is_reading;
}

static void answered(struct store_op *op, const struct store_result *result, nanos now)
{
    struct reading *reading = CONTAINER_OF(op, struct reading, op);
    struct search *search = reading->search;
    reading->search = NULL;
    if (result->outcome == STORE_DONE && now < search->ends_at) {
        take_in(search, reading->lock, result->blockages);
    }
    if (!read_on(search, now)) {
        graph_find_stuck(&search->graph);
        search->done(search->argument, search, now);
    }
}

struct search *search_start(struct store *store, const struct text *names, size_t count,
                            search_done_fn *done, void *argument, nanos now)
{
    struct search *search = must_allocate(malloc(sizeof *search));
    *search = (struct search){store, done, argument, .ends_at = now + BLOCKAGE_SEARCH_TIME};
    arena_init(&search->arena, SIZE_MAX);
    for (size_t i = 0; i < count; i++) {
        number_of(search, names[i]);
    }
    MUST(read_on(search, now));
    return search;
}

void search_stop(struct search *search)
{
    search->ends_at = 0;
}

void search_free(struct search *search)
{
    buffer_free(&search->holders);
    buffer_free(&search->steps);
    arena_reset(&search->arena);
    free(search);
}

static const struct deadlock_step *step_of(const struct search *search, size_t holder)
{
    const struct deadlock_step *steps = (const void *)buffer_data(&search->steps);
    MUST(steps);
    return &steps[holder];
}

size_t search_holder_count(const struct search *search)
{
    return search->graph.holder_count;
}

uint64_t search_holder_key(const struct search *search, size_t holder)
{
    return step_of(search, holder)->key;
}

size_t search_deadlock(const struct search *search, size_t holder,
                       struct deadlock_step steps[GRAPH_LOCKS_MAX])
{
    uint32_t cycle[GRAPH_LOCKS_MAX];
    size_t length = graph_find_cycle(&search->graph, (uint32_t)holder, cycle);
    for (size_t i = 0; i < length; i++) {
        steps[i] = *step_of(search, cycle[i]);
        steps[i].waits_for = step_of(search, cycle[(i + 1) % length])->holds;
    }
    return length;
}

size_t search_first_deadlock(const struct search *search,
                             struct deadlock_step steps[GRAPH_LOCKS_MAX])
{
    size_t length = 0;
    for (size_t i = 0; i < search->graph.holder_count && length == 0; i++) {
        length = search->graph.holders[i].lock == 0 ? search_deadlock(search, i, steps) : 0;
    }
    return length;
}
