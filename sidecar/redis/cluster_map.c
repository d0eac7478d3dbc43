#include "sidecar/redis/cluster_map.h"

#include "sidecar/process/must.h"
#include "sidecar/redis/reply.h"

enum {
    RANGE_FIRST,
    RANGE_LAST,
    RANGE_PRIMARY,
};

enum {
    SERVER_HOST,
    SERVER_PORT,
    SERVER_ID,
};

/* No host means the one that was asked, as behind a load balancer. */
static bool set_announced(struct endpoint *endpoint, struct text host, long long port,
                          const struct endpoint *source)
{
    return endpoint_set(endpoint, host.size > 0 ? host : text_of(source->host), port);
}

static struct cluster_id id_of(struct text text)
{
    struct cluster_id id = {0};
    snprintf(id.text, sizeof id.text, "%.*s", TEXT_ARGS(text));
    return id;
}

static int compare_ids(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct cluster_id));
}

static int16_t primary_index(struct cluster_map *map, const struct endpoint *primary)
{
    size_t index = 0;
    while (index < map->primary_count && !endpoint_equal(&map->primaries[index], primary)) {
        index++;
    }
    if (index == CLUSTER_PRIMARIES_MAX) {
        return -1;
    }
    if (index == map->primary_count) {
        map->primaries = must_allocate(reallocarray(map->primaries, index + 1, sizeof *primary));
        map->primaries[map->primary_count++] = *primary;
    }
    return (int16_t)index;
}

static void add_range(struct cluster_map *map, const redisReply *range,
                      const struct endpoint *source)
{
    long long first = reply_number(reply_at(range, RANGE_FIRST));
    long long last = reply_number(reply_at(range, RANGE_LAST));
    const redisReply *server = reply_at(range, RANGE_PRIMARY);
    struct endpoint primary;
    if (first < 0 || first > last || last >= REDIS_SLOTS ||
        !set_announced(&primary, reply_text(reply_at(server, SERVER_HOST)),
                       reply_number(reply_at(server, SERVER_PORT)), source)) {
        return;
    }
    int16_t owner = primary_index(map, &primary);
    for (long long slot = first; slot <= last; slot++) {
        map->owners[slot] = owner;
    }
    for (size_t i = RANGE_PRIMARY; i < reply_count(range); i++) {
        map->ids[map->id_count++] = id_of(reply_text(reply_at(reply_at(range, i), SERVER_ID)));
    }
}

struct cluster_map *cluster_map_parse(const redisReply *reply, const struct endpoint *source)
{
    size_t ranges = reply_count(reply) < REDIS_SLOTS ? reply_count(reply) : REDIS_SLOTS;
    size_t most_ids = 1;
    for (size_t i = 0; i < ranges; i++) {
        most_ids += reply_count(reply_at(reply, i));
    }
    struct cluster_map *map = must_allocate(calloc(1, sizeof *map));
    map->ids = must_allocate(calloc(most_ids, sizeof *map->ids));
    memset(map->owners, -1, sizeof map->owners);
    for (size_t i = 0; i < ranges; i++) {
        add_range(map, reply_at(reply, i), source);
    }
    if (map->primary_count == 0) {
        cluster_map_free(map);
        return NULL;
    }
    qsort(map->ids, map->id_count, sizeof *map->ids, compare_ids);
    return map;
}

bool cluster_map_related(const struct cluster_map *a, const struct cluster_map *b)
{
    for (size_t i = 0; i < a->id_count; i++) {
        if (bsearch(&a->ids[i], b->ids, b->id_count, sizeof *b->ids, compare_ids)) {
            return true;
        }
    }
    return false;
}

void cluster_map_free(struct cluster_map *map)
{
    if (map) {
        free(map->primaries);
        free(map->ids);
        free(map);
    }
}

bool cluster_parse_redirection(const char *error, const struct endpoint *source, uint16_t *slot,
                               struct endpoint *target)
{
    struct text rest = text_of(error);
    reply_split(&rest, ' ');
    long long number = reply_digits(reply_split(&rest, ' '));
    struct text address = reply_split(&rest, ' ');
    const char *colon = memrchr(address.data, ':', address.size);
    if (number < 0 || number >= REDIS_SLOTS || !colon) {
        return false;
    }
    struct text host = {address.data, (size_t)(colon - address.data)};
    struct text port = {colon + 1, address.size - host.size - 1};
    if (host.size > 2 && host.data[0] == '[') {
        host = (struct text){host.data + 1, host.size - 2};
    }
    *slot = (uint16_t)number;
    return set_announced(target, host, reply_digits(port), source);
}

struct node_line {
    struct text id, flags, primary;
    bool votes;
};

/* id address flags primary ping pong epoch link slots... */
static struct node_line parse_line(struct text rest)
{
    struct node_line line = {.id = reply_split(&rest, ' ')};
    reply_split(&rest, ' ');
    line.flags = reply_split(&rest, ' ');
    line.primary = reply_split(&rest, ' ');
    for (int skipped = 0; skipped < 4; skipped++) {
        reply_split(&rest, ' ');
    }
    /* Slots that are being moved follow those that are owned, in brackets. */
    bool has_slots = rest.size > 0 && rest.data[0] >= '0' && rest.data[0] <= '9';
    line.votes = has_slots && reply_has_flag(line.flags, "master");
    return line;
}

struct cluster_view cluster_parse_view(struct text nodes, const struct cluster_id *subject)
{
    struct cluster_view view = {0};
    for (struct text rest = nodes; rest.size > 0;) {
        struct node_line line = parse_line(reply_split(&rest, '\n'));
        view.voters += line.votes;
        if (reply_has_flag(line.flags, "myself")) {
            view.speaker = id_of(line.id);
            view.speaker_votes = line.votes;
        }
    }
    struct text id = text_of(subject ? subject->text : view.speaker.text);
    for (struct text rest = nodes; id.size > 0 && rest.size > 0;) {
        struct node_line line = parse_line(reply_split(&rest, '\n'));
        view.subject_replicas += text_equal(line.primary, id);
        if (text_equal(line.id, id)) {
            view.subject_leads = line.votes && !reply_has_flag(line.flags, "fail") &&
                                 !reply_has_flag(line.flags, "fail?");
        }
    }
    return view;
}
