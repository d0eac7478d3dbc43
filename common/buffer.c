#include "common/buffer.h"

#include <stdlib.h>
#include <string.h>

enum {
    SMALLEST_CAPACITY = 512,
    LARGEST_IDLE_CAPACITY = 128 * 1024,
};

uint8_t *buffer_reserve(struct buffer *buffer, size_t size)
{
    if (buffer->memory && buffer->capacity - buffer->end >= size) {
        return buffer->memory + buffer->end;
    }
    /* Moving only when it frees as much as it copies keeps appends linear. */
    size_t used = buffer_size(buffer);
    if (buffer->memory && buffer->start >= used) {
        memmove(buffer->memory, buffer->memory + buffer->start, used);
        buffer->start = 0;
        buffer->end = used;
    }
    if (size > SIZE_MAX / 4 - buffer->end) {
        return NULL;
    }
    size_t capacity = buffer->capacity ? buffer->capacity : SMALLEST_CAPACITY;
    while (capacity - buffer->end < size) {
        capacity *= 2;
    }
    uint8_t *memory = realloc(buffer->memory, capacity);
    if (!memory) {
        return NULL;
    }
    buffer->memory = memory;
    buffer->capacity = capacity;
    return memory + buffer->end;
}

bool buffer_append(struct buffer *buffer, const void *data, size_t size)
{
    if (size == 0) {
        return true;
    }
    uint8_t *room = buffer_reserve(buffer, size);
    if (!room) {
        return false;
    }
    memcpy(room, data, size);
    buffer_commit(buffer, size);
    return true;
}

void buffer_consume(struct buffer *buffer, size_t size)
{
    buffer->start += size;
    if (buffer->start < buffer->end) {
        return;
    }
    buffer->start = buffer->end = 0;
    if (buffer->capacity > LARGEST_IDLE_CAPACITY) {
        buffer_free(buffer);
    }
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->memory);
    *buffer = (struct buffer){0};
}
