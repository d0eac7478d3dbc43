/* A grant's life in Redis: how it is won, renewed by the watchdog, lost and released. */
#ifndef SIDELOCK_CORE_GRANT_H
#define SIDELOCK_CORE_GRANT_H

#include "sidecar/core/model.h"

/* --- Asking --- */

/* Makes a grant in GRANT_NEW, with a new id. */
struct grant *grant_new(struct core *core, struct lock *lock, uint32_t capacity);

/* Makes a grant with a new id, which takes over the place of `spent` in Redis's queue. */
struct grant *grant_succeed(struct core *core, const struct grant *spent);

/* Makes an operation on the grant, which the caller fills in and passes to grant_submit. The note
 * is copied. */
struct operation *grant_operation(struct core *core, struct grant *grant, enum store_verb verb,
                                  struct text note, store_done_fn *done, nanos now);
void grant_submit(struct operation *operation);

/* The first step of every `done`. Frees the operation, and returns its grant. It returns NULL if
 * the grant has ended, or if the operation is an acquire and the grant was taken back or handed
 * over to this sidecar meanwhile. */
struct grant *grant_answered(struct operation *operation);

/* Takes in the answer to an acquire that `asked` describes. */
void grant_note_answer(struct core *core, struct grant *grant, const struct operation *asked,
                       const struct store_result *result, nanos now);

/* Starts to renew a grant that was won by an acquire sent at `sent_at`. lock_admits must be true
 * for it. */
void grant_hold(struct core *core, struct grant *grant, nanos sent_at);

/* Makes a grant in GRANT_RESUMING. lock_admits must be true for it. The limits are copied. */
struct grant *grant_resume(struct core *core, struct lock *lock, struct grant_id id,
                           const struct core_request *request, const struct limits *limits,
                           nanos now);

/* A resumed lease names a grant that this sidecar knows already. Returns whether the lease can join
 * that grant as a re-entry. */
bool grant_rejoin(struct grant *grant, const struct lease *lease, uint32_t capacity);

/* The owner of `lease` still works under a lease on this grant that the sidecar does not have. So
 * the key stays in Redis when the grant's other leases end. */
void grant_keep_for(struct grant *grant, const struct lease *lease);

/* --- Holding --- */

/* Whether the grant is held. If its time is up, this marks it as lost, because its timer may be
 * late. */
bool grant_is_valid(struct core *core, struct grant *grant, nanos now);

/* Whether Redis has confirmed all the grant's changes of these kinds; see enum unwritten. */
static inline bool grant_has_written(const struct grant *grant, unsigned kinds)
{
    return ((grant->unsent | grant->unconfirmed) & kinds) == 0;
}

/* Has the grant written to Redis again by `at`. A held grant is renewed, and allows no more
 * hand-overs. A grant whose lock stays closed has its release repeated. Only an operation that is
 * sent after this call confirms `what`. */
void grant_rewrite(struct core *core, struct grant *grant, enum unwritten what, nanos at);

/* Renews the grant now, to find out whether Redis answers. */
void grant_probe(struct core *core, struct grant *grant, nanos now);

/* Raises the grant's token to its lease's `token`. A grant that has no options and that no client
 * was given also takes on `options`. */
void grant_seal(struct core *core, struct grant *grant, uint64_t token,
                const struct limits *options, nanos now);

/* Notes that a client is being told of the grant. */
void grant_deliver(struct core *core, struct grant *grant, const struct lease *lease, nanos now);

/* The only client that was told of the grant says that it never received the answer. */
void grant_disown(struct grant *grant);

/* Whether the grant is held or spare, or has been released with a lock that is to stay closed. */
bool grant_needs_its_key(const struct grant *grant, nanos now);

/* One of the grant's claims no longer belongs to an exclusive lease. When no such claim is left,
 * the grant becomes shared. */
void grant_drop_writer(struct core *core, struct grant *grant, nanos now);

/* --- Claims --- */

/* How a claim leaves its grant. For the last claim, this decides what happens to the key. */
enum leaving {
    LEAVING_RELEASED, /* its holder has stopped, and said so */
    /* As LEAVING_RELEASED, but the caller waits for Redis. If the grant is now released or becomes
     * shared, the claim stays linked to it, so that its lease is reviewed when Redis answers. */
    LEAVING_WATCHING,
    LEAVING_CRASHED, /* its holder has hung up, or its time is over */
    LEAVING_DROPPED, /* its holder may still be at work, so the key must stay */
};

void grant_attach(struct core *core, struct grant *grant, struct claim *claim, nanos now);

/* Takes a claim off its grant. The grant ends with its last claim. */
void grant_detach(struct core *core, struct claim *claim, enum leaving leaving, nanos now);

/* Unlinks a claim that left with LEAVING_WATCHING. */
void grant_unwatch(struct core *core, struct claim *claim);

/* Whether the lock may go to the next holder in this pod without going back through Redis. */
bool grant_may_hand_over(struct core *core, struct grant *grant, nanos now);

/* Detaches the only claim, which is released. The grant must be handed over or made spare at once.
 */
void grant_vacate(struct core *core, struct claim *claim);

/* Readies a vacated or spare grant for the next holder in this pod, who must be attached at once.
 * That holder gets the same field in Redis, the same validity, and `token`, which Redis has set
 * aside. */
void grant_hand_over(struct core *core, struct grant *grant, uint64_t token);

/* Whether the grant may be kept for a caller that has not come yet. For a spare grant: whether it
 * may still be given to a caller. */
bool grant_may_be_spare(const struct grant *grant, nanos now);

/* Puts off the release of a grant that has no claims, by TIMELINE_SPARE at the most. */
void grant_make_spare(struct core *core, struct grant *grant, nanos now);

/* --- Ending --- */

/* Ends a grant that has no claims, with a release if Redis may have anything of it. */
void grant_release(struct core *core, struct grant *grant, nanos now);

/* Releases a grant whose acquire is not answered yet. The release is sent twice. The first goes at
 * once, in case the sidecar dies before the answer comes. The second goes after the answer, in case
 * the first overtook the acquire. */
void grant_take_back(struct core *core, struct grant *grant, nanos now);

/* The grant's job has succeeded. Its release will keep the lock closed, and marked as done, until
 * `until`. The grant takes ownership of `success`. */
void grant_note_success(struct core *core, struct grant *grant, struct success *success,
                        nanos until);

/* Remembers a success that Redis has reported. It makes a grant in GRANT_CLOSED with the id of
 * `runner`. */
void grant_adopt_success(struct core *core, struct lock *lock, const struct store_holder *runner,
                         struct success *success, nanos until);

/* Whether there is room to remember another closed lock. No client can free that memory, so it is
 * limited to leave room for new leases. */
bool grant_can_remember_closed(const struct core *core);

/* Ends a grant that has no claims, and leaves Redis as it is. With `unanswered`, the store will
 * never answer its operation. */
void grant_forget(struct core *core, struct grant *grant, bool unanswered);

void grant_review(struct core *core, struct grant *grant, nanos now);

#endif
