/* One core on virtual time, whose store is answered by the test. */
#ifndef SIDELOCK_TESTS_SCENE_H
#define SIDELOCK_TESTS_SCENE_H

#include "sidecar/core/core.h"

#define SCENE_TTL (30 * SECOND)
#define SCENE_START (1000 * SECOND)

struct scene {
    struct store store;
    struct list submitted;
    store_news_fn *heard; /* of the one listener, or NULL */
    void *heard_argument;
    struct core *core;
    struct core_session *session;
    nanos now;
    struct core_validity heartbeat;
    struct {
        uint64_t lease_id;
        enum core_loss why;
        nanos told_at, ends_at;
    } loss;
    struct core_offer offer; /* the latest */
};

struct outcome {
    struct core_call call;
    bool done;
    struct core_answer answer; /* without its texts */
};

/* cmocka's set-up and tear-down. */
int scene_open(void **state);
int scene_close(void **state);

/* Fills in the name "a", unless the request has names, and no `answer_by`. */
void scene_acquire(struct scene *scene, struct outcome *outcome, struct core_request request);
void scene_release(struct scene *scene, struct outcome *outcome, uint64_t lease_id);
void scene_pass_on(struct scene *scene, struct outcome *outcome, uint64_t lease_id,
                   struct core_successor successor);

/* Runs the core's timers up to that long after SCENE_START. */
void scene_advance_to(struct scene *scene, nanos elapsed);

/* Takes the oldest unanswered operation, which must have this verb. */
struct store_op *scene_expect(struct scene *scene, enum store_verb verb);
void scene_expect_nothing(const struct scene *scene);

/* A grant counts from the operation's submission. */
void scene_answer(struct scene *scene, struct store_op *op, struct store_result result);

#endif
