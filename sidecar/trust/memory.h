/* What a sidecar remembers of one deployment, and can therefore tell a primary that has forgotten.
 *
 * It is kept by slot and not by primary. On a Cluster a slot can pass to a promoted replica or to
 * another shard, and the roll call there needs the roster of the primary that had it before. */
#ifndef SIDELOCK_TRUST_MEMORY_H
#define SIDELOCK_TRUST_MEMORY_H

#include "common/list.h"
#include "sidecar/trust/copy.h"
#include "sidecar/trust/slots.h"

/* What was last read from one primary. It outlives that for as long as a slot refers to it. */
struct source {
    struct list link;
    struct copy copy;
    struct slots scope;       /* its slots; empty once it is no longer a primary */
    nanos clock_offset, lead; /* its clock less ours, and its tokens' lead over that clock */
    nanos clock_seen_at;      /* when it was last open, or 0 */
    unsigned references;
    bool is_wanted; /* another primary's roll call waits until it has been read again */
    bool is_marked; /* only during a search */
};

/* One slot. All zeroes is one that this sidecar has never seen open or answered for. */
struct cover {
    struct source *source;
    uint64_t base;       /* the epoch in which it was last seen open or answered for */
    uint64_t counter;    /* the highest token counter seen there */
    nanos looked_at;     /* the last look at that primary */
    nanos vouches_until; /* the end of this sidecar's last admitted membership there */
    bool had_record;     /* that primary's record has been in this slot */
};

struct memory {
    struct list sources;
    struct cover *covers;
    unsigned slot_count;
    uint64_t highest_token;
    bool has_new_wants; /* a source has become wanted; for the owner to clear */
};

/* `slot_count` is 1 unless locks are spread over a Cluster's slots. */
void memory_init(struct memory *memory, unsigned slot_count);
/* Every source that memory_add_source gave must have been released. */
void memory_free(struct memory *memory);

struct source *memory_add_source(struct memory *memory);
void memory_release_source(struct source *source);

static inline void memory_raise_token(struct memory *memory, uint64_t token)
{
    memory->highest_token = token > memory->highest_token ? token : memory->highest_token;
}

/* The slot is now known through this source. */
void memory_cover(struct memory *memory, unsigned slot, struct source *source);

/* What is remembered of some slots, by their own primary and by those that had them before. */
struct recollection {
    uint64_t digest; /* of the copies */
    nanos longest_life;
    nanos vouches_until;
    nanos clock_offset, token_offset; /* the latest, if they are known */
    nanos clock_seen_at;
    bool knows_clock, knows_tokens;
};

/* With `copies`, also appends the sources' copies. */
struct recollection memory_recall(struct memory *memory, struct source *own,
                                  const struct slots *slots, struct buffer *copies);

/* Whether another primary still counts any of these slots as its own, as far as this sidecar has
 * read. Each such source is marked as wanted. */
bool memory_find_rivals(struct memory *memory, const struct source *own, const struct slots *slots);

#endif
