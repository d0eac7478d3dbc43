#include "sidecar/trust/copy.h"

#include <inttypes.h>

#include "sidecar/process/must.h"

#define DIGEST_MASK ((UINT64_C(1) << 48) - 1)

enum {
    LINE_SIZE_MAX = 320,
    /* A roll call may also expect sidecars that were on the rosters of other primaries. */
    ENTRIES_MAX = 4 * TRUST_ROSTER_MAX,
};

/* The index at which the instance is, or would be inserted. */
static size_t place_of(const struct copy *copy, uint64_t instance)
{
    size_t low = 0;
    for (size_t high = copy->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (copy->entries[middle].instance < instance) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static bool is_at(const struct copy *copy, size_t place, uint64_t instance)
{
    return place < copy->count && copy->entries[place].instance == instance;
}

/* Puts the entry at the end, even if that is out of order. Returns false if the line is malformed
 * or the copy is full. */
static bool append(struct copy *copy, struct text line)
{
    char text[LINE_SIZE_MAX];
    snprintf(text, sizeof text, "%.*s", TEXT_ARGS(line));
    char *rest;
    uint64_t instance = strtoull(text, &rest, 16);
    nanos life = clock_min(strtoll(rest, &rest, 10), INT32_MAX);
    if (*rest != ' ' || life <= 0 || copy->count == ENTRIES_MAX) {
        return false;
    }
    if (copy->count == copy->capacity) {
        copy->capacity = 2 * copy->capacity + 4;
        copy->entries =
            must_allocate(reallocarray(copy->entries, copy->capacity, sizeof *copy->entries));
    }
    copy->entries[copy->count++] =
        (struct copy_entry){instance, life * MILLISECOND, must_allocate(strdup(rest + 1))};
    copy->digest = (copy->digest + instance) & DIGEST_MASK;
    return true;
}

void copy_remove(struct copy *copy, uint64_t instance)
{
    size_t place = place_of(copy, instance);
    if (is_at(copy, place, instance)) {
        struct copy_entry *entry = &copy->entries[place];
        free(entry->identity);
        memmove(entry, entry + 1, (--copy->count - place) * sizeof *entry);
        copy->digest = (copy->digest - instance) & DIGEST_MASK;
    }
}

void copy_add(struct copy *copy, struct text line)
{
    if (!append(copy, line)) {
        return;
    }
    struct copy_entry added = copy->entries[--copy->count];
    copy_remove(copy, added.instance);
    struct copy_entry *entry = &copy->entries[place_of(copy, added.instance)];
    memmove(entry + 1, entry, (size_t)(copy->entries + copy->count++ - entry) * sizeof *entry);
    *entry = added;
}

static int compare_entries(const void *a, const void *b)
{
    uint64_t left = ((const struct copy_entry *)a)->instance;
    uint64_t right = ((const struct copy_entry *)b)->instance;
    return (left > right) - (left < right);
}

void copy_read(struct copy *copy, struct text lines)
{
    copy_free(copy);
    for (const char *end; (end = memchr(lines.data, '\n', lines.size));) {
        size_t size = (size_t)(end - lines.data);
        append(copy, (struct text){lines.data, size});
        lines = (struct text){end + 1, lines.size - size - 1};
    }
    if (copy->count > 1) {
        qsort(copy->entries, copy->count, sizeof *copy->entries, compare_entries);
    }
}

void copy_write(const struct copy *copy, struct buffer *out)
{
    for (size_t i = 0; i < copy->count; i++) {
        const struct copy_entry *entry = &copy->entries[i];
        char *line = must_allocate(buffer_reserve(out, 2 * LINE_SIZE_MAX));
        buffer_commit(out, (size_t)sprintf(line, "%016" PRIx64 " %" PRId64 " %s\n", entry->instance,
                                           entry->life / MILLISECOND, entry->identity));
    }
}

size_t copy_distance(const struct copy *copy, uint64_t from, uint64_t to)
{
    size_t first = place_of(copy, from);
    first += is_at(copy, first, from);
    size_t last = place_of(copy, to);
    return last >= first ? last - first : last + copy->count - first;
}

nanos copy_longest_life(const struct copy *copy)
{
    nanos longest = 0;
    for (size_t i = 0; i < copy->count; i++) {
        longest = clock_max(longest, copy->entries[i].life);
    }
    return longest;
}

void copy_free(struct copy *copy)
{
    for (size_t i = 0; i < copy->count; i++) {
        free(copy->entries[i].identity);
    }
    free(copy->entries);
    memset(copy, 0, sizeof *copy);
}
