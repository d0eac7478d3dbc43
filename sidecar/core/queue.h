/* This sidecar's waiters for one lock, first come first served, and what Redis last said of it.
 *
 * A request to Redis belongs to the queue and not to a waiter: what it wins goes to whoever is
 * first by then. So the pod keeps its place between pods when a waiter leaves. */
#ifndef SIDELOCK_CORE_QUEUE_H
#define SIDELOCK_CORE_QUEUE_H

#include "sidecar/core/model.h"

struct queue {
    struct task task;
    struct core *core;
    struct lock *lock;
    /* The waiters: the leading ones that have equal terms, and the rest. */
    struct list front, rest;
    struct terms terms;
    uint32_t front_count, waiter_count;
    struct wait_tree owners;
    struct list overdue; /* those whose wait is over, but for an answer from Redis */

    struct grant *place; /* the request that queues in Redis, or NULL */
    struct terms place_terms;
    uint32_t asking; /* requests in flight, that one included */
    uint32_t room;   /* a guess at the free permits */
    uint16_t range;  /* tokens to ask for */
    uint8_t failures;
    bool refused; /* the last answer was not a grant */
    bool probe;   /* a waiter needs a fresh answer */
    nanos ask_at, not_before, idle_since;
    struct store_listener *listener;

    /* What Redis said last: when, and who held the lock or what went wrong. */
    nanos answered_at, busy_at, holder_until;
    char *holder, *failure;
};

void queue_join(struct core *core, struct lock *lock, struct wait *wait);
void queue_leave(struct core *core, struct wait *wait);

/* A waiter with the same session and owner as `wait`, which is not in the queue; or NULL. */
struct wait *queue_find_owner(struct queue *queue, struct wait *wait);

/* Has a waiter's lease reviewed at each answer from Redis. */
void queue_mark_overdue(struct wait *wait);

/* Gets a fresh answer from Redis. */
void queue_probe(struct core *core, struct queue *queue);

/* The first waiter, or NULL. */
struct wait *queue_first(const struct queue *queue);

/* Whether the first waiter can take a plain exclusive grant as it is. */
bool queue_wants_hand_over(const struct lock *lock);

/* Gives a held grant with no claims to the first waiter. */
void queue_give(struct core *core, struct grant *grant, nanos now);

/* News of the lock. Those that take no queue may be called whether or not it has one. */
void queue_wake(struct core *core, struct lock *lock);
void queue_note_own_holder(struct core *core, const struct grant *grant, nanos now);
void queue_note_holder(struct core *core, struct queue *queue, struct text holder, nanos until,
                       nanos now);
void queue_note_failure(struct core *core, struct lock *lock, const char *message, nanos now);
void queue_note_releasing(struct core *core, const struct grant *grant, nanos now);
void queue_note_released(struct core *core, struct lock *lock, nanos hold_back, nanos now);

void queue_review(struct core *core, struct queue *queue, nanos now);

/* It must have no waiters. */
void queue_free(struct core *core, struct queue *queue);

#endif
