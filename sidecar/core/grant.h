/* A grant's life in Redis: its winning, the watchdog that renews it, its loss, and its release. */
#ifndef SIDELOCK_CORE_GRANT_H
#define SIDELOCK_CORE_GRANT_H

#include "sidecar/core/model.h"

/* --- Asking --- */

/* In GRANT_NEW, with a new id. */
struct grant *grant_new(struct core *core, struct lock *lock, uint32_t capacity);

/* The same, for a request that takes over the place in Redis's queue of one whose id is spent. */
struct grant *grant_succeed(struct core *core, const struct grant *spent);

/* An operation on the grant, to be completed and passed to grant_submit. The note is copied. */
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

/* Starts the watchdog for a grant that was won by an acquire sent at `sent_at`. The lock must admit
 * it. */
void grant_hold(struct core *core, struct grant *grant, nanos sent_at);

/* In GRANT_RESUMING, which the lock must admit. The limits are copied. */
struct grant *grant_resume(struct core *core, struct lock *lock, struct grant_id id,
                           const struct core_request *request, const struct limits *limits,
                           nanos now);

/* A resumed lease names a grant that this sidecar knows. False unless it can join as a re-entry. */
bool grant_rejoin(struct grant *grant, const struct lease *lease, uint32_t capacity);

/* --- Holding --- */

/* Marks it lost if its time has come, which its timer may not have noticed yet. */
bool grant_is_valid(struct core *core, struct grant *grant, nanos now);

/* Whether Redis has confirmed everything of these kinds; see enum unwritten. */
static inline bool grant_has_written(const struct grant *grant, unsigned kinds)
{
    return ((grant->unsent | grant->unconfirmed) & kinds) == 0;
}

/* Renews a held grant by `at`, and ends the hand-overs of its turn; or repeats the release of one
 * whose lock stays closed. Only what is sent after this call confirms `what`. */
void grant_rewrite(struct core *core, struct grant *grant, enum unwritten what, nanos at);

/* Renews it now, which shows whether Redis answers. */
void grant_probe(struct core *core, struct grant *grant, nanos now);

/* Gives it its lease's token, if that is higher, and `options` if it is new and has none. */
void grant_seal(struct core *core, struct grant *grant, uint64_t token,
                const struct limits *options, nanos now);

/* A client is being told of it. */
void grant_deliver(struct core *core, struct grant *grant, const struct lease *lease, nanos now);

/* The only client that was told of it says that it never heard. */
void grant_disown(struct grant *grant);

/* Whether it is held or spare, or has been released with a lock that is to stay closed. */
bool grant_needs_its_key(const struct grant *grant, nanos now);

/* One of its claims is no longer that of an exclusive lease. With the last, it becomes shared. */
void grant_drop_writer(struct core *core, struct grant *grant, nanos now);

/* --- Claims --- */

/* How a claim leaves its grant. It matters for the last one. */
enum leaving {
    LEAVING_RELEASED, /* its holder has stopped, and said so */
    LEAVING_WATCHING, /* the same, but it stays linked to a grant that now releases or becomes
                         shared, and its lease is reviewed when Redis has answered */
    LEAVING_CRASHED,  /* its holder has hung up, or its time is over */
    LEAVING_DROPPED,  /* its holder may still be at work, so the key must stay */
};

void grant_attach(struct core *core, struct grant *grant, struct claim *claim, nanos now);

/* The last claim ends the grant. */
void grant_detach(struct core *core, struct claim *claim, enum leaving leaving, nanos now);

/* For a claim that was left watching. */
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

/* Whether it may wait for a holder that has not come yet, or, if it is spare, still be given to
 * one.
 */
bool grant_may_be_spare(const struct grant *grant, nanos now);

/* Puts off the release of a grant that has no claims, by TIMELINE_SPARE. */
void grant_make_spare(struct core *core, struct grant *grant, nanos now);

/* --- Ending --- */

/* Ends a grant that has no claims, with a release if Redis may have anything of it. */
void grant_release(struct core *core, struct grant *grant, nanos now);

/* Releases a grant whose acquire is still out: at once, behind the acquire, in case no answer comes
 * while the sidecar lives; and again after the answer, in case the release overtook it. */
void grant_take_back(struct core *core, struct grant *grant, nanos now);

/* Its job has succeeded, so that its release keeps the lock closed and done until then. It takes
 * over `success`. */
void grant_note_success(struct core *core, struct grant *grant, struct success *success,
                        nanos until);

/* The same for a grant that `runner` has released, which is made in GRANT_CLOSED. */
void grant_witness(struct core *core, struct lock *lock, const struct store_holder *runner,
                   struct success *success, nanos until);

/* No client can give that memory back, so it must leave room for new leases. */
bool grant_can_remember_closed(const struct core *core);

/* Ends a grant that has no claims, and leaves Redis as it is. With `unanswered`, the store will
 * never answer its operation. */
void grant_forget(struct core *core, struct grant *grant, bool unanswered);

void grant_review(struct core *core, struct grant *grant, nanos now);

#endif
