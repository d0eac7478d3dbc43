#include "sidecar/redis/sentinel_group.h"

#include "sidecar/process/must.h"
#include "sidecar/redis/reply.h"

struct run_id run_id_of(const redisReply *reply)
{
    struct run_id id;
    snprintf(id.text, sizeof id.text, "%s", reply_text(reply).data);
    return id;
}

bool run_id_equal(const struct run_id *a, const struct run_id *b)
{
    return a->text[0] && strcmp(a->text, b->text) == 0;
}

/* The index of the first with this id, or the count. */
static size_t index_of(const struct sentinel_group *group, const struct run_id *id)
{
    size_t index = 0;
    while (index < group->count && !run_id_equal(&group->all[index]->id, id)) {
        index++;
    }
    return index;
}

static bool is_seed(const struct sentinel *sentinel)
{
    const struct sentinel_group *group = sentinel->group;
    bool seed = false;
    for (size_t i = 0; i < group->redis->url.host_count; i++) {
        seed |= group->all[i] == sentinel;
    }
    return seed;
}

/* NULL past the limit. A query still counts such Sentinels, by what each answer says of the rest.
 */
static struct sentinel *vacancy(struct sentinel_group *group)
{
    for (size_t i = 0; i < group->count; i++) {
        struct sentinel *sentinel = group->all[i];
        if (!sentinel->id.text[0] && !sentinel->endpoint.host[0] && !sentinel->link) {
            return sentinel;
        }
    }
    if (group->count == SENTINELS_MAX) {
        return NULL;
    }
    struct sentinel *sentinel = must_allocate(calloc(1, sizeof *sentinel));
    sentinel->group = group;
    group->all[group->count++] = sentinel;
    return sentinel;
}

static void relocate(struct sentinel *sentinel, const struct endpoint *endpoint)
{
    if (is_seed(sentinel) || endpoint_equal(&sentinel->endpoint, endpoint)) {
        return;
    }
    sentinel->endpoint = *endpoint;
    if (sentinel->link) {
        link_fail(sentinel->link, "it has moved");
    }
}

void sentinel_forget(struct sentinel *sentinel)
{
    sentinel->id = (struct run_id){0};
    relocate(sentinel, &(struct endpoint){0});
}

void sentinel_group_learn(struct sentinel_group *group, const struct run_id *id,
                          const struct endpoint *endpoint)
{
    if (!id->text[0]) {
        return;
    }
    size_t index = index_of(group, id);
    if (index < group->count) {
        /* Others' word replaces an address only if it has stopped working. */
        if (!group->all[index]->link && endpoint->host[0]) {
            relocate(group->all[index], endpoint);
        }
        return;
    }
    for (size_t i = 0; i < group->redis->url.host_count; i++) {
        if (!group->all[i]->id.text[0] && endpoint_equal(&group->all[i]->endpoint, endpoint)) {
            group->all[i]->id = *id;
            return;
        }
    }
    struct sentinel *sentinel = vacancy(group);
    if (sentinel) {
        sentinel->id = *id;
        sentinel->endpoint = *endpoint;
    }
}

void sentinel_identify(struct sentinel *sentinel, const struct run_id *id)
{
    struct sentinel_group *group = sentinel->group;
    if (run_id_equal(&sentinel->id, id)) {
        return;
    }
    struct run_id before = sentinel->id;
    size_t same_id = index_of(group, id);
    sentinel->id = *id;
    /* A new id is a Sentinel that lost its file, and takes the old one's place. A known id means a
     * load balancer, and the one that answered before still exists. */
    if (same_id < group->count) {
        sentinel_group_learn(group, &before, &(struct endpoint){0});
    }
}

unsigned sentinel_group_size(const struct sentinel_group *group)
{
    unsigned by_id = 0;
    unsigned by_url = 0;
    for (size_t i = 0; i < group->count; i++) {
        const struct run_id *id = &group->all[i]->id;
        bool first = index_of(group, id) == i;
        by_id += first;
        by_url += i < group->redis->url.host_count && (first || !id->text[0]);
    }
    return by_id > by_url ? by_id : by_url;
}

static void on_broken(void *context, const char *why)
{
    struct sentinel *sentinel = context;
    snprintf(sentinel->error, sizeof sentinel->error, "%s", why);
    link_free(&sentinel->link);
}

struct link *sentinel_link(struct sentinel *sentinel)
{
    if (!sentinel->link && sentinel->endpoint.host[0]) {
        sentinel->link = link_open(&sentinel->group->redis->sentinel_profile, &sentinel->endpoint,
                                   (struct link_events){.broken = on_broken, .context = sentinel});
    }
    return sentinel->link;
}

struct sentinel_group *sentinel_group_new(struct redis *redis)
{
    struct sentinel_group *group = must_allocate(calloc(1, sizeof *group));
    group->redis = redis;
    for (size_t i = 0; i < redis->url.host_count; i++) {
        struct sentinel *sentinel = must_allocate(vacancy(group));
        sentinel->endpoint = redis->url.hosts[i];
    }
    return group;
}

void sentinel_group_free(struct sentinel_group *group)
{
    for (size_t i = 0; i < group->count; i++) {
        link_free(&group->all[i]->link);
    }
    for (size_t i = 0; i < group->count; i++) {
        free(group->all[i]);
    }
    free(group);
}
