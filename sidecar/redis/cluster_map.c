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

static bool read_server(struct endpoint *endpoint, const redisReply *server,
                        const struct endpoint *source)
{
    return set_announced(endpoint, reply_text(reply_at(server, SERVER_HOST)),
                         reply_number(reply_at(server, SERVER_PORT)), source);
}

static void add_range(struct cluster_map *map, const redisReply *range,
                      const struct endpoint *source)
{
    long long first = reply_number(reply_at(range, RANGE_FIRST));
    long long last = reply_number(reply_at(range, RANGE_LAST));
    struct endpoint primary;
    if (first < 0 || first > last || last >= REDIS_SLOTS ||
        !read_server(&primary, reply_at(range, RANGE_PRIMARY), source)) {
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

bool cluster_map_has(const struct cluster_map *map, const struct cluster_id *id)
{
    return bsearch(id, map->ids, map->id_count, sizeof *map->ids, compare_ids);
}

bool cluster_map_related(const struct cluster_map *a, const struct cluster_map *b)
{
    for (size_t i = 0; i < a->id_count; i++) {
        if (cluster_map_has(b, &a->ids[i])) {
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

/* Divides "host:port" or "[host]:port". Returns -1 if there is no port. */
static long long split_port(struct text address, struct text *host)
{
    const char *colon = memrchr(address.data, ':', address.size);
    if (!colon) {
        *host = address;
        return -1;
    }
    *host = (struct text){address.data, (size_t)(colon - address.data)};
    struct text port = {colon + 1, address.size - host->size - 1};
    if (host->size > 2 && host->data[0] == '[') {
        *host = (struct text){host->data + 1, host->size - 2};
    }
    return reply_digits(port);
}

bool cluster_parse_redirection(const char *error, const struct endpoint *source, uint16_t *slot,
                               struct endpoint *target)
{
    struct text rest = text_of(error);
    reply_split(&rest, ' ');
    long long number = reply_digits(reply_split(&rest, ' '));
    struct text address = reply_split(&rest, ' ');
    if (number < 0 || number >= REDIS_SLOTS) {
        return false;
    }
    *slot = (uint16_t)number;
    struct text host;
    long long port = split_port(address, &host);
    return set_announced(target, host, port, source);
}

struct node_line {
    struct text id, address, flags, slots;
    long long epoch;
    bool votes;
};

/* id address flags primary ping pong epoch link slots... */
static struct node_line parse_line(struct text rest)
{
    struct node_line line = {.id = reply_split(&rest, ' ')};
    line.address = reply_split(&rest, ' ');
    line.flags = reply_split(&rest, ' ');
    for (int skipped = 0; skipped < 3; skipped++) {
        reply_split(&rest, ' ');
    }
    line.epoch = reply_digits(reply_split(&rest, ' '));
    reply_split(&rest, ' ');
    line.slots = rest;
    /* Slots that are being moved follow those that are owned, in brackets. */
    bool has_slots = rest.size > 0 && rest.data[0] >= '0' && rest.data[0] <= '9';
    line.votes = has_slots && reply_has_flag(line.flags, "master");
    return line;
}

struct slot_range {
    long long first, last; /* -1 for a slot in brackets */
};

/* Takes "5" or "0-99" off the front of `slots`. */
static struct slot_range take_range(struct text *slots)
{
    struct text range = reply_split(slots, ' ');
    long long first = reply_digits(reply_split(&range, '-'));
    return (struct slot_range){first, first >= 0 && range.size > 0 ? reply_digits(range) : first};
}

static bool owns(struct node_line line, long long slot)
{
    bool owned = false;
    while (slot >= 0 && !owned && line.slots.size > 0) {
        struct slot_range range = take_range(&line.slots);
        owned = range.first <= slot && slot <= range.last;
    }
    return owned;
}

struct cluster_claim cluster_parse_claim(struct text nodes)
{
    while (nodes.size > 0) {
        struct node_line line = parse_line(reply_split(&nodes, '\n'));
        if (reply_has_flag(line.flags, "myself")) {
            return (struct cluster_claim){.id = id_of(line.id),
                                          .replica = reply_has_flag(line.flags, "slave"),
                                          .epoch = line.epoch,
                                          .first_slot = take_range(&line.slots).first};
        }
    }
    return (struct cluster_claim){.first_slot = -1};
}

struct cluster_view cluster_parse_view(struct text nodes, const struct cluster_claim *subject)
{
    struct cluster_view view = {0};
    bool subject_votes = false;
    bool outbid = false;
    while (nodes.size > 0) {
        struct node_line line = parse_line(reply_split(&nodes, '\n'));
        view.voters += line.votes;
        if (reply_has_flag(line.flags, "myself")) {
            view.speaker = id_of(line.id);
            view.speaker_votes = line.votes;
        }
        if (line.id.size > 0 && text_equal(line.id, text_of(subject->id.text))) {
            view.subject_known = true;
            subject_votes = line.votes;
            view.subject_leads = line.votes && !reply_has_flag(line.flags, "fail") &&
                                 !reply_has_flag(line.flags, "fail?");
        } else {
            outbid |= line.votes && line.epoch > subject->epoch && owns(line, subject->first_slot);
        }
    }
    view.subject_replaced = view.subject_known && !subject_votes && outbid;
    return view;
}

bool cluster_take_replica(struct text *nodes, struct endpoint *replica)
{
    while (nodes->size > 0) {
        /* The address is ip:port@bus, and perhaps ",hostname" for the sake of certificates. */
        struct node_line line = parse_line(reply_split(nodes, '\n'));
        struct text numbers = reply_split(&line.address, ',');
        struct text name = reply_split(&line.address, ',');
        struct text ip;
        long long port = split_port(reply_split(&numbers, '@'), &ip);
        if (reply_has_flag(line.flags, "slave") &&
            endpoint_set(replica, name.size > 0 ? name : ip, port)) {
            return true;
        }
    }
    return false;
}
