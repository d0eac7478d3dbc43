#include "sidecar/trust/memory.h"

#include "sidecar/process/must.h"

void memory_init(struct memory *memory, unsigned slot_count)
{
    *memory = (struct memory){.covers = must_allocate(calloc(slot_count, sizeof *memory->covers)),
                              .slot_count = slot_count};
    list_init(&memory->sources);
}

void memory_free(struct memory *memory)
{
    for (unsigned slot = 0; slot < memory->slot_count; slot++) {
        if (memory->covers[slot].source) {
            memory_release_source(memory->covers[slot].source);
        }
    }
    MUST(list_empty(&memory->sources));
    free(memory->covers);
}

struct source *memory_add_source(struct memory *memory)
{
    struct source *source = must_allocate(calloc(1, sizeof *source));
    source->references = 1;
    list_append(&memory->sources, &source->link);
    return source;
}

void memory_release_source(struct source *source)
{
    if (--source->references == 0) {
        list_remove(&source->link);
        copy_free(&source->copy);
        free(source);
    }
}

void memory_note_tokens(struct source *source, nanos offset)
{
    source->token_offset = source->knows_tokens ? clock_max(source->token_offset, offset) : offset;
    source->knows_tokens = true;
}

void memory_cover(struct memory *memory, unsigned slot, struct source *source)
{
    struct source *former = memory->covers[slot].source;
    if (former != source) {
        memory->covers[slot].source = source;
        source->references++;
        /* A new primary inherits what was known of the old clock, as it may itself be replaced
         * before it has ever opened. */
        if (former && source->clock_seen_at == 0) {
            if (former->knows_tokens) {
                memory_note_tokens(source, former->token_offset);
            }
            source->clock_offset = former->clock_offset;
            source->lead = former->lead;
            source->clock_seen_at = former->clock_seen_at;
        }
        if (former) {
            memory_release_source(former);
        }
    }
}

static void recall_source(struct recollection *all, const struct source *source)
{
    all->digest += source->copy.digest;
    all->longest_life = clock_max(all->longest_life, copy_longest_life(&source->copy));
    if (source->clock_seen_at != 0 &&
        (!all->knows_clock || source->clock_offset > all->clock_offset)) {
        all->knows_clock = true;
        all->clock_offset = source->clock_offset;
        all->clock_seen_at = source->clock_seen_at;
    }
}

/* The tokens of every primary count, because a lease on several names carries a token from one
 * primary to the others. */
static void recall_tokens(struct recollection *all, const struct source *source)
{
    if (source->knows_tokens && (!all->knows_tokens || source->token_offset > all->token_offset)) {
        all->knows_tokens = true;
        all->token_offset = source->token_offset;
    }
}

struct recollection memory_recall(struct memory *memory, struct source *own,
                                  const struct slots *slots, struct buffer *copies)
{
    struct recollection all = {.vouches_until = NEVER};
    own->is_marked = true;
    SLOTS_EACH (slot, slots) {
        const struct cover *cover = &memory->covers[slot];
        all.vouches_until = clock_min(all.vouches_until, cover->vouches_until);
        if (cover->source) {
            cover->source->is_marked = true;
        }
    }
    LIST_EACH (link, &memory->sources) {
        struct source *source = CONTAINER_OF(link, struct source, link);
        recall_tokens(&all, source);
        if (source->is_marked) {
            recall_source(&all, source);
        }
        if (source->is_marked && copies) {
            copy_write(&source->copy, copies);
        }
        source->is_marked = false;
    }
    return all;
}

bool memory_find_rivals(struct memory *memory, const struct source *own, const struct slots *slots)
{
    bool found = false;
    LIST_EACH (link, &memory->sources) {
        struct source *source = CONTAINER_OF(link, struct source, link);
        if (source != own && slots_overlap(&source->scope, slots)) {
            memory->has_new_wants |= !source->is_wanted;
            source->is_wanted = found = true;
        }
    }
    return found;
}
