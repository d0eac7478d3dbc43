/* This sidecar's waiters for one lock, first come first served, and what is known of the lock. The
 * queue decides nothing: each change asks for a review, in which ask.c acts on it. */
#ifndef SIDELOCK_CORE_QUEUE_H
#define SIDELOCK_CORE_QUEUE_H

#include "sidecar/core/model.h"

/* What has happened in this pod since the queue was last reviewed. */
struct queue_events {
    bool is_stirred;     /* the lock may have become free */
    uint32_t releases;   /* that were sent */
    uint16_t hand_overs; /* in the turn that ended last */
};

/* When a client was last known to have the lock. */
struct sighting {
    nanos at, until;
    uint32_t held_as;
    uint32_t refused; /* the capacity of the request that it kept out */
};

struct queue {
    struct task task;
    struct lock *lock;
    struct ask *ask; /* ask.c's, from the first review on */

    /* The waiters: the leading ones that have equal terms, and the rest. */
    struct list leading, rest;
    struct terms terms;
    uint32_t leading_count, waiter_count;
    uint32_t job_count;  /* waiters with `once` */
    struct list overdue; /* those who need an answer from Redis to end their wait */
    bool has_news;       /* for them */
    nanos overdue_rest_ends;
    nanos empty_since;
    nanos passed_at; /* when a shared grant or a permit was last handed over in this pod, or 0 */

    struct queue_events events;
    bool needs_probe;   /* a waiter needs a fresh answer */
    nanos paused_until; /* nothing is asked before this, as it is somebody else's turn */

    nanos answered_at; /* by Redis */
    char *failure;     /* of that answer, or NULL */
    struct sighting sighting;
    char *holder;
};

void waiter_init(struct waiter *waiter, struct lease *lease, struct terms terms);

void queue_join(struct core *core, struct lock *lock, struct waiter *waiter, nanos now);
/* It waits in no queue, but can be dismissed. It must leave before it joins one. */
void queue_stand_by(struct waiter *waiter);
/* It need not be in a queue. */
void queue_leave(struct core *core, struct waiter *waiter, nanos now);

/* The first waiter with the session and owner of `lease`, in `queue` or else for NULL in any. NULL
 * if there is none. */
struct waiter *queue_find_owner(const struct queue *queue, const struct lease *lease);

/* The session's waiter after `waiter`, or the first for NULL, by owner; NULL after the last. Those
 * with no owner and one name are left out. */
struct waiter *queue_next_in_session(struct core_session *session, struct waiter *waiter);

/* A wait or a lease has begun, so one of the session's owners may come to hold as it waits. */
void queue_suspect(struct core *core, struct core_session *session, nanos now);

/* Takes every waiter of that session and owner out of its queue, for its review to cancel it. */
void queue_dismiss_owner(struct core *core, const struct lease *lease, nanos now);

/* Whether a waiter's lease is reviewed at each answer from Redis, and each sighting. */
void queue_set_overdue(struct waiter *waiter, bool is_overdue);

/* Passes on news that was held back from the overdue. Returns when to call it again, or NEVER. */
nanos queue_review_overdue(struct core *core, struct queue *queue, nanos now);

/* Gets a fresh answer from Redis. */
void queue_probe(struct core *core, struct queue *queue);

/* The first waiter, or NULL. */
struct waiter *queue_first(const struct queue *queue);

/* The first waiter, if it can take a grant of this capacity with no options; or else NULL. */
struct waiter *queue_successor(const struct lock *lock, uint32_t capacity);

/* Returns the events, and clears them. */
struct queue_events queue_take_events(struct queue *queue);

void queue_pause(struct core *core, struct queue *queue, nanos until);

/* News of the lock. Those that take no queue may be called whether or not it has one. */
void queue_stir(struct core *core, struct lock *lock);
/* Redis has answered, with a failure unless that is NULL. */
void queue_note_answer(struct core *core, struct lock *lock, const char *failure, nanos now);
void queue_note_holder(struct core *core, struct queue *queue, struct text holder,
                       struct sighting sighting, nanos now);
/* The same for a grant of this sidecar, if it is exclusive and a client was given it. */
void queue_note_given(struct core *core, const struct grant *grant, nanos now);
/* The grant is about to go to the first waiter. */
void queue_note_hand_over(const struct grant *grant, nanos now);
void queue_note_releasing(struct core *core, const struct grant *grant, nanos now);
void queue_note_released(struct core *core, struct lock *lock, nanos hold_back, nanos now);

/* It must have no waiters, and its ask must have been freed. */
void queue_free(struct core *core, struct queue *queue);

#endif
