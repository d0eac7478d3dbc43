/* Memory for one message at a time: allocation is a pointer bump, and all is freed together. */
#ifndef SIDELOCK_COMMON_ARENA_H
#define SIDELOCK_COMMON_ARENA_H

#include <protobuf-c/protobuf-c.h>
#include <stdalign.h>
#include <stddef.h>

/* Must not be moved once initialised. Small messages fit in `first` and need no malloc. */
struct arena {
    ProtobufCAllocator allocator; /* for protobuf_c_message_unpack; never call free_unpacked */
    struct arena_block *blocks;
    char *next;
    size_t room, allocated, limit;
    alignas(max_align_t) char first[2048];
};

/* `limit` caps the bytes taken from malloc, as a small message can unpack to a large one. */
void arena_init(struct arena *arena, size_t limit);

/* Uninitialised memory, or NULL past the limit or without memory. */
void *arena_allocate(struct arena *arena, size_t size);

/* Frees everything, and leaves the arena usable. */
void arena_reset(struct arena *arena);

#endif
