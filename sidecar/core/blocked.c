#include "sidecar/core/blocked.h"

#include <uthash.h>

#include "sidecar/core/lease.h"
#include "sidecar/core/lock.h"
#include "sidecar/core/queue.h"
#include "sidecar/deadlock/search.h"
#include "sidecar/process/must.h"

/* The end of a long wait causes a round, which examines all suspect sessions. A rest follows each
 * round, so that many such ends do not take quadratic time. */
#define REST_PER_LEASE (2 * MICROSECOND)

enum {
    NOTICES_MAX = 1024,
    NOTICES_PER_OWNER_MAX = 256,
    NOTICE_BYTES_MAX = 256 * 1024, /* for the names and blockages of all notices */
    WAITERS_PER_OWNER_MAX = 64,    /* further waiters of an owner are ignored */
};

/* A notice is a blockage that has been sent to Redis. It outlives its grant, until the next round
 * takes it back. */
struct notice {
    UT_hash_handle hh;
    uint64_t key;
    struct grant_id id;
    struct lock *lock;
    size_t size; /* of the blockage */
    char *blockage;
    bool is_true; /* the present round has found that it still applies */
    bool is_deadlocked, is_logged;
};

struct posting {
    struct store_op op;
    struct list link;
    struct core *core;
    char texts[];
};

struct round {
    struct core *core;
    nanos now, next_at;
    bool is_refresh; /* every blockage is sent again, and not only those that changed */
    size_t leases, notices, bytes;
    struct text awaited[GRAPH_LOCKS_MAX];
    size_t awaited_count;
};

void blocked_init(struct blocked *blocked)
{
    task_init(&blocked->task, TASK_BLOCKED);
    list_init(&blocked->suspects);
    list_init(&blocked->postings);
}

/* --- Telling Redis --- */

static void free_posting(struct posting *posting)
{
    posting->core->blocked.postings_out--;
    list_remove(&posting->link);
    free(posting);
}

/* A failure needs no handling. The next round sends the blockage again, or it expires. */
static void posted(struct store_op *op, const struct store_result *result, nanos now)
{
    (void)result, (void)now;
    free_posting(CONTAINER_OF(op, struct posting, op));
}

static void post(struct core *core, const struct notice *notice, struct text blockage, nanos now)
{
    if (core->blocked.postings_out >= 2 * NOTICES_MAX) {
        return;
    }
    struct text name = lock_name(notice->lock);
    struct posting *posting = must_allocate(malloc(sizeof *posting + name.size + blockage.size));
    *posting = (struct posting){
        .op = {.verb = STORE_BLOCKED,
               .name = {posting->texts, name.size},
               .id = notice->id,
               .note = {posting->texts + name.size, blockage.size},
               .submitted_at = now,
               .done = posted},
        .core = core,
    };
    memcpy(mempcpy(posting->texts, name.data, name.size), blockage.data, blockage.size);
    list_append(&core->blocked.postings, &posting->link);
    core->blocked.postings_out++;
    core->store->submit(core->store, &posting->op);
}

/* --- Notices --- */

static struct notice *find_notice(const struct core *core, uint64_t key)
{
    struct notice *notice;
    HASH_FIND(hh, core->blocked.notices, &key, sizeof key, notice);
    return notice;
}

static struct notice *add_notice(struct core *core, const struct grant *grant)
{
    struct notice *notice = must_allocate(malloc(sizeof *notice));
    *notice = (struct notice){.key = grant_id_key(grant->id), .id = grant->id, .lock = grant->lock};
    lock_retain(grant->lock);
    HASH_ADD(hh, core->blocked.notices, key, sizeof notice->key, notice);
    return notice;
}

static void set_deadlocked(struct core *core, struct notice *notice, bool is_deadlocked)
{
    core->stats.deadlocked += is_deadlocked - notice->is_deadlocked;
    notice->is_deadlocked = is_deadlocked;
}

static void free_notice(struct core *core, struct notice *notice)
{
    set_deadlocked(core, notice, false);
    MUST(core->blocked.notices);
    HASH_DELETE(hh, core->blocked.notices, notice);
    lock_put(core, notice->lock);
    free(notice->blockage);
    free(notice);
}

static void note_awaited(struct round *round, struct text name)
{
    /* The names point into the core's locks, so equal names have the same address. */
    for (size_t i = 0; i < round->awaited_count; i++) {
        if (round->awaited[i].data == name.data) {
            return;
        }
    }
    if (round->awaited_count < GRAPH_LOCKS_MAX) {
        round->awaited[round->awaited_count++] = name;
    }
}

/* Tells Redis that the claim's holder has the waits in `blockage`, unless this round has dealt with
 * the claim's grant already. */
static void announce(struct round *round, const struct claim *claim, struct blockage *blockage)
{
    struct core *core = round->core;
    const struct grant *grant = claim->grant;
    struct notice *notice = find_notice(core, grant_id_key(grant->id));
    if ((notice && notice->is_true) || round->notices == NOTICES_MAX ||
        round->bytes > NOTICE_BYTES_MAX || grant->state != GRANT_HELD) {
        return;
    }
    notice = notice ? notice : add_notice(core, grant);
    const struct core_session *session = claim->lease->session;
    blockage->key = notice->key;
    blockage->capacity = grant->capacity;
    blockage->identity = core->config.identity;
    blockage->client = (struct text){session->client, session->client_size};
    blockage->owner = lease_owner(claim->lease);
    char room[BLOCKAGE_SIZE_MAX];
    struct text text = blockage_write(blockage, room);
    if (round->is_refresh || !text_equal(text, (struct text){notice->blockage, notice->size})) {
        notice->blockage = must_allocate(realloc(notice->blockage, text.size));
        notice->size = text.size;
        memcpy(notice->blockage, text.data, text.size);
        post(core, notice, text, round->now);
    }
    notice->is_true = true;
    round->notices++;
    round->bytes += text.size + grant->lock->name_size;
    for (uint32_t i = 0; i < blockage->wait_count; i++) {
        note_awaited(round, blockage->waits[i].name);
    }
}

/* --- Finding the blocked --- */

/* Whether a wait or a lease that began at `since` is old enough to report. If not, a round is
 * planned for when it will be. */
static bool is_old(struct round *round, nanos since)
{
    nanos old_at = since + BLOCKAGE_AGE;
    round->next_at = old_at > round->now ? clock_min(round->next_at, old_at) : round->next_at;
    return old_at <= round->now;
}

static void add_wait(struct blockage *blockage, const struct waiter *waiter)
{
    struct blockage_wait wait = {lock_name(waiter->queue->lock), waiter->terms.capacity};
    for (uint32_t i = 0; i < blockage->wait_count; i++) {
        if (blockage->waits[i].name.data == wait.name.data &&
            blockage->waits[i].capacity == wait.capacity) {
            return;
        }
    }
    if (blockage->wait_count < GRAPH_WAITS_MAX) {
        blockage->waits[blockage->wait_count++] = wait;
    }
}

/* An owner is assumed to keep a held lease until all its waits have ended, so the lease is blocked
 * by each of them. */
static void look_at_held(struct round *round, const struct lease *lease)
{
    struct waiter *first = queue_find_owner(NULL, lease);
    if (!first || first->notices >= NOTICES_PER_OWNER_MAX || !is_old(round, lease->since)) {
        return;
    }
    first->notices += lease->claim_count;
    struct blockage blockage = {.wait_count = 0};
    struct waiter *waiter = first;
    for (int i = 0; i < WAITERS_PER_OWNER_MAX && waiter &&
                    text_equal(lease_owner(waiter->lease), lease_owner(lease));
         i++, waiter = queue_next_in_session(lease->session, waiter)) {
        if (is_old(round, waiter->joined_at)) {
            add_wait(&blockage, waiter);
        }
    }
    for (size_t i = 0; i < lease->claim_count && blockage.wait_count > 0; i++) {
        announce(round, &lease->claims[i], &blockage);
    }
}

/* The names that a waiting lease has taken so far are blocked only by that lease's own wait. */
static void look_at_waiting(struct round *round, const struct waiter *waiter)
{
    const struct lease *lease = waiter->lease;
    struct blockage blockage = {.wait_count = 0};
    add_wait(&blockage, waiter);
    for (size_t i = 0; i < lease->wait->taken && is_old(round, waiter->joined_at); i++) {
        announce(round, &lease->claims[i], &blockage);
    }
}

static void look_at_session(struct round *round, struct core_session *session)
{
    bool has_long_wait = false;
    for (struct waiter *waiter = NULL; (waiter = queue_next_in_session(session, waiter));) {
        has_long_wait |= is_old(round, waiter->joined_at);
        waiter->notices = 0;
        round->leases++;
    }
    if (!has_long_wait) {
        return;
    }
    for (struct lease *lease = lease_first(session); lease; lease = lease_next(lease)) {
        round->leases++;
        if (lease->state == LEASE_HELD) {
            look_at_held(round, lease);
        }
    }
    for (struct waiter *waiter = NULL; (waiter = queue_next_in_session(session, waiter));) {
        look_at_waiting(round, waiter);
    }
}

/* A session stays a suspect while it has a notice, or has a wait or a lease that is not old enough
 * to report yet. */
static void look_at_suspects(struct round *round)
{
    nanos next_at = NEVER;
    LIST_EACH (link, &round->core->blocked.suspects) {
        size_t notices = round->notices;
        round->next_at = NEVER;
        look_at_session(round, CONTAINER_OF(link, struct core_session, suspect_link));
        bool is_full = round->notices == NOTICES_MAX || round->bytes > NOTICE_BYTES_MAX;
        if (round->next_at == NEVER && round->notices == notices && !is_full) {
            list_remove(link);
        }
        next_at = clock_min(next_at, round->next_at);
    }
    round->next_at = next_at;
}

/* --- Deadlocks --- */

static void log_deadlock(struct core *core, const struct deadlock_step *steps, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        struct notice *notice = find_notice(core, steps[i].key);
        if (notice) {
            notice->is_logged = true;
        }
    }
    if (core->events->deadlocked) {
        core->events->deadlocked(core->config.context, steps, length);
    }
}

/* At most one new deadlock is logged for each search, which limits the size of the log. */
static void searched(void *argument, struct search *search, nanos now)
{
    (void)now;
    struct core *core = argument;
    for (struct notice *notice = core->blocked.notices; notice; notice = notice->hh.next) {
        set_deadlocked(core, notice, false);
    }
    bool has_logged = false;
    for (size_t i = 0; i < search_holder_count(search); i++) {
        struct deadlock_step steps[GRAPH_LOCKS_MAX];
        struct notice *notice = find_notice(core, search_holder_key(search, i));
        size_t length = notice ? search_deadlock(search, i, steps) : 0;
        if (length > 0) {
            set_deadlocked(core, notice, true);
        }
        if (length > 0 && !notice->is_logged && !has_logged) {
            log_deadlock(core, steps, length);
            has_logged = true;
        }
    }
    for (struct notice *notice = core->blocked.notices; notice; notice = notice->hh.next) {
        notice->is_logged &= notice->is_deadlocked;
    }
    search_free(search);
    core->blocked.search = NULL;
}

void blocked_review(struct core *core, nanos now)
{
    struct blocked *blocked = &core->blocked;
    struct round round = {core, now, .is_refresh = now >= blocked->refresh_at};
    look_at_suspects(&round);
    for (struct notice *notice = blocked->notices, *next; notice; notice = next) {
        next = notice->hh.next;
        if (notice->is_true) {
            notice->is_true = false;
        } else {
            post(core, notice, text_of(""), now);
            free_notice(core, notice);
        }
    }
    if (round.is_refresh && !blocked->search && round.awaited_count > 0) {
        blocked->search =
            search_start(core->store, round.awaited, round.awaited_count, searched, core, now);
    }
    blocked->refresh_at = round.is_refresh ? now + BLOCKAGE_REFRESH : blocked->refresh_at;
    blocked->rest_ends = now + (nanos)round.leases * REST_PER_LEASE;
    task_at(&core->schedule, &blocked->task,
            blocked->notices ? blocked->refresh_at : clock_max(round.next_at, blocked->refresh_at));
}

void blocked_end(struct core *core, bool unanswered)
{
    struct blocked *blocked = &core->blocked;
    task_cancel(&core->schedule, &blocked->task);
    while (blocked->notices) {
        free_notice(core, blocked->notices);
    }
    if (blocked->search) {
        (unanswered ? search_free : search_stop)(blocked->search);
    }
    LIST_EACH (link, &blocked->postings) {
        if (unanswered) {
            free_posting(CONTAINER_OF(link, struct posting, link));
        }
    }
}
