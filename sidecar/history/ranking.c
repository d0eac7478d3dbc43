#include "sidecar/history/ranking.h"

#include <uthash.h>

#include "sidecar/process/must.h"

static uint32_t hash_of(struct text name)
{
    unsigned hash;
    HASH_VALUE(name.data, name.size, hash);
    return hash;
}

static struct text name_at(const struct ranking_set *set, unsigned way)
{
    return (struct text){set->places[way].name, set->places[way].name_size};
}

static nanos doubt_at(const struct ranking_set *set, unsigned way)
{
    return set->bounds[way] - set->places[way].tally.total;
}

/* `set->used` if the name has no place. */
static unsigned find(const struct ranking_set *set, struct text name, uint32_t hash)
{
    unsigned way = 0;
    while (way < set->used && !(set->hashes[way] == hash && text_equal(name_at(set, way), name))) {
        way++;
    }
    return way;
}

static unsigned vacate(struct ranking_set *set)
{
    if (set->used < RANKING_WAYS) {
        return set->used++;
    }
    unsigned least = 0;
    for (unsigned way = 1; way < RANKING_WAYS; way++) {
        least = set->bounds[way] < set->bounds[least] ? way : least;
    }
    set->doubt = set->bounds[least];
    return least;
}

static void occupy(struct ranking_place *place, struct text name)
{
    if (!place->name || place->name_room < name.size) {
        place->name = must_allocate(realloc(place->name, name.size));
        place->name_room = (uint16_t)name.size;
    }
    memcpy(place->name, name.data, name.size);
    place->name_size = (uint16_t)name.size;
    place->tally = (struct tally){0};
}

void ranking_add(struct ranking *ranking, struct text name, const struct tally *tally)
{
    uint32_t hash = hash_of(name);
    struct ranking_set *set = &ranking->sets[hash % RANKING_SETS];
    unsigned way = find(set, name, hash);
    if (way == set->used) {
        way = vacate(set);
        set->hashes[way] = hash;
        occupy(&set->places[way], name);
    }
    set->bounds[way] = clock_after(set->bounds[way], tally->total);
    struct tally *sum = &set->places[way].tally;
    sum->total = clock_after(sum->total, tally->total);
    sum->longest = clock_max(sum->longest, tally->longest);
    sum->count += tally->count;
    sum->failed += tally->failed;
    sum->ongoing += tally->ongoing;
}

nanos ranking_doubt(const struct ranking *ranking, struct text name)
{
    uint32_t hash = hash_of(name);
    const struct ranking_set *set = &ranking->sets[hash % RANKING_SETS];
    unsigned way = find(set, name, hash);
    return way < set->used ? doubt_at(set, way) : set->doubt;
}

size_t ranking_list(const struct ranking *ranking, struct ranked out[RANKING_PLACES])
{
    size_t count = 0;
    for (const struct ranking_set *set = ranking->sets; set < ranking->sets + RANKING_SETS; set++) {
        for (unsigned way = 0; way < set->used; way++) {
            out[count++] =
                (struct ranked){name_at(set, way), set->places[way].tally, doubt_at(set, way)};
        }
    }
    return count;
}

void ranking_clear(struct ranking *ranking)
{
    for (struct ranking_set *set = ranking->sets; set < ranking->sets + RANKING_SETS; set++) {
        for (unsigned way = 0; way < set->used; way++) {
            free(set->places[way].name);
        }
    }
    memset(ranking, 0, sizeof *ranking);
}
