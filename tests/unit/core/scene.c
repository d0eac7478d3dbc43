#include "tests/unit/core/scene.h"

#include <stdlib.h>

#include "tests/unit/unit.h"

static void submit(struct store *store, struct store_op *op)
{
    list_append(&CONTAINER_OF(store, struct scene, store)->submitted, &op->link);
}

static struct store_listener *listen(struct store *store, struct text name, store_news_fn *heard,
                                     void *argument)
{
    (void)name;
    struct scene *scene = CONTAINER_OF(store, struct scene, store);
    scene->heard = heard;
    scene->heard_argument = argument;
    return (struct store_listener *)scene;
}

static void unlisten(struct store *store, struct store_listener *listener)
{
    (void)listener;
    CONTAINER_OF(store, struct scene, store)->heard = NULL;
}

static void heartbeat(void *owner, struct core_validity validity)
{
    ((struct scene *)owner)->heartbeat = validity;
}

static void lost(void *owner, uint64_t lease_id, enum core_loss loss, nanos ends_at)
{
    struct scene *scene = owner;
    scene->loss.lease_id = lease_id;
    scene->loss.why = loss;
    scene->loss.told_at = scene->now;
    scene->loss.ends_at = ends_at;
}

static void ended(void *owner, uint64_t lease_id, bool released)
{
    (void)owner;
    (void)lease_id;
    (void)released;
}

static void offered(void *owner, const struct core_offer *offer)
{
    ((struct scene *)owner)->offer = *offer;
}

int scene_open(void **state)
{
    static const struct core_events events = {
        .heartbeat = heartbeat, .lost = lost, .ended = ended, .offered = offered};
    struct scene *scene = malloc(sizeof *scene);
    *scene = (struct scene){.store = {submit, listen, unlisten}, .now = SCENE_START};
    list_init(&scene->submitted);
    const struct core_config config = {
        .ttl = SCENE_TTL, .instance = 7, .identity = text_of("here")};
    scene->core = core_new(&config, &scene->store, &events);
    scene->session = core_session_open(scene->core, text_of("test"), scene);
    *state = scene;
    return 0;
}

int scene_close(void **state)
{
    struct scene *scene = *state;
    core_stop(scene->core, scene->now);
    core_free(scene->core);
    bool still_listening = scene->heard;
    free(scene);
    return still_listening ? -1 : 0;
}

static void answered(struct core_call *call, const struct core_answer *answer)
{
    struct outcome *outcome = CONTAINER_OF(call, struct outcome, call);
    assert_false(outcome->done);
    outcome->done = true;
    outcome->answer = *answer;
}

void scene_acquire(struct scene *scene, struct outcome *outcome, struct core_request request)
{
    static const struct text usual = {"a", 1};
    if (!request.names) {
        request.names = &usual;
        request.name_count = 1;
    }
    request.owner = request.owner.data ? request.owner : text_of("");
    request.answer_by = NEVER;
    *outcome = (struct outcome){.call = {answered}};
    core_acquire(scene->session, &request, &outcome->call, scene->now);
}

void scene_release(struct scene *scene, struct outcome *outcome, uint64_t lease_id)
{
    *outcome = (struct outcome){.call = {answered}};
    core_release(scene->session, lease_id, &outcome->call, scene->now);
}

void scene_pass_on(struct scene *scene, struct outcome *outcome, uint64_t lease_id,
                   struct core_successor successor)
{
    successor.owner = text_of("");
    *outcome = (struct outcome){.call = {answered}};
    core_release_to(scene->session, lease_id, &successor, &outcome->call, scene->now);
}

void scene_advance_to(struct scene *scene, nanos elapsed)
{
    while (core_next_deadline(scene->core) <= SCENE_START + elapsed) {
        scene->now = clock_max(scene->now, core_next_deadline(scene->core));
        core_tick(scene->core, scene->now);
    }
    scene->now = SCENE_START + elapsed;
}

struct store_op *scene_expect(struct scene *scene, enum store_verb verb)
{
    assert_false(list_empty(&scene->submitted));
    struct store_op *op = CONTAINER_OF(scene->submitted.next, struct store_op, link);
    list_remove(&op->link);
    assert_int_equal(op->verb, verb);
    return op;
}

void scene_expect_nothing(const struct scene *scene)
{
    assert_true(list_empty(&scene->submitted));
}

void scene_answer(struct scene *scene, struct store_op *op, struct store_result result)
{
    result.valid_from = op->submitted_at;
    result.holder = text_of("elsewhere");
    result.message = "it failed";
    op->done(op, &result, scene->now);
}
