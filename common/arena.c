#include "common/arena.h"

#include <stdlib.h>

enum {
    BLOCK_SIZE = 32 * 1024
};

struct arena_block {
    struct arena_block *next;
    alignas(max_align_t) char memory[];
};

static void *allocate_for_protobuf(void *arena, size_t size)
{
    return arena_allocate(arena, size);
}

static void free_for_protobuf(void *arena, void *pointer)
{
    (void)arena;
    (void)pointer;
}

void arena_init(struct arena *arena, size_t limit)
{
    arena->allocator = (ProtobufCAllocator){allocate_for_protobuf, free_for_protobuf, arena};
    arena->blocks = NULL;
    arena->limit = limit;
    arena_reset(arena);
}

void *arena_allocate(struct arena *arena, size_t size)
{
    if (size > SIZE_MAX / 2) {
        return NULL;
    }
    size = (size + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    if (size > arena->room) {
        size_t room = size > BLOCK_SIZE ? size : BLOCK_SIZE;
        struct arena_block *block =
            room <= arena->limit - arena->allocated ? malloc(sizeof *block + room) : NULL;
        if (!block) {
            return NULL;
        }
        block->next = arena->blocks;
        arena->blocks = block;
        arena->allocated += room;
        arena->next = block->memory;
        arena->room = room;
    }
    void *memory = arena->next;
    arena->next += size;
    arena->room -= size;
    return memory;
}

void arena_reset(struct arena *arena)
{
    while (arena->blocks) {
        struct arena_block *block = arena->blocks;
        arena->blocks = block->next;
        free(block);
    }
    arena->next = arena->first;
    arena->room = sizeof arena->first;
    arena->allocated = 0;
}
