/* This sidecar's waiters for one lock, in order of arrival, and what is known of the lock. The
 * queue decides nothing. Each change asks for a review, in which ask.c acts on it. */
#ifndef SIDELOCK_CORE_QUEUE_H
#define SIDELOCK_CORE_QUEUE_H

#include "sidecar/core/model.h"

/* What has happened in this pod since the queue was last reviewed. */
struct queue_events {
    bool is_stirred;     /* the lock may have become free */
    uint32_t releases;   /* how many releases were sent */
    uint16_t hand_overs; /* how many hand-overs the pod's last turn had */
};

/* When a client was last known to hold the lock, until when, and with which capacity. */
struct sighting {
    nanos at, until;
    uint32_t held_as;
    uint32_t refused; /* the capacity of the request that it kept out */
};

struct queue {
    struct task task;
    struct lock *lock;
    struct ask *ask; /* ask.c's, from the first review on */

    /* The waiters. `leading` has the first waiter and those directly behind it with the same
     * `terms`. `rest` has the others. */
    struct list leading, rest;
    struct terms terms;
    uint32_t leading_count, waiter_count;
    uint32_t job_count;  /* waiters with `once` */
    struct list overdue; /* the waiters that need an answer from Redis before their wait can end */
    bool has_news;       /* something has happened that the overdue waiters have not been told */
    nanos overdue_rest_ends;
    nanos empty_since;
    nanos passed_at; /* when a shared grant or a permit was last handed over in this pod, or 0 */

    struct queue_events events;
    bool needs_probe;   /* a waiter needs a fresh answer */
    nanos paused_until; /* Redis is not asked before this, as Redisson is having its turn */

    nanos answered_at; /* when Redis last answered */
    char *failure;     /* why that answer was a failure, or NULL */
    struct sighting sighting;
    char *holder;
};

void waiter_init(struct waiter *waiter, struct lease *lease, struct terms terms);

void queue_join(struct core *core, struct lock *lock, struct waiter *waiter, nanos now);
/* Lists a waiter that is in no queue, so that queue_dismiss_owner can find it. queue_leave must be
 * called before it joins a queue. */
void queue_stand_by(struct waiter *waiter);
/* The waiter need not be in a queue. */
void queue_leave(struct core *core, struct waiter *waiter, nanos now);

/* Returns the first waiter with the session and owner of `lease`, or NULL. It looks in `queue`, or
 * in all queues if that is NULL. */
struct waiter *queue_find_owner(const struct queue *queue, const struct lease *lease);

/* Walks a session's waiters in the order of their owners. Pass NULL for the first; NULL comes after
 * the last. Waiters that have no owner and only one name are left out. */
struct waiter *queue_next_in_session(struct core_session *session, struct waiter *waiter);

/* A wait or a lease has begun, so one of the session's owners may now hold one lock while it waits
 * for another. blocked.c will check that. */
void queue_suspect(struct core *core, struct core_session *session, nanos now);

/* Takes every waiter with the session and owner of `lease` out of its queue. Each is cancelled in
 * its next review. */
void queue_dismiss_owner(struct core *core, const struct lease *lease, nanos now);

/* An overdue waiter's lease is reviewed after each answer from Redis, and after each sighting of a
 * holder. */
void queue_set_overdue(struct waiter *waiter, bool is_overdue);

/* Asks for reviews of the overdue waiters, if there is news for them. Returns when to call this
 * again, or NEVER. */
nanos queue_review_overdue(struct core *core, struct queue *queue, nanos now);

/* Asks for a request to Redis, because a waiter needs a fresh answer. */
void queue_probe(struct core *core, struct queue *queue);

/* The first waiter, or NULL. */
struct waiter *queue_first(const struct queue *queue);

/* Returns the first waiter if a grant of this capacity can be handed over to it, or else NULL. It
 * must want one name, with that capacity, no option and no value. */
struct waiter *queue_successor(const struct lock *lock, uint32_t capacity);

/* Returns the events, and clears them. */
struct queue_events queue_take_events(struct queue *queue);

void queue_pause(struct core *core, struct queue *queue, nanos until);

/* The remaining functions report news of the lock. Those without a `queue` argument may be called
 * whether or not the lock has a queue. queue_stir says that the lock may have become free. */
void queue_stir(struct core *core, struct lock *lock);
/* Redis has answered, with a failure unless that is NULL. */
void queue_note_answer(struct core *core, struct lock *lock, const char *failure, nanos now);
void queue_note_holder(struct core *core, struct queue *queue, struct text holder,
                       struct sighting sighting, nanos now);
/* Notes a grant of this sidecar as a sighting, if it is exclusive and a client was given it. */
void queue_note_given(struct core *core, const struct grant *grant, nanos now);
/* The grant is about to go to the first waiter. */
void queue_note_hand_over(const struct grant *grant, nanos now);
void queue_note_releasing(struct core *core, const struct grant *grant, nanos now);
void queue_note_released(struct core *core, struct lock *lock, nanos hold_back, nanos now);

/* The queue must have no waiters, and its ask must have been freed. */
void queue_free(struct core *core, struct queue *queue);

#endif
