/* What a sidecar remembers of one Redis deployment. When a primary has forgotten its record, the
 * sidecars rebuild it from this.
 *
 * The memory is kept by slot, and not by primary. On a Cluster a slot can pass to a promoted
 * replica or to another shard. The roll call there needs the roster of the primary that had the
 * slot before. */
#ifndef SIDELOCK_TRUST_MEMORY_H
#define SIDELOCK_TRUST_MEMORY_H

#include "common/list.h"
#include "sidecar/trust/copy.h"
#include "sidecar/trust/slots.h"

/* What was last read from one primary. A source outlives its primary for as long as a slot refers
 * to it. */
struct source {
    struct list link;
    struct copy copy;
    struct slots scope; /* the primary's slots; empty once it is no longer a primary */
    /* The primary's clock minus ours, and how far its tokens are ahead of its clock. */
    nanos clock_offset, lead;
    nanos clock_seen_at; /* when the primary was last seen open, or 0 */
    /* The primary's tokens minus our clock. A closed epoch can only raise it, as that epoch may
     * open and grant without this sidecar hearing of it. */
    nanos token_offset;
    bool knows_tokens;
    unsigned references;
    /* Another primary's roll call waits until this primary has been read again. */
    bool is_wanted;
    bool is_marked; /* used only within memory_recall */
};

/* What is remembered of one slot. All zeroes stands for a slot that this sidecar has neither seen
 * open nor answered a roll call for. */
struct cover {
    struct source *source;
    uint64_t base;       /* the base epoch in which it was last seen open or answered for */
    uint64_t counter;    /* the highest token counter seen in the slot */
    nanos looked_at;     /* the last look at the slot's primary */
    nanos vouches_until; /* when this sidecar's last membership at that primary ends */
    bool had_record;     /* that primary's record has been in this slot */
};

struct memory {
    struct list sources;
    struct cover *covers;
    unsigned slot_count;
    uint64_t highest_token;
    bool has_new_wants; /* a source has become wanted; the memory's owner clears this */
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

/* Notes that `source` is now where the sidecar's knowledge of the slot comes from. */
void memory_cover(struct memory *memory, unsigned slot, struct source *source);

/* Raises the source's token_offset. */
void memory_note_tokens(struct source *source, nanos offset);

/* What is remembered of some slots, from their present primary and from the primaries that had them
 * before. */
struct recollection {
    uint64_t digest; /* the sum of the digests of those primaries' copies */
    nanos longest_life;
    nanos vouches_until;
    nanos clock_offset, token_offset; /* the largest offsets of the clock and of tokens, if known */
    nanos clock_seen_at;
    bool knows_clock, knows_tokens;
};

/* If `copies` is not NULL, the sources' copies of their rosters are appended to it. */
struct recollection memory_recall(struct memory *memory, struct source *own,
                                  const struct slots *slots, struct buffer *copies);

/* Whether any of these slots has a rival: another primary that, when this sidecar last read it,
 * still counted the slot as its own. Each rival is marked as wanted, so that it is read again. */
bool memory_find_rivals(struct memory *memory, const struct source *own, const struct slots *slots);

#endif
