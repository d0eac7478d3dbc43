#include "sidecar/store/pods.h"

#include "common/arena.h"
#include "sidecar/redis/reply.h"
#include "sidecar/store/answer.h"
#include "sidecar/store/explain.h"
#include "sidecar/store/record.h"

struct sighting {
    uint64_t instance;
    struct store_pod pod;
};

struct gathering {
    uint64_t own_instance;
    bool needs_all;
    unsigned pending, read;
    char error[REDIS_MESSAGE_SIZE];
    struct buffer sightings;
    struct arena arena;
    store_roster_fn *answered;
    void *argument;
};

static struct text keep(struct gathering *gathering, struct text text)
{
    char *copy = must_allocate(arena_allocate(&gathering->arena, text.size + 1));
    return (struct text){memcpy(copy, text.data, text.size), text.size};
}

/* By instance, and for each the one that was heard last comes first. */
static int compare_sightings(const void *a, const void *b)
{
    const struct sighting *left = a;
    const struct sighting *right = b;
    if (left->instance != right->instance) {
        return left->instance < right->instance ? -1 : 1;
    }
    uint64_t left_age = (uint64_t)left->pod.heard_ago; /* so that -1 is the oldest */
    uint64_t right_age = (uint64_t)right->pod.heard_ago;
    return (left_age > right_age) - (left_age < right_age);
}

static void finish(struct gathering *gathering)
{
    struct sighting *sightings = (struct sighting *)buffer_data(&gathering->sightings);
    size_t count = buffer_size(&gathering->sightings) / sizeof *sightings;
    struct store_pod *pods = must_allocate(calloc(count + 1, sizeof *pods));
    struct store_roster roster = {.pods = pods};
    if (count > 1) {
        qsort(sightings, count, sizeof *sightings, compare_sightings);
    }
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || sightings[i].instance != sightings[i - 1].instance) {
            pods[roster.count++] = sightings[i].pod;
        } else if (sightings[i].pod.state == STORE_POD_AWAITED) {
            pods[roster.count - 1].state = STORE_POD_AWAITED;
        }
    }
    if (gathering->read == 0 || (gathering->needs_all && gathering->error[0] != '\0')) {
        roster = (struct store_roster){.error = gathering->error};
    }
    gathering->answered(gathering->argument, &roster);
    free(pods);
    buffer_free(&gathering->sightings);
    arena_reset(&gathering->arena);
    free(gathering);
}

static void count_answer(struct gathering *gathering)
{
    if (--gathering->pending == 0) {
        finish(gathering);
    }
}

static void take_listing(struct gathering *gathering, const redisReply *reply)
{
    nanos listed_at =
        clock_min(reply_number(reply_at(reply, 0)), NEVER / SECOND * 100) * MILLISECOND;
    gathering->read++;
    for (size_t i = 1; i < reply_count(reply); i++) {
        struct sighting sighting;
        struct store_pod *pod = &sighting.pod;
        if (record_read_pod(reply_text(reply_at(reply, i)), listed_at, &sighting.instance, pod)) {
            pod->identity = keep(gathering, pod->identity);
            pod->version = keep(gathering, pod->version);
            pod->is_self = sighting.instance == gathering->own_instance;
            MUST(buffer_append(&gathering->sightings, &sighting, sizeof sighting));
        }
    }
}

static void listed(void *argument, const redisReply *reply)
{
    struct gathering *gathering = argument;
    if (reply_error(reply)) {
        answer_explain_error(reply->str, gathering->error);
    } else if (reply_number(reply_at(reply, 0)) > 0) {
        take_listing(gathering, reply);
    } else {
        snprintf(gathering->error, sizeof gathering->error, "%s",
                 reply ? "slots of the Cluster are moving; try again"
                       : "the connection to Redis failed before it answered");
    }
    count_answer(gathering);
}

void pods_gather(struct server *const *servers, size_t server_count, bool forget_old_version,
                 store_roster_fn *answered, void *argument)
{
    struct gathering *gathering = must_allocate(calloc(1, sizeof *gathering));
    gathering->own_instance = servers[0]->config.instance;
    gathering->needs_all = forget_old_version;
    gathering->pending = 1;
    gathering->answered = answered;
    gathering->argument = argument;
    arena_init(&gathering->arena, SIZE_MAX);
    for (size_t i = 0; i < server_count; i++) {
        for (size_t j = 0; j < redis_node_count(servers[i]->redis); j++) {
            struct primary *primary = primary_at(servers[i], j);
            const char *why;
            if (primary->stage == PRIMARY_IN_USE) {
                gathering->pending++;
                record_send_listing(primary, forget_old_version, listed, gathering);
            } else if (explain_state(primary, &why, clock_now()) != STORE_READY) {
                snprintf(gathering->error, sizeof gathering->error, "%s", why);
            }
        }
    }
    count_answer(gathering);
}
