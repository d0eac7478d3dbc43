#include "client/timers.h"

#include <stdlib.h>

static void place(struct timers *timers, struct timer *timer, size_t position)
{
    timers->heap[position] = timer;
    timer->position = position;
}

/* Puts `timer` where it belongs, starting from the vacant `position`. */
static void sift(struct timers *timers, struct timer *timer, size_t position)
{
    struct timer **heap = timers->heap;
    while (position > 0 && timer->at < heap[(position - 1) / 2]->at) {
        place(timers, heap[(position - 1) / 2], position);
        position = (position - 1) / 2;
    }
    for (size_t child = 2 * position + 1; child < timers->count; child = 2 * position + 1) {
        if (child + 1 < timers->count && heap[child + 1]->at < heap[child]->at) {
            child++;
        }
        if (timer->at <= heap[child]->at) {
            break;
        }
        place(timers, heap[child], position);
        position = child;
    }
    place(timers, timer, position);
}

bool timers_add(struct timers *timers, struct timer *timer)
{
    if (timers->count == timers->capacity) {
        size_t capacity = timers->capacity ? 2 * timers->capacity : 16;
        struct timer **heap = reallocarray(timers->heap, capacity, sizeof(struct timer *));
        if (!heap) {
            return false;
        }
        timers->heap = heap;
        timers->capacity = capacity;
    }
    timer->at = NEVER;
    place(timers, timer, timers->count++);
    return true;
}

void timers_set(struct timers *timers, struct timer *timer, nanos at)
{
    timer->at = at;
    sift(timers, timer, timer->position);
}

void timers_remove(struct timers *timers, struct timer *timer)
{
    struct timer *last = timers->heap[--timers->count];
    if (last != timer) {
        sift(timers, last, timer->position);
    }
}

void timers_free(struct timers *timers)
{
    free(timers->heap);
    *timers = (struct timers){0};
}
