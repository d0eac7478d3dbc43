#include "sidecar/core/refusal.h"

#include "sidecar/process/must.h"

#define REFUSAL_TIME (300 * SECOND)

enum {
    REFUSALS_KEPT_MIN = 1024,
};

struct refusal {
    RB_ENTRY(refusal) by_id;
    struct list link;
    struct core_session *session;
    uint64_t lease_id;
    nanos ends_at;
};

static int compare_refusals(const struct refusal *a, const struct refusal *b)
{
    return (a->lease_id > b->lease_id) - (a->lease_id < b->lease_id);
}

RB_GENERATE_INTERNAL(refusal_tree, refusal, by_id, compare_refusals, static inline)

void refusals_init(struct refusals *refusals)
{
    task_init(&refusals->task, TASK_REFUSALS);
    list_init(&refusals->by_age);
}

static struct refusal *oldest(struct core *core)
{
    struct list *by_age = &core->refusals.by_age;
    return list_empty(by_age) ? NULL : CONTAINER_OF(by_age->next, struct refusal, link);
}

static void set_timer(struct core *core)
{
    task_at(&core->schedule, &core->refusals.task, oldest(core) ? oldest(core)->ends_at : NEVER);
}

static void forget(struct core *core, struct refusal *refusal)
{
    RB_REMOVE(refusal_tree, &refusal->session->refusals, refusal);
    list_remove(&refusal->link);
    core->refusals.count--;
    free(refusal);
}

static void forget_oldest(struct core *core)
{
    forget(core, CONTAINER_OF(list_pop(&core->refusals.by_age), struct refusal, link));
}

bool refusal_exists(struct core_session *session, uint64_t lease_id)
{
    struct refusal wanted;
    wanted.lease_id = lease_id;
    return RB_FIND(refusal_tree, &session->refusals, &wanted);
}

void refusal_add(struct core_session *session, uint64_t lease_id, nanos now)
{
    struct core *core = session->core;
    if (refusal_exists(session, lease_id)) {
        return;
    }
    if (core->refusals.count == CORE_REFUSALS_MAX) {
        forget_oldest(core);
    }
    struct refusal *refusal = must_allocate(malloc(sizeof *refusal));
    *refusal =
        (struct refusal){.session = session, .lease_id = lease_id, .ends_at = now + REFUSAL_TIME};
    RB_INSERT(refusal_tree, &session->refusals, refusal);
    list_append(&core->refusals.by_age, &refusal->link);
    core->refusals.count++;
    set_timer(core);
}

void refusal_add_grant(const struct lease *lease, struct grant_id id, nanos now)
{
    if (lease->owner_size > 0) {
        refusal_add(lease->session, grant_id_key(id), now);
    }
}

bool refusal_has_grant(const struct lease *lease, struct grant_id id)
{
    return refusal_exists(lease->session, grant_id_key(id));
}

void core_spare_refusals(struct core *core)
{
    if (core->refusals.count >= REFUSALS_KEPT_MIN) {
        forget_oldest(core);
    }
}

void refusals_end_session(struct core_session *session)
{
    for (struct refusal *refusal = RB_MIN(refusal_tree, &session->refusals), *next; refusal;
         refusal = next) {
        next = RB_NEXT(refusal_tree, &session->refusals, refusal);
        forget(session->core, refusal);
    }
    set_timer(session->core);
}

void refusals_review(struct core *core, nanos now)
{
    while (oldest(core) && oldest(core)->ends_at <= now) {
        forget_oldest(core);
    }
    set_timer(core);
}
