/* A growable queue of bytes: append at the end, consume from the front. All zeroes is empty. */
#ifndef SIDELOCK_COMMON_BUFFER_H
#define SIDELOCK_COMMON_BUFFER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct buffer {
    uint8_t *memory;
    size_t start, end, capacity;
};

static inline size_t buffer_size(const struct buffer *buffer)
{
    return buffer->end - buffer->start;
}

/* The unconsumed bytes. Valid until the buffer is next changed. */
static inline uint8_t *buffer_data(const struct buffer *buffer)
{
    return buffer->memory ? buffer->memory + buffer->start : NULL;
}

/* Room for at least `size` more bytes, or NULL without memory. Fill it, then buffer_commit. */
uint8_t *buffer_reserve(struct buffer *buffer, size_t size);

static inline void buffer_commit(struct buffer *buffer, size_t size)
{
    buffer->end += size;
}

/* False without memory, and then nothing was added. */
bool buffer_append(struct buffer *buffer, const void *data, size_t size);

/* Drops `size` bytes from the front. A large buffer that empties gives its memory back. */
void buffer_consume(struct buffer *buffer, size_t size);

/* Leaves the buffer empty and usable. */
void buffer_free(struct buffer *buffer);

#endif
