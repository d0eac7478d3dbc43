/* An intrusive min-heap by time. All zeroes is an empty heap, and a node in no heap. */
#ifndef SIDELOCK_CORE_HEAP_H
#define SIDELOCK_CORE_HEAP_H

#include <stddef.h>

#include "common/clock.h"

struct heap_node {
    uint32_t position; /* from 1 */
};

struct heap_entry {
    nanos at;
    struct heap_node *node;
};

struct heap {
    struct heap_entry *entries; /* entry 0 is unused */
    uint32_t size, capacity;
};

/* Adds or moves a node; NEVER removes it. */
void heap_set(struct heap *heap, struct heap_node *node, nanos at);

/* NEVER if it is not in the heap. */
static inline nanos heap_time(const struct heap *heap, const struct heap_node *node)
{
    return node->position ? heap->entries[node->position].at : NEVER;
}

/* NEVER and NULL if the heap is empty. */
static inline struct heap_entry heap_first(const struct heap *heap)
{
    return heap->size ? heap->entries[1] : (struct heap_entry){NEVER, NULL};
}

void heap_free(struct heap *heap);

#endif
