#include "sidecar/core/heap.h"

#include "sidecar/process/must.h"

enum {
    CHILDREN = 8, /* each level costs a write to a node that is not in the cache */
    SMALLEST_CAPACITY = 4,
    LARGEST_IDLE_CAPACITY = 1024,
};

static void place(struct heap *heap, uint32_t position, struct heap_entry entry)
{
    heap->entries[position] = entry;
    entry.node->position = position;
}

static uint32_t parent_of(uint32_t position)
{
    return (position - 2) / CHILDREN + 1;
}

/* 0 if it has none. */
static uint32_t earliest_child(const struct heap *heap, uint32_t position)
{
    uint32_t first = (position - 1) * CHILDREN + 2;
    uint32_t earliest = 0;
    nanos least = NEVER;
    for (uint32_t child = first; child < first + CHILDREN && child <= heap->size; child++) {
        nanos at = heap->entries[child].at;
        earliest = at < least ? child : earliest;
        least = at < least ? at : least;
    }
    return earliest;
}

/* Fills the hole at `position` with `entry`, moving the hole to where the entry belongs. */
static void sift(struct heap *heap, uint32_t position, struct heap_entry entry)
{
    for (; position > 1 && heap->entries[parent_of(position)].at > entry.at;
         position = parent_of(position)) {
        place(heap, position, heap->entries[parent_of(position)]);
    }
    for (uint32_t child;
         (child = earliest_child(heap, position)) && heap->entries[child].at < entry.at;
         position = child) {
        place(heap, position, heap->entries[child]);
    }
    place(heap, position, entry);
}

static void resize(struct heap *heap, uint32_t capacity)
{
    heap->entries = must_allocate(realloc(heap->entries, capacity * sizeof *heap->entries));
    heap->capacity = capacity;
}

static void take_out(struct heap *heap, struct heap_node *node)
{
    struct heap_entry last = heap->entries[heap->size--];
    if (last.node != node) {
        sift(heap, node->position, last);
    }
    node->position = 0;
    if (heap->capacity > LARGEST_IDLE_CAPACITY && heap->size < heap->capacity / 4) {
        resize(heap, heap->capacity / 2);
    }
}

void heap_set(struct heap *heap, struct heap_node *node, nanos at)
{
    if (at == heap_time(heap, node)) {
        return;
    }
    if (at == NEVER) {
        take_out(heap, node);
        return;
    }
    if (!node->position && heap->size + 1 >= heap->capacity) {
        resize(heap, heap->capacity ? heap->capacity * 2 : SMALLEST_CAPACITY);
    }
    sift(heap, node->position ? node->position : ++heap->size, (struct heap_entry){at, node});
}

void heap_free(struct heap *heap)
{
    free(heap->entries);
    *heap = (struct heap){0};
}
